import numpy as np
import pytest
from PIL import Image

import latentmap as lm
from latentmap.data.reading import opened
from latentmap.data.writing import write_array

PIXELS = np.random.default_rng(0).integers(0, 256, (11, 6, 5, 3), dtype=np.uint8)


@pytest.fixture
def folder(tmp_path):
    for number, image in enumerate(PIXELS):
        Image.fromarray(image).save(tmp_path / f"img{number}.PNG")
    (tmp_path / "._img0.png").write_text("a resource fork")
    return tmp_path


def test_a_folder_is_read_in_natural_order(folder):
    assert np.allclose(opened(folder, "").read() * 255, PIXELS, atol=1e-3)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x-idx4-ubyte", "x-idx4-ubyte.gz"])
@pytest.mark.parametrize("array", [PIXELS, PIXELS.transpose(0, 3, 1, 2), PIXELS / 255, PIXELS.astype("f4")])
def test_arrays_in_any_layout_and_units(tmp_path, name, array):
    write_array(tmp_path / name, array)
    images = opened(tmp_path / name, "")
    assert np.allclose(images.read() * 255, PIXELS, atol=1e-3)
    assert np.allclose(images.in_own_form(images.read()), array, atol=1e-3)


def test_an_odd_sized_image_is_named(folder):
    Image.new("RGB", (9, 9)).save(folder / "img0.PNG")
    with pytest.raises(lm.LatentmapError, match=r"img0.PNG: this image is 9×9, but the others are 5×6"):
        opened(folder, "")


@pytest.mark.parametrize("kept", [3, 70])
def test_a_corrupt_image_is_named(folder, kept):
    (folder / "img4.PNG").write_bytes((folder / "img4.PNG").read_bytes()[:kept])
    with pytest.raises(lm.LatentmapError, match=r"img4.PNG: cannot be read"):
        opened(folder, "").read()


def test_labels_find_their_images_by_file_name(folder):
    (folder / "labels.csv").write_text(
        "file,size,arm\n" + "".join(f"img{n}.PNG,{n},{'xy'[n % 2]}\n" for n in range(10, -1, -1))
    )
    source = {"file": ".", "labels": "labels.csv", "where": {"arm": "y"}}
    study = lm.Study.from_dict(
        {"graph": "A", "truth": {"A": "size"}, "datasets": {"d": {"data": source}}}, folder=folder
    )
    data = lm.load_data(study)
    assert data.truth["d"]["A"].ravel().tolist() == [1, 3, 5, 7, 9]
    assert np.allclose(data["d"].read() * 255, PIXELS[1::2], atol=1e-3)
