"""Files as phones, editors, scanners and GDAL really write them."""

import io
import os
import struct
import threading
import zlib

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image, ImageCms, ImageOps

from grainseek.errors import ImageError, UsageError
from grainseek.images import (
    SUFFIXES,
    UNSUPPORTED,
    Reading,
    appearance,
    facts,
    held,
    is_complete,
    is_image,
    open_plane,
    read,
)
from image_files import by_gdal, exr, heic, psd, retagged, saved, tiff

VIDEO = b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(200_000)


def error(source, expected, **options):
    """The mean difference over valid pixels, in levels of 255."""
    picture = read(source, **options)
    differences = np.abs(picture.pixels - expected.astype(float))
    return (differences if picture.valid is None else differences[picture.valid]).mean()


def light(pixels):
    unit = pixels / 255
    return np.where(unit < 0.04045, unit / 12.92, ((unit + 0.055) / 1.055) ** 2.4)


def test_heic_is_upright_at_any_depth(rgb):
    exif = Image.Exif()
    exif[274] = 6
    assert error(heic(rgb), rgb) < 2
    assert error(heic(rgb.astype("u2") * 257), rgb) < 2
    assert error(heic(np.rot90(rgb).copy(), exif=exif.tobytes()), rgb) < 2


def test_jpeg_xl(rgb, gray):
    opaque = np.dstack([rgb, np.full_like(gray, 255)])
    for pixels in (rgb, gray):
        assert error(imagecodecs.jpegxl_encode(pixels, effort=1), pixels) == 0
    assert error(imagecodecs.jpegxl_encode(opaque, effort=1), rgb) == 0
    assert error(imagecodecs.jpegxl_encode(rgb, distance=0.5, effort=3), rgb) < 3
    assert error(imagecodecs.jpegxl_encode(rgb.astype("u2") * 256 + 99, effort=1), rgb) < 1
    assert error(imagecodecs.jpegxl_encode(light(rgb).astype("f4"), effort=1), rgb) < 1
    assert error(imagecodecs.jpegxl_encode(np.stack([rgb, ~rgb]), effort=1), rgb) == 0
    exif = Image.Exif()
    exif[274] = 6
    turned = saved(np.rot90(rgb), "JPEG", quality=95, exif=exif)
    assert error(imagecodecs.jpegxl_encode_jpeg(turned), rgb) < 5


def test_exr_is_linear_light(rgb, gray):
    red, green, blue = light(rgb).astype("f2").transpose(2, 0, 1)
    colors, half = {"R": red, "G": green, "B": blue}, np.full_like(red, 0.5)
    depth = np.full(gray.shape, 40, "f4")
    for channels in (
        colors,
        {name: plane.astype("f4") for name, plane in colors.items()},
        {name: plane * half for name, plane in colors.items()} | {"A": half},
        colors | {"Z": depth.astype("f2")},
        colors | {"A": 2 * half, "Z": depth},
        colors | {"AO.R": half, "Diffuse.B": half},
        {f"View.Combined.{name}": plane for name, plane in (colors | {"A": 2 * half}).items()},
    ):
        assert error(exr(channels), rgb) < 0.1, list(channels)
    assert error(exr({"Y": green}), gray) < 0.1


@pytest.mark.parametrize("packed", [False, True])
def test_photoshop_merged_picture(packed, rgb, gray):
    for pixels in (rgb, rgb.astype("u2") * 257, light(rgb).astype("f4")):
        assert error(psd(pixels, packed=packed), rgb) < 0.1
    assert error(psd(gray, mode=1, packed=packed), gray) == 0
    inks = ~np.asarray(Image.fromarray(rgb).convert("CMYK"))
    assert error(psd(inks, mode=4, packed=packed), rgb) == 0
    alpha = np.where(np.arange(120) < 40, 0, np.full_like(gray, 255))
    for count, valid in ((1, False), (-1, True)):  # a saved selection, or transparency
        data = psd(np.dstack([rgb, alpha]), packed=packed, layers=struct.pack(">Ih", 2, count))
        assert (read(data).valid is not None) == valid
        assert error(data, rgb) == 0


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_with_all_its_pixels_is_sound(options, rgb):
    data = saved(rgb, "JPEG", **options)
    bare = data[:-2]
    for form in (bare, bare + b"\xff", bare + VIDEO, data + VIDEO, bare + bytes(999), data + data):
        np.testing.assert_array_equal(read(form).pixels, read(data).pixels)
        assert read(form).complete
        assert is_complete(form)


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("tail", [b"", b"\xff\xd9", bytes(999), VIDEO], ids=len)
def test_a_nearly_whole_jpeg_is_read_by_what_it_has(options, tail, texture):
    data = saved(texture(320, 120), "JPEG", **options)
    cut = data[: len(data) * 9 // 10] + tail
    picture = read(cut)
    assert 0.8 < picture.valid.mean() < 0.92
    assert error(cut, read(data).pixels) == 0
    with open_plane(cut) as plane:
        assert not (picture.complete or plane.complete or is_complete(cut))
    with pytest.raises(ImageError, match="cut short"):
        read(data[: len(data) // 3] + tail)


def test_a_progressive_jpeg_without_its_last_scan_is_incomplete(rgb):
    data = saved(rgb, "JPEG", progressive=True, quality=90)
    assert not read(data[:-200]).complete
    assert error(data[:-200], read(data).pixels) < 1


def test_a_jpeg_that_really_ends_in_gray_is_complete(rgb):
    rgb[48:] = 128
    picture = read(saved(rgb, "JPEG"))
    assert picture.complete
    assert picture.valid is None


def test_a_panorama_past_the_pixel_limit_is_read_reduced(gray, recwarn):
    """Restart markers make each row of blocks stand alone, so that one can be repeated."""
    row = saved(np.tile(gray[:8] // 64 * 8 + 99, (1, 250)), "JPEG", quality=20, optimize=True)
    start = row.index(b"\xff\xda")
    head, blocks = bytearray(row[:start]), row[start + 10 : -2]
    struct.pack_into(">H", head, head.index(b"\xff\xc0") + 5, 7000)
    head += struct.pack(">HHH", 0xFFDD, 4, 30_000 // 8) + row[start : start + 10]
    rows = [blocks + bytes([0xFF, 0xD0 + i % 8]) for i in range(7000 // 8)]
    data = bytes(head) + b"".join(rows)[:-1] + b"\xd9"
    picture = read(data, area=256**2)
    assert (picture.box, picture.complete) == ((0, 0, 30_000, 7000), True)
    assert abs(picture.pixels.mean() - np.mean(Image.open(io.BytesIO(row)))) < 1
    assert not recwarn.list


def test_png_with_much_metadata_or_no_last_chunk(rgb):
    def chunk(kind, content):
        return (
            struct.pack(">I4s", len(content), kind)
            + content
            + (struct.pack(">I", zlib.crc32(kind + content)))
        )

    xmp = b"<x>" + b" " * 9_000_000 + b"</x>"
    for pixels in (rgb, rgb.astype("u2") * 257):
        data = imagecodecs.png_encode(pixels)
        for text in (b"\0\0\0\0" + xmp, b"\1\0\0\0" + zlib.compress(xmp, 1)):
            long = chunk(b"iTXt", b"XML:com.adobe.xmp\0" + text)
            assert error(data[:33] + long + data[33:], rgb) == 0
        assert error(data[:-12], rgb) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("form", ['<x tiff:Orientation="6"/>', "<tiff:Orientation>6</x>"])
def test_orientation_in_xmp(kind, form, rgb):
    from PIL.PngImagePlugin import PngInfo

    text = PngInfo()
    text.add_itxt("XML:com.adobe.xmp", form)
    options = {"xmp": form.encode(), "pnginfo": text, "tiffinfo": {700: form.encode()}}
    data = (
        saved(np.rot90(rgb), kind, quality=95, **options)
        if kind != "TIFF"
        else saved(np.rot90(rgb), kind, **options)
    )
    assert error(data, rgb) < 5
    with Image.open(io.BytesIO(data)) as image:
        image.load()
        np.testing.assert_array_equal(read(data).pixels, read(image).pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_old_style_jpeg_in_tiff(orientation, rgb, capfd):
    jpeg = saved(rgb, "JPEG", quality=95)
    options = {"shape": rgb.shape, "dtype": "u1", "compression": "jpeg", "rowsperstrip": 96}
    tags = [(274, "H", 1, orientation), (1513, "I", 1, 0), (1514, "I", 1, len(jpeg))]
    data = tiff(iter([jpeg]), photometric="ycbcr", extratags=tags, **options)
    for tag in (513, 514):  # which tifffile declines to write
        data = data.replace(struct.pack("<HH", 1000 + tag, 4), struct.pack("<HH", tag, 4), 1)
    data = retagged(data, Compression=6, JPEGInterchangeFormat=data.index(jpeg))
    image = Image.fromarray(rgb)
    image.getexif()[274] = orientation
    assert error(data, np.asarray(ImageOps.exif_transpose(image))) < 5
    assert capfd.readouterr() == ("", "")


def test_ycbcr_tiles_in_jpeg_2000(rgb):
    ycbcr = np.asarray(Image.fromarray(rgb[:64, :64]).convert("YCbCr"))
    options = {"shape": (64, 64, 3), "dtype": "u1", "tile": (64, 64)}
    for pixels, mct, compression, photometric in (
        (ycbcr, False, 33003, "rgb"),  # Aperio
        (ycbcr, False, 34712, "ycbcr"),
        (rgb[:64, :64], False, 33005, "rgb"),
        (rgb[:64, :64], True, 33003, "rgb"),  # Bio-Formats
    ):
        tile = imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", mct=mct)
        data = tiff(iter([tile]), compression=compression, photometric=photometric, **options)
        assert error(data, rgb[:64, :64]) < 1.5


def test_jpeg_2000_in_ycbcr_or_many_bands(rgb):
    ycbcr = np.asarray(Image.fromarray(rgb).convert("YCbCr"))
    assert error(imagecodecs.jpeg2k_encode(ycbcr, colorspace="sycc", mct=False), rgb) < 1.5
    bands = imagecodecs.jpeg2k_encode(np.dstack([rgb, ~rgb]), planar=False)
    assert error(bands, rgb) == error(bands, ~rgb, reading=Reading(bands=(4, 5, 6))) == 0


@pytest.mark.parametrize(
    "options", [{"interleave": "band"}, {"photometric": "minisblack"}, {"photometric": "ycbcr"}, {}]
)
def test_jpeg_tiles_as_gdal_reads_them(options, rgb, tmp_path):
    path = by_gdal(tmp_path / "a.tif", rgb, compress="jpeg", **options)
    with rasterio.open(path) as file:
        assert error(path, file.read().transpose(1, 2, 0)) < 0.5


def test_an_imagej_stack_with_one_directory(rgb):
    planes = np.stack([rgb.transpose(2, 0, 1), ~rgb.transpose(2, 0, 1)])
    data = tiff(planes, imagej=True, truncate=True, metadata={"axes": "ZCYX"})
    assert len(tifffile.TiffFile(io.BytesIO(data)).pages) == 1
    assert error(data, rgb) == 0
    assert facts(data).pages == 6


def test_lab_of_any_depth(rgb):
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.profileToProfile(Image.fromarray(rgb), *profiles, outputMode="LAB")
    signed = tifffile.imread(io.BytesIO(saved(lab, "TIFF")))
    deep = signed.astype("u2") * np.array([257, 256, 256], "u2")
    assert error(tiff(deep, photometric="cielab"), rgb) < 1
    assert error(tiff(deep ^ np.array([0, 32768, 32768], "u2"), photometric="icclab"), rgb) < 1


def test_a_half_size_page_is_no_level(texture):
    first, second = texture(128, 128), texture(64, 64, seed=1)
    data = saved(first, "TIFF", save_all=True, append_images=[Image.fromarray(second)])
    assert (facts(data).levels, facts(data).pages) == (1, 2)
    with open_plane(data, level=1) as plane:
        np.testing.assert_array_equal(plane.read(0, 0, 64, 64).pixels, read(first, zoom=0.5).pixels)


def test_what_is_not_supported_is_named_and_not_called_damaged(gray):
    for data, cause in (
        (retagged(tiff(gray), Compression=34661), "compression JBIG is not supported"),
        (tiff(gray, photometric="cfa"), "camera raw files are not supported"),
        (tiff(gray.astype("c8")), "holds complex64 values"),
    ):
        with pytest.raises(ImageError, match=f"^<bytes>: {cause}"):
            read(data)


def test_a_scan_takes_whatever_works_as_a_sample(rgb, tmp_path):
    forms = [saved(rgb, kind) for kind in ("TIFF", "JPEG", "PNG", "BMP", "PPM", "TGA")]
    others = [b"", b"BMW 320i, blue, 1998" * 9, b"P1 is urgent" * 9, VIDEO, b"\0\1\2" + bytes(99)]
    for data in forms + others:
        (tmp_path / "slide.vendor").write_bytes(data)
        assert is_image(str(tmp_path / "slide.vendor")) == (data in forms)
    os.mkfifo(tmp_path / "pipe")
    assert not any(is_image(str(tmp_path / name)) for name in ("pipe", "gone", ""))
    assert SUFFIXES.isdisjoint(UNSUPPORTED)


def test_open_files(rgb, tmp_path):
    path, written = tmp_path / "a.png", io.BytesIO()
    Image.fromarray(rgb).save(written, "PNG")
    path.write_bytes(written.getvalue())
    with open(path, "rb") as file:
        file.seek(5)
        for source in (file, file, written, bytearray(path.read_bytes()), written.getbuffer()):
            assert error(source, rgb) == 0
        assert file.tell() == 5
    with pytest.raises(ImageError, match=r"a\.png: cannot be read"):
        read(file)
    with open(path) as text, pytest.raises(UsageError, match="binary mode"):
        read(text)


def test_a_pipe_longer_than_its_buffer(texture):
    pixels = texture(300, 300)
    source, sink = os.pipe()

    def write():
        with open(sink, "wb") as pipe:
            pipe.write(saved(pixels, "PNG", compress_level=0))

    threading.Thread(target=write).start()
    with open(source, "rb"):
        image = held(f"/dev/fd/{source}")
    assert error(image, pixels) == error(image, pixels) == 0


@pytest.mark.parametrize("depth", ["u1", "u2", "f4"])
@pytest.mark.parametrize("layout", [{"rowsperstrip": 32}, {"tile": (32, 64)}])
@pytest.mark.parametrize("codec", ["zlib", "lzw", "zstd", "packbits"])
def test_a_piece_that_decompresses_short_is_damaged(codec, layout, depth, gray):
    values = gray[:, :64].astype(depth)
    encode = getattr(imagecodecs, f"{codec}_encode")

    def written(lacking):
        pieces = [
            encode(values[top : top + 32].tobytes()[: -lacking or None]) for top in (0, 32, 64)
        ]
        return tiff(iter(pieces), shape=values.shape, dtype=depth, compression=codec, **layout)

    assert np.array_equal(read(written(0)).pixels, read(values).pixels)
    for lacking in (1, 700):
        with pytest.raises(ImageError, match="damaged: a strip or tile lacks"):
            read(written(lacking))


def test_short_raw_strips_and_jpeg_tiles_are_damaged(gray):
    strips = tiff(gray, rowsperstrip=32, extratags=[(42113, "s", 0, "0")])
    first, second, third = tifffile.TiffFile(io.BytesIO(strips)).pages[0].dataoffsets
    tile = saved(gray[:, :96], "JPEG")
    for data in (
        retagged(strips, StripOffsets=(first, second - 500, third)),
        tiff(iter([tile[:-999]]), shape=(96, 96), dtype="u1", tile=(96, 96), compression="jpeg"),
    ):
        with pytest.raises(ImageError, match="damaged: a strip or tile lacks"):
            read(data)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize(
    ("kind", "options"), [("WEBP", {}), ("WEBP", {"lossless": True}), ("TIFF", {})]
)
def test_the_short_path_gives_what_the_general_one_does(kind, options, mode, rgb):
    image = Image.fromarray(rgb).convert(mode)
    image.paste((9, 9, 9, 1)[: len(mode)], (0, 0, 30, 50))
    data = saved(image, kind, **options)
    short, general = read(data), read(data, Reading(crop=(0, 0, 0, 0)))
    assert np.array_equal(short.pixels, general.pixels)
    assert np.array_equal(short.valid, general.valid)
    with pytest.raises(ImageError):
        read(data[:-300])


def test_a_stereo_pairs_other_view_is_a_page_and_a_preview_is_not(rgb):
    def with_second(pixels):
        return saved(rgb, "MPO", save_all=True, append_images=[Image.fromarray(pixels)])

    pair = with_second(~rgb)
    assert facts(pair).pages == 2
    assert np.abs(appearance(pair, page=1).pixels - (~rgb).astype(int)).mean() < 9
    without_second = pair[: pair.index(b"\xff\xd9\xff\xd8") + 2]
    for data in (with_second(rgb[::2, ::2]), with_second(rgb[..., 0]), without_second):
        assert facts(data).pages == 1
