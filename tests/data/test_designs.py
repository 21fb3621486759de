import numpy as np
import pandas as pd

import latentmap as lm
from latentmap.data.designs import design_of
from latentmap.stats.design import Arm

ROWS = pd.DataFrame(
    [
        (drug, cell, dose, donor)
        for drug, doses in {"A": [1, 10], "ctrl": [0]}.items()
        for dose in doses
        for cell in "BT"
        for donor in ["ann", "bo"] * 3
    ],
    columns=["drug", "cell", "mg", "donor"],
).assign(x=np.random.default_rng(0).normal(size=36))


def design(datasets, kept=None, **keys):
    source = {"file": "rows.csv", "by": "drug", "domain": "cell"}
    content = {"graph": "P", "data": source, "domains": {"B": {}, "T": {}}, "unit": "donor", "dose": "mg"}
    listing = {
        f"{drug} {cell}": {"condition": drug, "domain": cell, "soft": {"P": "a"} if drug == "A" else []}
        for drug, cell in datasets
    }
    study = lm.Study.from_dict(content | {"datasets": listing} | keys)
    return design_of(study, lm.load_data(study, ROWS), kept)


def test_the_rows_of_each_dataset_stand_below_each_other():
    datasets = [("A", "B"), ("ctrl", "B"), ("ctrl", "T")]
    found = design(datasets)
    assert (found.baseline, found.evidence, found.is_crossed) == ("control", "units", True)
    arms = [
        Arm("A", "B", 1, False),
        Arm("A", "B", 10, False),
        Arm("ctrl", "B", None, True),
        Arm("ctrl", "T", None, True),
    ]
    assert [found.arms[arm] for arm in found.arm_of_row[::6]] == arms
    assert design(datasets, np.arange(24) >= 6).arms == (arms[2], arms[1], arms[3])


def test_the_baseline_without_controls():
    assert design([("A", "B"), ("ctrl", "B"), ("A", "T")]).baseline == "mean"
    assert design([("A", "B"), ("A", "T")], differences=True).baseline == "zero"
