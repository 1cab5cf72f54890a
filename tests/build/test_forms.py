"""One picture in many forms, from the files through `sync` to `search`."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from collection import texture
from grainseek import Index


def colored(seed):
    gray = texture(seed, (96, 128))
    return np.dstack([gray, gray // 2 + 60, 200 - gray // 3])


@pytest.mark.parametrize("tile", [None, 64])
@pytest.mark.parametrize("method", ["nwst", "color"])
def test_every_form_is_indexed_and_finds_the_original(tmp_path, method, tile):
    pixels, plain, forms = colored(0), tmp_path / "plain", tmp_path / "forms"
    plain.mkdir(), forms.mkdir()
    for seed in range(12):
        Image.fromarray(colored(seed)).save(plain / f"{seed}.png")
    image = Image.fromarray(pixels)
    for name in ("a.JPG", "a.avif", "a.webp", "a.gif", "a.BMP", "a.ppm", "a.tga", "a.dds", "a.jp2"):
        image.save(forms / name, quality=95)
    image.save(forms / "wrong.jpeg", "PNG")
    image.convert("CMYK").save(forms / "cmyk.tif")
    turned = Image.Exif()
    turned[274] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(forms / "turned.png", exif=turned)
    tifffile.imwrite(forms / "16.tif", pixels.astype(">u2") * 257)
    tifffile.imwrite(forms / "12.tif", pixels.astype(np.uint16) * 16)
    tifffile.imwrite(forms / "float.tif", pixels / np.float32(255), photometric="rgb")

    originals, others = (Index.create(tmp_path / name, method, tile=tile) for name in "ab")
    originals.sync(plain)
    report = others.sync(forms)
    assert (report.added, report.skipped) == (15, {})
    keys = others.keys()
    for key in keys:
        assert originals.search(key)[0].key == str(plain / "0.png"), key
        assert originals.search_signatures(others.export([key]).signatures[0])[0][0].key.endswith(
            "/0.png"
        ), key
    lossless = ["a.BMP", "a.ppm", "a.tga", "a.dds", "a.jp2", "wrong.jpeg", "cmyk.tif", "turned.png"]
    expected = originals.export([str(plain / "0.png")]).signatures
    for name in lossless:
        assert (others.export([str(forms / name)]).signatures == expected).all(), name


@pytest.mark.parametrize("tile", [None, 64])
def test_range_bands_and_crop_apply_to_files_and_queries(tmp_path, tile):
    (tmp_path / "in").mkdir()
    for seed in range(4):
        bands = np.stack([texture(10 * band + seed, (84, 64)) for band in range(5)], axis=2)
        bands[64:, ::2] = 255  # an information bar
        options = {"photometric": "minisblack", "planarconfig": "contig"}
        tifffile.imwrite(tmp_path / f"in/{seed}.tif", bands.astype(np.uint16) * 16, **options)
    reading = {"range": [0, 4080], "bands": [4], "crop": [0, 0, 0, 20]}
    index = Index.create(tmp_path / "idx", "color", tile=tile, **reading)
    index.sync(tmp_path / "in")
    assert {name: index.info()[name] for name in reading} == reading
    by_file = index.search(tmp_path / "in/2.tif")[0]
    by_pixels = index.search_signatures(index.method.signatures([texture(32, (84, 64))[:64]]))[0][0]
    for hit in (by_file, by_pixels):
        assert hit.key == str(tmp_path / "in/2.tif") and hit.distance < 1e-3
