import io
from hashlib import blake2b

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latentmap as lm
from latentmap.data.splitting import HELD_OUT, TRAINING, VALIDATION, fingerprints, format_1_fingerprints, split

NOISE = np.random.default_rng(0).normal(size=(1200, 3))


@pytest.mark.parametrize("values", [NOISE + 1e7, NOISE - 1e12, NOISE * 1e-9 + 1, NOISE * 1e-30, NOISE * 1e60])
def test_distinct_rows_differ_at_any_offset_and_scale(values):
    assert len(set(fingerprints(values))) == len(values)


@pytest.mark.parametrize(("dtype", "digits"), [(float, None), (float, "%.15g"), ("f4", None), ("f4", "%.9g")])
@pytest.mark.parametrize("offset", [0, 5e3, 1e7])
def test_a_row_is_known_after_a_trip_through_text(dtype, digits, offset):
    values = (NOISE + offset).astype(dtype)
    read = pd.read_csv(io.StringIO(pd.DataFrame(values).to_csv(index=False, float_format=digits))).to_numpy()
    assert (fingerprints(read) == fingerprints(values)).mean() >= (1 if digits is None else 0.998)


def test_a_row_is_known_dense_or_sparse_and_in_any_type():
    counts = np.random.default_rng(0).poisson(0.3, (500, 8))
    prints = fingerprints(counts)
    assert len(set(prints)) == len(np.unique(counts, axis=0))
    for other in (
        sparse.csr_array(counts),
        sparse.csr_array(counts.astype("f4")),
        -(-counts * 1.0),
        counts.astype("u1"),
    ):
        assert np.array_equal(fingerprints(other), prints)


def test_format_1_hashes_the_row_in_single_precision():
    assert format_1_fingerprints(NOISE)[:1].tobytes() == blake2b(NOISE[0].astype("<f4"), digest_size=8).digest()


def screen(conditions, wells, rows, crossed=False, **keys):
    arm, well, _ = np.indices((conditions, wells, rows)).reshape(3, -1)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(len(arm), 2)), columns=["x", "y"])
    frame = frame.assign(arm=[f"c{n}" for n in arm], well=[f"w{n}" for n in (well if crossed else arm * wells + well)])
    datasets = {f"c{n}": {"soft": ["P"] if n else []} for n in range(conditions)}
    content = {"graph": "P", "data": {"file": "rows.csv", "by": "arm"}, "datasets": datasets}
    return lm.Study.from_dict(content | keys), frame


def with_parts(study, frame, given=None):
    data = lm.load_data(study, frame if given is None else given)
    parts = split(data.rows, {name: fingerprints(values) for name, values in data.items()}, study.regime_of)
    part_of = {x: part for name in data for x, part in zip(data[name][:, 0], parts[name], strict=True)}
    return frame.assign(part=frame.x.map(part_of))


@pytest.mark.parametrize("key", ["unit", "split_by"])
@pytest.mark.parametrize("crossed", [False, True])
def test_wells_stay_whole_and_each_condition_has_some_in_each_part(key, crossed):
    study, frame = screen(12, 6, 10, crossed, **{key: "well"})
    rows = with_parts(study, frame)
    assert (rows.groupby("well").part.nunique() == 1).all()
    assert (pd.crosstab(rows.arm, rows.part) == [40, 10, 10]).all(axis=None)
    assert with_parts(study, frame, frame[::-1]).equals(rows)
    assert with_parts(study, frame, lm.load_data(study, frame)).equals(rows)


@pytest.mark.parametrize("key", ["unit", "split_by"])
@pytest.mark.parametrize(("wells", "size"), [(3, 20), (2, 20), (3, 1), (2, 1)])
def test_a_thin_screen_keeps_most_rows_and_every_condition_for_training(key, wells, size):
    rows = with_parts(*screen(30, wells, size, **{key: "well"}))
    assert set(rows.part) == {TRAINING, VALIDATION, HELD_OUT}
    assert rows[rows.part == TRAINING].arm.nunique() == 30
    assert (rows.part == TRAINING).mean() > (0.55 if (wells, size) == (3, 20) else 0.75)
    is_parted = (rows.part == HELD_OUT).groupby(rows.well).nunique() > 1
    assert is_parted.any() == ((key, wells, size) == ("unit", 2, 20))


def test_replicates_of_one_group_each_are_held_out_whole():
    rows = with_parts(*screen(10, 1, 10, split_by="well", datasets={f"c{n}": {} for n in range(10)}))
    assert rows.part.value_counts().tolist() == [80, 10, 10]


def test_one_row_a_condition_is_all_for_training():
    assert set(with_parts(*screen(30, 1, 1)).part) == {TRAINING}


def test_rows_that_were_loaded_without_their_groups_are_refused():
    study, frame = screen(2, 6, 10, split_by="well")
    with pytest.raises(lm.LatentmapError, match="without the column 'well'"):
        lm.load_data(study, lm.load_data(screen(2, 6, 10)[0], frame))
