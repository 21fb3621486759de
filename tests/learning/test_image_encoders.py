"""Images on their pixels and through a pretrained network, in the units and files that they came in."""

import json
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from imagecodecs import png_decode, png_encode
from PIL import Image

import latentmap as lm
from latentmap.data.images import base
from latentmap.learning.encoders.images.hub import Network, Weights

pytestmark = [pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning"), pytest.mark.usefixtures("one_start")]
STUDY = lm.Study.from_dict(
    {"graph": "Top -> Low", "datasets": {"plain": {}, "top": {"hard": ["Top"]}, "low": {"hard": ["Low"]}}}
)


def bars(side=16, tints=(1,), rows=300):
    """Two bars whose brightness rises by 0.1 for one unit of their latent. Gives images with white at 1, and truth."""
    random, images, truth = np.random.default_rng(0), {}, {}
    for name in STUDY.datasets:
        one, other = random.normal(size=(2, rows))
        top = 0.6 * one + 0.8 if name == "top" else one
        truth[name] = np.column_stack([top, 0.5 * other - 0.9 if name == "low" else 0.7 * top + 0.7 * other])
        pixels = np.zeros((rows, side, side, len(tints)))
        levels = (0.5 + 0.1 * truth[name].T)[:, :, None, None, None] * tints
        pixels[:, 1 : side // 2 - 1, 1:-1], pixels[:, side // 2 + 1 : -1, 1:-1] = levels
        images[name] = pixels.clip(0, 1)
    return images, truth["plain"]


def fitted(images, **options):
    return lm.fit(STUDY, images, effort=0.1, progress=False, **options)


def correlations(model, images, truth):
    return np.abs(np.corrcoef(model.encode(images).T, truth.T)[:2, -2:].diagonal())


@pytest.fixture(scope="module")
def grey():
    images, truth = bars()
    images = {name: base.as_bytes(pixels[..., 0]) for name, pixels in images.items()}
    return images, truth, fitted(images)


@pytest.fixture(scope="module")
def microscope():
    """Two channels of 16 bits, so dim that all would be black as bytes."""
    images, truth = bars(8, (1, 0.5))
    images = {name: (pixels * 120).round().astype(np.uint16) for name, pixels in images.items()}
    return images, truth, fitted(images)


def test_bars_get_a_linear_model_of_their_pixels(grey):
    images, truth, model = grey
    assert (model.training["encoder"], model.training["learner"], model.can_draw) == ("pixels", "linear", True)
    assert correlations(model, images["plain"], truth).min() > 0.98
    few = images["plain"][np.abs(truth).max(axis=1) < 2]
    change = model.edit(few, dataset="plain", shift={"Low": 1}).astype(int) - few
    assert change[:, 9:15, 1:15] == pytest.approx(25, abs=4)
    assert not change[:, :8].any()
    assert np.array_equal(model.edit(few, dataset="plain"), few)


def test_large_images_keep_sharp_edges_in_edits_and_loadings(tmp_path, run):
    images, truth = bars(40, (1, 0.5, 0.8), rows=150)
    model = fitted(images, out="m")
    assert correlations(model, images["plain"], truth).min() > 0.97
    expected = images["plain"][0] * (np.arange(40) < 20)[:, None, None]
    loading = lm.Model.load("m").loadings()["Top"]
    assert loading[:20] / loading.max() == pytest.approx(expected[:20] / expected.max(), abs=0.02)
    run("loadings", "m", "--out", "l.png")
    picture = np.asarray(Image.open("l.png"))
    assert (picture[10, 20, 0], picture[0, 0, 0]) == pytest.approx((255, 128), abs=2)


def test_a_dark_float_image_reads_the_same_in_any_company():
    images = {name: (255 * pixels[..., 0]).astype(np.float32) for name, pixels in bars(8)[0].items()}
    model, dark = fitted(images), images["plain"][:1] / 50
    assert model.encode(dark) == pytest.approx(model.encode(np.vstack([dark, images["plain"]]))[:1])
    assert model.edit(dark, dataset="plain") == pytest.approx(dark, abs=1e-3)


def test_dim_stacks_of_two_channels_are_learned_and_written_back_as_they_were(microscope, run):
    images, truth, model = microscope
    assert correlations(model, images["plain"], truth).min() > 0.98
    assert model.has_seen(images["plain"]).mean() == pytest.approx(0.9, abs=0.05)
    model.save("m")
    Path("in/well").mkdir(parents=True)
    for name, part in (("a.tif", slice(3)), ("well/b.tif", slice(3, 5))):
        stack = np.moveaxis(images["plain"][part], 3, 1)
        tifffile.imwrite(f"in/{name}", stack, imagej=True, metadata={"axes": "TCYX"})
    run("edit", "m", "in", "--dataset", "plain", "--shift", "Top=1", "--out", "out")
    edited = model.edit(images["plain"][:5], dataset="plain", shift={"Top": 1})
    written = np.vstack([tifffile.imread(f"out/{name}") for name in ("a.tif", "well/b.tif")])
    assert written.dtype == np.uint16
    assert np.array_equal(np.moveaxis(written, 1, 3), edited)
    assert np.asarray(Image.open("out.sheet.png"))[:60, :60].std() > 30

    for out in ("drawn", "drawn.tif"):
        run("sample", "m", "--dataset", "top", "--rows", 3, "--out", out)
        assert model.encode(out) == pytest.approx(model.encode(model.sample("top", 3)))
    run("loadings", "m", "--out", "l.png")
    run("predict", "m", "--combine", "top,low", "--out", "p.png")
    assert (
        "cannot hold 2 channels"
        in run("sample", "m", "--dataset", "top", "--rows", 1, "--out", "x.png", status=2).stderr
    )


def test_16_bits_of_grey_stay_16_bits(grey, run):
    images, _, model = grey
    model.save("m")
    Path("in.png").write_bytes(png_encode(deep := images["plain"][0].astype(np.uint16) * 256 + 7))
    run("edit", "m", "in.png", "--dataset", "plain", "--out", "out.png")
    assert np.array_equal(png_decode(Path("out.png").read_bytes()), deep)


@pytest.mark.parametrize("name", ["out.npy", "out.npz", "out-ubyte.gz", "out.tif"])
def test_edits_stream_to_disk(grey, tmp_path, monkeypatch, name):
    images, _, model = grey
    monkeypatch.setattr(base, "_IMAGES_AT_ONCE", 40)
    peaks = []
    for copies in (1, 8):
        np.save(tmp_path / "in.npy", many := np.tile(images["plain"], (copies, 1, 1)))
        tracemalloc.start()
        # Without a named latent the sheet is small, and does not hide what the images take.
        lm.edit_file(model, tmp_path / "in.npy", tmp_path / name, dataset="plain", force=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < many.size
    assert np.array_equal(model.edit(tmp_path / name, dataset="plain").squeeze(), many)


def test_an_encoder_is_refused_for_a_table(tmp_path):
    with pytest.raises(lm.LatentmapError, match="these data are a table"):
        fitted(lm.simulate(STUDY, 50, mixing="linear"), encoder=tiny_network(tmp_path))


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(lm.LatentmapError, match=r"pip install .*pretrained"):
        fitted({}, encoder="some/network")


def tiny_network(folder, kind="vit", seed=0):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(seed)
    if kind != "resnet":
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes, patch_size=8))
    else:
        network = transformers.ResNetModel(transformers.ResNetConfig(embedding_size=12, hidden_sizes=[16], depths=[1]))
    network.save_pretrained(folder)
    return Path(folder)


def tinted():
    """The bars in a colour each, since a network's features are averaged over the image."""
    images, truth = bars(16, (1, 1, 1))
    for pixels in images.values():
        pixels[:, :8, :, 0] = pixels[:, 8:, :, 2] = 0
    return images, truth


@pytest.mark.parametrize("kind", ["vit", "resnet"])
def test_a_pretrained_network_encodes_but_cannot_draw(run, kind):
    (images, truth), folder = tinted(), tiny_network("net", kind)
    fitted(images, encoder="net", learner="linear", out="m")
    model = lm.Model.load("m")
    assert correlations(model, images["plain"], truth).min() > 0.9
    assert not model.can_draw
    assert model.training["encoder"].endswith(str(folder.resolve()))
    np.save("few.npy", images["plain"][:3])
    for command in (["edit", "m", "few.npy"], ["sample", "m", "--rows", 2]):
        assert "cannot draw" in run(*command, "--dataset", "plain", "--out", "x", status=2).stderr
    assert not Path("x").exists()
    tiny_network("net", kind, seed=1)
    assert "moved or changed" in run("encode", "m", "few.npy", "--out", "z.csv", status=2).stderr


def test_each_image_passes_through_the_network_once(tmp_path, monkeypatch):
    monkeypatch.setattr("latentmap.learning.summarising._MOST_IMAGES", 20)  # of each dataset, again for the effects
    passed, layers = [], Network.layers
    monkeypatch.setattr(
        Network, "layers", lambda self, pixels, *rest: passed.append(len(pixels)) or layers(self, pixels, *rest)
    )
    fitted(tinted()[0], encoder=tiny_network(tmp_path), learner="linear")
    assert sum(passed) == 900 + 3 * 20


IMAGES = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
PROCESSOR = {"image_processor_type": "ViTImageProcessor", "do_resize": False, "image_std": [0.2, 0.3, 0.4]}


def last_layer(weights):
    return Network(weights).layers(IMAGES / np.float32(255))[-1]


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"do_normalize": False},
        {"do_rescale": False},
        {"rescale_factor": 0.01},
        {"image_processor_type": "MobileViTImageProcessor", "do_center_crop": False},  # blue comes first
    ],
)
def test_a_network_gets_what_its_own_processor_would_give_it(tmp_path, settings, is_nested):
    transformers, folder = pytest.importorskip("transformers"), tiny_network(tmp_path, "resnet")
    content = {"image_processor": PROCESSOR | settings} if is_nested else PROCESSOR | settings
    (folder / f"{'' if is_nested else 'pre'}processor_config.json").write_text(json.dumps(content))
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(list(IMAGES), return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(folder)(inputs.pixel_values.float()).pooler_output
    assert last_layer(Weights.named(str(folder))) == pytest.approx(expected.detach().flatten(1).numpy(), rel=1e-3)


def test_a_model_of_format_2_keeps_the_input_that_it_was_fitted_with(tmp_path):
    folder = tiny_network(tmp_path, "resnet")
    between_minus_one_and_one = last_layer(Weights.named(str(folder)))
    (folder / "preprocessor_config.json").write_text(json.dumps(PROCESSOR | {"do_normalize": False}))
    weights = Weights.named(str(folder))
    assert np.allclose(last_layer(replace(weights, colours=None)), between_minus_one_and_one)
    assert not np.allclose(last_layer(weights), between_minus_one_and_one)


def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    network, images = Network(Weights.named(str(tiny_network(tmp_path, "vit_mae")))), np.zeros((17, 32, 32, 3))
    for patch in range(16):
        images[patch, patch // 4 * 8, patch % 4 * 8] = 1
    features = network.layers(images)[-1]
    assert np.array_equal(features, network.layers(images)[-1])
    assert (np.abs(features[:16] - features[16]).max(axis=1) > 1e-4).all()


@pytest.mark.parametrize("architecture", ["yolos", "detr", "videomae", "bert"])
def test_other_architectures_are_refused_by_name(tmp_path, architecture):
    (tiny_network(tmp_path) / "config.json").write_text(json.dumps({"model_type": architecture}))
    with pytest.raises(lm.LatentmapError, match=f"architecture '{architecture}'"):
        fitted({}, encoder=tmp_path)


def test_neither_pickles_nor_a_networks_own_code_are_run(tmp_path):
    images, folder = tinted()[0], tiny_network(tmp_path / "net")
    config = json.loads((folder / "config.json").read_text())
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    with pytest.raises(lm.LatentmapError, match="needs code"):
        fitted(images, encoder=folder)
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(lm.LatentmapError, match="never loaded"):
        fitted(images, encoder=folder)


def test_a_failed_download_says_what_to_do(monkeypatch):
    def offline(*_, **__):
        raise OSError("no connection")

    pytest.importorskip("transformers")
    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(lm.LatentmapError, match=r"(?s)no connection.*name that folder"):
        fitted({}, encoder="some/network")
