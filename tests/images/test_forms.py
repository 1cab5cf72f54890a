"""One picture, saved in every way, reads as the same pixels."""

import io
import os

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps

from grainseek.errors import ImageError, UsageError
from grainseek.images import Reading, open_plane, read, size, thumbnail
from image_files import saved, tiff


def assert_reads_as(source, expected, reading=None):
    picture = read(source, reading or Reading())
    assert picture.pixels.dtype == np.uint8
    assert picture.pixels.flags.carray
    assert picture.white_known
    assert picture.valid is None
    np.testing.assert_array_equal(picture.pixels, expected)
    assert size(source) == picture.box[2:] == expected.shape[1::-1]


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP", "BMP", "PPM", "TGA", "DDS", "JPEG2000"])
def test_lossless_formats_under_the_wrong_extension(kind, rgb, gray, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.JPG")
    for pixels in (rgb, gray):
        path.write_bytes(saved(pixels, kind, lossless=True))
        for source in (path, str(path), path.read_bytes()):
            assert_reads_as(source, pixels)
        with Image.open(path) as image:
            assert_reads_as(image, pixels)
        with open_plane(path) as plane:
            np.testing.assert_array_equal(
                np.atleast_3d(plane.read(0, 0, 120, 96).pixels)[..., 0],
                np.atleast_3d(pixels)[..., 0],
            )


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "GIF", "TIFF"])
def test_lossy_formats_are_close(kind, rgb):
    options = {"compression": "jpeg"} if kind == "TIFF" else {}
    pixels = read(saved(rgb, kind, quality=90, **options)).pixels
    assert np.abs(pixels - rgb.astype(float)).mean() < 5


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}])
def test_short_and_general_paths_agree_on_jpeg(rgb, options):
    data = saved(rgb, "JPEG", **options)
    np.testing.assert_array_equal(read(data).pixels, read(data + b"trailer").pixels)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"compression": "lzw", "predictor": True},
        {"compression": "zlib", "rowsperstrip": 7},
        {"compression": "zstd", "tile": (32, 48)},
    ],
)
def test_every_depth_of_tiff(options, rgb, gray):
    for pixels, photometric in ((rgb, "rgb"), (gray, "minisblack")):
        wide = pixels.astype(np.uint16)
        twelve = np.rint(pixels / 255 * 4095).astype(np.uint16)
        for form in (pixels, wide * 257, wide << 8, twelve, pixels / 255, pixels.astype("f4")):
            assert_reads_as(tiff(form, photometric=photometric, **options), pixels)
    planes = rgb.transpose(2, 0, 1)
    assert_reads_as(tiff(planes, photometric="rgb", planarconfig="separate", **options), rgb)


def test_16_bits_outside_tiff_keep_their_low_byte(rgb, gray, tmp_path):
    for pixels, magic in ((rgb, b"P6"), (gray, b"P5")):
        wide = pixels.astype(np.uint16) * 3
        text = b"P%c 120 96 4095\n" % (magic[1] - 3) + " ".join(map(str, wide.ravel())).encode()
        forms = [
            imagecodecs.png_encode(wide),
            imagecodecs.jpeg2k_encode(wide),
            magic + b" 120 96 65535\n" + wide.astype(">u2").tobytes(),
            magic + b" 120 96 1023\n" + wide.astype(">u2").tobytes(),
            text,
        ]
        for data in forms:
            np.testing.assert_allclose(read(data, Reading((0, 765))).pixels, pixels, atol=1e-3)
        (tmp_path / "a.png").write_bytes(forms[0])
        with Image.open(tmp_path / "a.png") as image:
            np.testing.assert_allclose(read(image, Reading((0, 765))).pixels, pixels, atol=1e-3)
    twelve = imagecodecs.jpeg8_encode(gray.astype(np.uint16) * 16, level=99, bitspersample=12)
    np.testing.assert_allclose(read(twelve, Reading((0, 4080))).pixels, gray, atol=1)


def test_arrays(rgb, gray):
    opaque = np.dstack([rgb, np.full_like(gray, 255)])
    forms = [rgb / 255, (rgb / 255).astype("f2"), rgb.astype(int), rgb.astype(">u2") * 257]
    for form in (*forms, opaque, rgb.transpose(2, 0, 1), np.asfortranarray(rgb)):
        assert_reads_as(form, rgb)
    for form in (gray[..., None], np.dstack([gray] * 3), opaque[..., 1::2]):
        assert_reads_as(form, gray)
    assert_reads_as(gray > 120, (gray > 120) * 255)


def test_palette_inverted_bilevel_and_cmyk(rgb, gray):
    palette = Image.fromarray(rgb).quantize(200)
    for kind in ("PNG", "GIF", "TIFF", "BMP", "TGA"):
        assert_reads_as(saved(palette, kind), np.asarray(palette.convert("RGB")))
    assert_reads_as(tiff(255 - gray, photometric="miniswhite"), gray)
    assert_reads_as(tiff(~(gray.astype("u2") * 257), photometric="miniswhite"), gray)
    assert_reads_as(tiff(gray <= 120, photometric="miniswhite"), (gray > 120) * 255)
    for kind, options in (("PNG", {}), ("PPM", {}), ("TIFF", {"compression": "group4"})):
        assert_reads_as(saved(gray > 120, kind, **options), (gray > 120) * 255)
    cmyk = Image.fromarray(rgb).convert("CMYK")
    assert_reads_as(saved(cmyk, "TIFF"), rgb)
    assert_reads_as(tiff(np.asarray(cmyk).astype("u2") * 257, photometric="separated"), rgb)
    close = [saved(cmyk, "JPEG", quality=95)]
    close += [saved(Image.fromarray(rgb).convert(mode), "TIFF") for mode in ("YCbCr", "LAB")]
    for data in close:
        assert np.abs(read(data).pixels - rgb.astype(float)).mean() < 3


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP", "JPEG", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(kind, orientation, rgb):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(rgb, kind, exif=exif, lossless=True, speed=10)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert upright.shape[0] == (96 if orientation < 5 else 120)
    assert_reads_as(data, upright)
    assert_reads_as(Image.open(io.BytesIO(data)), upright)
    part = read(data, Reading(crop=(0, 9, 3, 0)), region=(10, 5, 40, 50))
    assert part.box == (10, 9, 40, 46)
    np.testing.assert_array_equal(part.pixels, upright[9:55, 10:50])


@pytest.mark.parametrize("area", [None, 1600])
def test_hidden_color_has_no_effect(area, rgb):
    alpha = np.full(rgb.shape[:2], 255, np.uint8)
    alpha[20:60, 30:90] = 0
    hole = alpha[..., None] == 0
    first = read(np.dstack([rgb, alpha]), area=area)
    assert 0.7 < first.valid.mean() < 0.85
    other = np.dstack([np.where(hole, 255 - rgb, rgb), alpha])
    nodata = [(42113, "s", 0, "-9999")]
    for source in (
        saved(other, "PNG"),
        saved(other, "TIFF"),
        saved(other, "TGA"),
        saved(other, "WEBP", lossless=True, exact=True),
        saved(np.where(hole, 1, rgb).astype("u1"), "PNG", transparency=(1, 1, 1)),
        imagecodecs.png_encode(other.astype("u2") * 257),
        imagecodecs.jpeg2k_encode(other.astype("u2") * 257),
        tiff(np.where(hole, 0, other), photometric="rgb", extrasamples=["assocalpha"]),
        tiff(np.where(hole, -9999, rgb / 255), photometric="rgb", extratags=nodata),
        np.where(hole, np.nan, rgb / 255),
        np.where(hole, np.inf, rgb / 255),
        np.ma.array(other[..., :3], mask=np.repeat(hole, 3, axis=2)),
    ):
        picture = read(source, area=area)
        np.testing.assert_array_equal(picture.pixels, first.pixels)
        np.testing.assert_array_equal(picture.valid, first.valid)


def test_extra_bands_and_pages(rgb, gray):
    bands = np.dstack([rgb, 255 - rgb])
    planes = bands.transpose(2, 0, 1)
    for source in (
        bands,
        tiff(bands, photometric="minisblack", planarconfig="contig"),
        tiff(planes, photometric="minisblack", planarconfig="separate"),
        tiff(np.stack([planes, planes // 2]), imagej=True, metadata={"axes": "ZCYX"}),
        tiff(np.stack([planes, planes // 2], 1), ome=True, metadata={"axes": "CZYX"}),
    ):
        assert_reads_as(source, rgb)
        assert_reads_as(source, bands[..., [5, 2, 0]], Reading(bands=(6, 3, 1)))
        assert_reads_as(source, gray, Reading(bands=(2,)))
        with pytest.raises(ImageError, match="no band 7, only 6"):
            read(source, Reading(bands=(7,)))
    second = [Image.fromarray(255 - gray)]
    for kind in ("TIFF", "GIF", "PNG", "WEBP"):
        assert_reads_as(saved(gray, kind, save_all=True, append_images=second, lossless=True), gray)


@pytest.mark.parametrize("gain", [0.6, 4, 16, 64, 250])
@pytest.mark.parametrize("hot", [0, 3, 60])
def test_unknown_white_survives_depth_darkness_and_hot_pixels(gain, hot, gray):
    random = np.random.default_rng(1)
    counts = ((gray + random.random(gray.shape)) * gain).astype(np.uint16)
    counts.flat[random.choice(gray.size, hot)] = 65535
    picture = read(counts)
    assert not picture.white_known
    assert picture.pixels.dtype == np.float32
    assert np.corrcoef(picture.pixels.ravel(), gray.ravel())[0, 1] > (0.995 if gain < 250 else 0.98)
    assert picture.pixels.mean() == pytest.approx(gray.mean() * 255 / gray.max(), rel=0.1)
    part = read(counts, region=(8, 8, 32, 32)).pixels
    np.testing.assert_array_equal(part[1:-1, 1:-1], picture.pixels[9:39, 9:39])


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (0.011, -1.3), (1.1e30, 0), (1, -1e3)])
def test_floats_of_any_scale_keep_their_shape(gain, offset, gray):
    picture = read(gray * float(gain) + offset)
    assert np.corrcoef(picture.pixels.ravel(), gray.ravel())[0, 1] > 0.9999


def test_range_applies_to_deep_samples_only(gray):
    reading = Reading(range=(1000, 1510))
    deep = read(gray.astype("u2") * 2 + 1000, reading)
    assert deep.white_known
    np.testing.assert_allclose(deep.pixels, gray, atol=1e-3)
    assert_reads_as(gray, gray, reading)


def test_reading_checks_itself_and_survives_json():
    reading = Reading([0, 4095], [3, 2, 1], [0, 0, 0, 60])
    assert Reading.from_dict(reading.to_dict()) == reading
    assert Reading.from_dict(Reading().to_dict()) == Reading()
    for name, values in {
        "range": [(1, 1), (0, np.nan), (1,), "ab", 5],
        "bands": [(0,), (1, 2), (1.5,), ()],
        "crop": [(1, 2), (0, 0, 0, -1)],
    }.items():
        for value in values:
            with pytest.raises(UsageError, match=name):
                Reading(**{name: value})


def test_thumbnail(rgb):
    image = thumbnail(rgb.astype("u2") * 257, Reading(), 30)
    assert (image.mode, image.size) == ("RGB", (30, 24))
    np.testing.assert_array_equal(thumbnail(rgb, Reading(), 99, (5, 6, 40, 40)), rgb[6:46, 5:45])
