"""Seeded damage to headers. FUZZ_TRIALS sets how many tries each file gets."""

import os
import random
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from grainseek.errors import ImageError
from grainseek.images import facts, read
from image_files import exr, psd, saved, tiff

TRIALS = int(os.environ.get("FUZZ_TRIALS", 60))
EDGES = [struct.pack(o + "I", n) for o in "<>" for n in (0, 1, 2, 255, 65535, 2**31 - 1, 2**32 - 1)]


def seeds():
    """A file for each header that our own code walks."""
    rgb = np.random.default_rng(0).integers(0, 256, (10, 10, 3), "u1").repeat(4, 0).repeat(4, 1)
    gray, exif, text = rgb[..., 0], Image.Exif(), PngImagePlugin.PngInfo()
    exif[274] = 1
    xmp = b'<x tiff:Orientation="1"/>'
    text.add_itxt("XML:com.adobe.xmp", xmp.decode(), zip=True)
    text.add_text("Raw profile type exif", "\nexif\n9\n" + exif.tobytes().hex())
    marks = {"exif": exif, "xmp": xmp}
    keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32618)
    geo = [(33550, "d", 3, (2, 2, 0)), (33922, "d", 6, (0,) * 6), (34735, "H", 12, keys)]
    notes = "[Scan]\nPixelWidth=1e-7\n[Image]\nResolutionX=40\nResolutionY=36\n"
    return {
        "jpeg": saved(rgb, "JPEG", **marks),
        "progressive": saved(gray, "JPEG", progressive=True, **marks)[:-2],
        "profile": saved(rgb, "JPEG", icc_profile=imagecodecs.cms_profile("adobergb")),
        "png": saved(rgb, "PNG", pnginfo=text),
        "palette": saved(Image.fromarray(rgb).quantize(9), "PNG", transparency=1, **marks),
        "tiff": saved(rgb, "TIFF", compression="tiff_lzw", tiffinfo={700: xmp}),
        "tiles": tiff(gray.astype("f4"), tile=(32, 32), extratags=[*geo, (42113, "s", 0, "-9")]),
        "stack": tiff(rgb.transpose(2, 0, 1), imagej=True, truncate=True),
        "microscope": tiff(gray, extratags=[(34682, "s", 0, notes)]),
        "psd": psd(rgb, packed=True, resources=b"8BIM\4\x21\0\0\0\0\0\6" + b"\1" * 6),
        "exr": exr(dict.fromkeys("ABGRZ", gray.astype("f2"))),
        "pnm": b"P5 40 40 4095\n" + gray.astype(">u2").tobytes(),
    }


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(min(len(data), chance.choice([40, 400, 700])) + 1)
        at = len(data) - at if chance.random() < 0.3 else at  # some directories come last
        match chance.randrange(6):
            case 0:
                del data[at : at + chance.choice([1, 9, len(data)])]
            case 1:
                data[at:at] = chance.randbytes(chance.choice([1, 9]))
            case 2 | 3:
                data[at : at + 4] = chance.choice(EDGES)
            case _:
                data[at : at + 1] = chance.randbytes(1)
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "data"), seeds().items(), ids=lambda x: x if type(x) is str else ""
)
def test_damage_gives_a_picture_or_a_named_cause(name, data, capfd, recwarn):
    assert read(data).width == 40
    for trial in range(TRIALS):
        case = damaged(data, random.Random(f"{name} {trial}"))
        try:
            picture = read(case, area=4096)
            assert picture.width * picture.height <= 4096, trial
            assert np.isfinite(picture.pixels).all(), trial
            assert facts(case).size[0] >= picture.box[2], trial
        except ImageError as error:
            assert str(error).startswith("<bytes>: "), trial
            assert "memory" not in str(error), trial
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
