"""What cameras and microscopes write gives the pixels that a viewer shows."""

import numpy as np
import pytest
import tifffile
from imagecodecs import png_encode
from PIL import Image, ImageOps

import latentmap as lm
from latentmap.data.reading import opened

DEEP = np.random.default_rng(0).integers(0, 65536, (6, 12, 10, 5), dtype=np.uint16)
COLOUR = (DEEP[0, ..., :3] >> 8).astype(np.uint8)


def values(path):
    return opened(path, "").values()


def test_a_folder_of_all_formats_with_a_linked_subfolder_and_a_loop(tmp_path):
    folder, elsewhere = tmp_path / "images", tmp_path / "elsewhere"
    folder.mkdir(), elsewhere.mkdir()
    for name in ("a.bmp", "b.webp", "c.tif", "d.png"):
        Image.fromarray(COLOUR).save(folder / name, lossless=True)
        assert np.array_equal(values(folder / name), [COLOUR])
    Image.fromarray(COLOUR).save(elsewhere / "e.TIFF", compression="tiff_lzw")
    (folder / "linked").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(folder)
    (folder / "scan.czi").write_bytes(b"ZISRAWFILE")
    with pytest.warns(lm.LatentmapWarning, match=r"Left out .*scan\.czi"):
        images = opened(folder, "")
    assert images.names == ["a.bmp", "b.webp", "c.tif", "d.png", "linked/e.TIFF"]
    assert np.array_equal(images.values(), [COLOUR] * 5)


PLANES = DEEP.transpose(0, 3, 1, 2)
STACKS = {
    "pages": (DEEP[..., 0], {}, DEEP[..., :1]),
    "colour": (DEEP[..., :3], {"photometric": "rgb", "compression": "zlib"}, DEEP[..., :3]),
    "planar colour": (PLANES[:, :3], {"photometric": "rgb", "planarconfig": "separate"}, DEEP[..., :3]),
    "ImageJ": (PLANES.reshape(2, 3, 5, 12, 10), {"imagej": True, "metadata": {"axes": "TZCYX"}}, DEEP),
    "OME, channels outermost": (PLANES.swapaxes(0, 1), {"ome": True, "metadata": {"axes": "CTYX"}}, DEEP),
    "unnamed, channels second": (PLANES[:, :2], {"bigtiff": True, "byteorder": ">"}, DEEP[..., :2]),
    "unnamed, channels last": (DEEP, {}, DEEP),
    "four channels": (DEEP[..., :4], {"photometric": "rgb"}, DEEP[..., :4]),
    "one image of two channels": (DEEP[0, ..., :2], {}, DEEP[:1, ..., :2]),
    "floats": (DEEP[..., 0].astype("f4") - 500, {}, DEEP[..., :1].astype("f4") - 500),
    "white at 0": (DEEP[0, ..., 0], {"photometric": "miniswhite"}, 65535 - DEEP[:1, ..., :1]),
}


@pytest.mark.parametrize("kind", STACKS)
def test_tiff_stacks_keep_their_channels_and_bits(tmp_path, kind):
    saved, options, expected = STACKS[kind]
    tifffile.imwrite(tmp_path / "x.tif", saved, **options)
    assert np.array_equal(values(tmp_path / "x.tif"), expected)


def test_pages_that_were_appended_one_by_one_are_named_and_taken_in_any_order(tmp_path):
    for image in DEEP[..., 0]:
        tifffile.imwrite(tmp_path / "x.tif", image, append=True)
    chosen = opened(tmp_path, "").take(np.array([4, 1]))
    assert chosen.names == ["x.tif#5", "x.tif#2"]
    assert np.array_equal(chosen.values(), DEEP[[4, 1], ..., :1])


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "RGBA", "LA"])
def test_a_tiff_shows_what_the_same_png_does(tmp_path, mode):
    image = Image.fromarray((DEEP[0, ..., :4] >> 8).astype(np.uint8))
    image = (image if "A" in mode else image.convert("RGB")).convert(mode)
    image.save(tmp_path / "x.tif")
    (image.convert("RGB") if mode == "CMYK" else image).save(tmp_path / "x.png")
    assert values(tmp_path / "x.tif") == pytest.approx(values(tmp_path / "x.png"), abs=1)


def test_pages_that_might_be_channels_get_a_warning(tmp_path):
    for number, planes in enumerate(PLANES):
        tifffile.imwrite(tmp_path / f"{number}.tif", planes)
    with pytest.warns(lm.LatentmapWarning, match="If they are channels"):
        assert len(opened(tmp_path, "")) == 30


def test_16_bits_of_colour_in_a_png_beside_8_of_grey(tmp_path):
    (tmp_path / "a.png").write_bytes(png_encode(DEEP[0, ..., :3].copy()))
    Image.fromarray(COLOUR[..., 0]).save(tmp_path / "b.png")
    assert np.array_equal(values(tmp_path), [DEEP[0, ..., :3], COLOUR[..., [0, 0, 0]].astype(int) * 257])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["PNG", "MPO", "WEBP", "TIFF"])
def test_images_are_turned_upright(tmp_path, kind, orientation):
    image, exif = Image.fromarray(COLOUR), Image.Exif()
    exif[0x0112] = orientation
    options = {"save_all": True, "append_images": [image]} if kind == "MPO" else {}
    image.save(tmp_path / "x", kind, exif=exif, **options)
    with Image.open(tmp_path / "x") as saved:
        assert np.array_equal(values(tmp_path / "x"), [np.asarray(ImageOps.exif_transpose(saved))])


@pytest.mark.parametrize(
    ("odd", "message"),
    [(DEEP[0, ..., :2], "has 2 channels, but the others have 1"), (DEEP[0, ..., 0].astype("f4"), "no common scale")],
)
def test_an_image_unlike_the_others_is_named(tmp_path, odd, message):
    for name, image in (("a", DEEP[0, ..., 0]), ("b", odd), ("c", DEEP[1, ..., 0])):
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
    with pytest.raises(lm.LatentmapError, match=rf"b\.tif: .*{message}"):
        opened(tmp_path, "")


def test_a_cut_off_tiff_is_named(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", DEEP[0, ..., 0])
    (tmp_path / "x.tif").write_bytes((tmp_path / "x.tif").read_bytes()[:-100])
    with pytest.raises(lm.LatentmapError, match=r"x\.tif: cannot be read"):
        values(tmp_path / "x.tif")


def test_a_table_that_begins_like_a_bitmap_is_a_table(tmp_path):
    (tmp_path / "x.csv").write_text("BMI,age\n21,30\n25,41\n")
    assert opened(tmp_path / "x.csv", "").names == ("BMI", "age")


def test_a_microscopes_palette_only_tints(tmp_path):
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    stack = (DEEP[..., 0] >> 8).astype(np.uint8)
    tifffile.imwrite(
        tmp_path / "x.tif", stack, ome=True, photometric="palette", colormap=green, metadata={"axes": "TYX"}
    )
    assert np.array_equal(values(tmp_path / "x.tif"), stack[..., None])


def write_ome_set(folder, axis):
    """Two files, each with six planes: of a channel (C), or at a depth (Z)."""
    uuid = "urn:uuid:00000000-0000-4000-8000-00000000000{}".format
    planes = "".join(
        f'<TiffData First{axis}="{n}" IFD="0" PlaneCount="6"><UUID FileName="{n}.ome.tif">{uuid(n)}</UUID></TiffData>'
        for n in range(2)
    )
    depth = (2, 1) if axis == "C" else (1, 2)
    sizes = " ".join(f'Size{name}="{size}"' for name, size in zip("XYTCZ", (10, 12, 6, *depth), strict=True))
    image = f'<Image ID="Image:0"><Pixels DimensionOrder="XYTCZ" Type="uint16" {sizes}>{planes}</Pixels></Image>'
    for n in range(2):
        xml = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{uuid(n)}">{image}</OME>'
        tifffile.imwrite(folder / f"{n}.ome.tif", DEEP[..., n], description=xml, metadata=None, ome=False)


def test_channels_in_several_files_make_one_image(tmp_path):
    write_ome_set(tmp_path, "C")
    for given in (tmp_path, tmp_path / "1.ome.tif"):
        assert np.array_equal(values(given), DEEP[..., :2])
    (tmp_path / "1.ome.tif").unlink()
    with pytest.raises(lm.LatentmapError, match=r"OME-TIFF spans several files, and 1\.ome\.tif cannot be found"):
        values(tmp_path)


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
def test_depths_in_several_files_stay_with_their_files(tmp_path):
    write_ome_set(tmp_path, "Z")
    assert opened(tmp_path, "").names[5:7] == ["0.ome.tif#6", "1.ome.tif#1"]
    assert np.array_equal(values(tmp_path / "1.ome.tif"), DEEP[..., 1:2])
