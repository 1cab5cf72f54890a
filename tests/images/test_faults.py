"""Bad files are refused by name and cause, quietly."""

import io
import os
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from grainseek.errors import ImageError, UsageError
from grainseek.images import Reading, read

KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "PPM", "TGA", "DDS", "JPEG2000"]


def saved(pixels, kind):
    file = io.BytesIO()
    if kind == "tiled":
        tifffile.imwrite(file, pixels, tile=(32, 32), compression="jpeg")
    elif kind == "LZW":
        Image.fromarray(pixels).save(file, "TIFF", compression="tiff_lzw")
    else:
        Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


@pytest.mark.parametrize("kind", [*KINDS, "tiled", "LZW"])
def test_files_cut_short(kind, rgb, tmp_path, capfd, caplog):
    data, path = saved(rgb, kind), tmp_path / "cut.img"
    for share in (0.02, 0.5, 0.6 if kind == "JPEG" else 0.97):
        path.write_bytes(data[: int(len(data) * share)])
        with pytest.raises(ImageError, match=r"cut\.img: .*cut short"):
            read(path)
    assert capfd.readouterr() == ("", "")
    assert not caplog.records


@pytest.mark.parametrize("kind", [*KINDS, "tiled", "LZW"])
def test_damage_gives_a_picture_or_an_image_error(kind, texture, capfd):
    data = np.frombuffer(saved(texture(40, 40), kind), np.uint8)
    random = np.random.default_rng(0)
    for _ in range(int(os.environ.get("DAMAGE_TRIALS", 25))):
        damaged = data.copy()
        damaged[random.integers(0, 260, 2)] = random.integers(0, 256, 2)
        try:
            assert read(damaged.tobytes(), area=4096).pixels.size <= 3 * 4096
        except ImageError as error:
            assert str(error).startswith("<bytes>: ")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty file"),
        (b"<html>Not found</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 64 64\n", "not an image"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "cut short"),
        (b"II*\0\x10\0\0\0CR\2\0" + bytes(99), "camera raw files are not supported"),
        (saved(np.zeros((31, 500), np.uint8), "PNG"), "too small: 500 x 31"),
        (saved(np.zeros((40, 40, 4), np.uint8), "PNG"), "every pixel is transparent"),
    ],
)
def test_causes(data, cause, tmp_path):
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(ImageError, match=rf"a\.png: {cause}"):
        read(tmp_path / "a.png")


def test_paths_that_are_no_files(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    for name, cause in (("gone", "no such file"), ("pipe.png", "empty"), ("", "a folder")):
        with pytest.raises(ImageError, match=cause):
            read(tmp_path / name)


def test_the_pixel_limit_is_applied_to_the_header(gray):
    png = bytearray(saved(gray, "PNG"))
    png[16:24] = struct.pack(">II", 30_000, 30_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    jpeg = bytearray(saved(gray, "JPEG"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 30_000, 30_000)
    gif = bytearray(saved(gray, "GIF"))
    gif[6:10] = struct.pack("<HH", 30_000, 30_000)
    strip = io.BytesIO(saved(gray, "LZW"))
    with tifffile.TiffFile(strip) as file:
        for tag in (256, 257, 278):
            file.pages[0].tags[tag].overwrite(30_000)
    for data in (png, jpeg, gif, strip.getvalue(), b"P5 30000 30000 255\n"):
        with pytest.raises(ImageError, match=r"too large.*30,000 x 30,000"):
            read(bytes(data), area=4096)


def test_bad_arrays_and_arguments(rgb):
    shapes = [(5000,), (2, 40, 40, 3), (0, 0), (8, 8)]
    kinds = [np.zeros((40, 40), kind) for kind in (complex, object, "U1")]
    for array in (*map(np.zeros, shapes), *kinds, np.full((40, 40), np.nan)):
        with pytest.raises(ImageError, match=r"^<array>: "):
            read(array)
    with pytest.raises(ImageError, match="after --crop"):
        read(rgb, Reading(crop=(0, 0, 0, 500)))
    regions = [{"region": box} for box in ((100, 0, 40, 40), (-1, 0, 40, 40), (1, 2))]
    for options in (*regions, {"zoom": 0}, {"zoom": 1e6}, {"zoom": np.nan}, {"area": 5}):
        with pytest.raises(UsageError):
            read(rgb, **options)
    with pytest.raises(UsageError, match="Give a path"):
        read([[1, 2]])
