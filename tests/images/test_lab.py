"""Slides, maps and micrographs: scales, information bars, places, and files of great size."""

import tracemalloc
import zlib

import numpy as np
import pytest
import rasterio
import rasterio.warp
import tifffile
from PIL import Image, ImageDraw

from grainseek.errors import ImageError, UsageError
from grainseek.images import (
    Reader,
    Reading,
    Viewer,
    facts,
    format_length,
    kept,
    open_plane,
    read,
    thumbnail,
    tile_zoom,
    viewing,
)
from image_files import by_gdal, retagged, saved, tiff

FEI = "[Scan]\r\nPixelWidth=2.5e-007\r\n[Image]\r\nResolutionX=240\r\nResolutionY=200\r\n"
ZEISS = "0\r\n0\r\n0\r\n1e-008\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 35.5 nm\r\n"


def noted(pixels, tag, text):
    return tiff(pixels, extratags=[(tag, "s", 0, text)], metadata=None)


def aperio(pixels, microns):
    description = f"Aperio Image Library v11\r\n1x1|AppMag = 20|MPP = {microns}"
    return tiff(pixels, tile=(64, 64), description=description, metadata=None)


def test_recorded_pixel_sizes(rgb, gray):
    ome = {"PhysicalSizeX": 250, "PhysicalSizeY": 250}
    nanometers = ome | {"PhysicalSizeXUnit": "nm", "PhysicalSizeYUnit": "nm"}
    for data, meters in (
        (aperio(rgb, 0.499), 0.499e-6),
        (tiff(gray, ome=True, metadata=ome), 250e-6),
        (tiff(gray, ome=True, metadata=nanometers), 250e-9),
        (tiff(gray, imagej=True, resolution=(4, 4), metadata={"unit": "um"}), 0.25e-6),
        (tiff(gray, imagej=True, resolution=(4, 4), metadata={"unit": "nm"}), 0.25e-9),
        (tiff(gray, resolution=(20_000, 20_000), resolutionunit="centimeter"), 0.5e-6),
        (noted(gray, 34682, FEI), 2.5e-7),
        (noted(gray, 34118, ZEISS), 35.5e-9),
    ):
        assert facts(data).pixel_size == pytest.approx(meters, abs=0)
    for data in (tiff(gray, resolution=(72, 72)), tiff(gray, ome=True), saved(gray, "PNG"), gray):
        assert facts(data).pixel_size is None


def test_lengths():
    assert Reading(pixel_size="500nm") == Reading(pixel_size=" 0.5 µm") == Reading(pixel_size=5e-7)
    for text in ("0.499 um", "35.5 nm", "0.6 m", "300 m", "1.2 km", "4 mm"):
        assert format_length(Reading(pixel_size=text).pixel_size) == text
    for bad in ("0.5", "0um", "3 parsecs", -1, np.nan, True):
        with pytest.raises(UsageError, match="with its unit"):
            Reading(pixel_size=bad)


@pytest.mark.parametrize(
    ("level", "size", "factor"), [(1, None, 2), (2, None, 4), (0, "0.8um", 1.6), (0, "0.4um", 0.8)]
)
def test_windows_at_another_scale_fit_together(level, size, factor, texture):
    pixels = texture(320, 400, grain=2)
    data, reading = aperio(pixels, 0.5), Reading(pixel_size=size)
    assert tile_zoom(data, reading, level) == pytest.approx(1 / factor)
    shape = round(400 / factor), round(320 / factor)
    expected = read(pixels, zoom=1 / factor).pixels.astype(int)
    with open_plane(data, reading, level) as plane:
        assert (plane.width, plane.height, plane.factor) == (*shape, factor)
        for x, y in ((0, 0), (17, 23), (shape[0] - 40, shape[1] - 40)):
            part = plane.read(x, y, 40, 40)
            assert np.abs(part.pixels - expected[y : y + 40, x : x + 40]).max() <= 1
            assert part.box == pytest.approx(np.multiply((x, y, 40, 40), factor), abs=1)


def test_a_file_with_no_pixel_size_is_named(rgb):
    reading = Reading(pixel_size="1um")
    assert tile_zoom(rgb, reading, 0) == 1
    for source, cause in ((rgb, "records no pixel size"), (aperio(rgb, 9), "too coarse")):
        with pytest.raises(ImageError, match=cause), open_plane(source, reading):
            pass


@pytest.mark.parametrize(("tag", "text", "ground"), [(34682, FEI, 0), (34118, ZEISS, 255)])
def test_the_information_bar_is_left_out(tag, text, ground, texture):
    whole = Image.fromarray(texture(230, 240)[..., 0])
    draw = ImageDraw.Draw(whole)
    draw.rectangle((2, 200, 238, 228), ground, 255 - ground)
    draw.text((9, 208), "200 um   EHT = 25.00 kV", 255 - ground)
    data = noted(np.asarray(whole), tag, text)
    assert read(data).box == kept(data, Reading()) == (0, 0, 240, 200)
    with open_plane(data) as plane:
        assert plane.height == 200
    assert read(data, Reading(crop=(0, 0, 0, 0))).height == 230
    assert read(noted(texture(200, 240)[..., 0], tag, text)).height == 200


@pytest.mark.parametrize("ground", [0, 255])
def test_a_plain_bar_is_left_out_of_an_export(ground, texture):
    whole = Image.fromarray(texture(330, 480)[..., 0])
    draw = ImageDraw.Draw(whole)
    draw.rectangle((0, 296, 480, 330), ground)
    draw.text((9, 300), "200 um   EHT = 25.00 kV   WD = 14.8 mm", 255 - ground, font_size=16)
    for source in (saved(whole, "PNG"), saved(whole, "JPEG", quality=90), whole.convert("RGB")):
        assert read(source).box == kept(source, Reading()) == (0, 0, 480, 296)
    page = Image.new("L", (480, 330), ground)
    ImageDraw.Draw(page).text(
        (9, 0), "Lines of text are no bar. " * 3 + "\nNor are these" * 25, 128
    )
    assert read(page).height == 330


@pytest.mark.parametrize(
    ("times", "mode", "options"),
    [(1, "RGB", {}), (4, "L", {}), (4, "RGB", {}), (4, "RGB", {"progressive": True})],
)
def test_a_bar_is_left_out_of_any_jpeg(times, mode, options, texture):
    whole = Image.fromarray(np.tile(texture(331, 480)[..., 0], (times, times))).convert(mode)
    (width, height), top = whole.size, 297 * times
    assert read(saved(whole, "JPEG", **options), area=256**2).box == (0, 0, width, height)
    draw = ImageDraw.Draw(whole)
    draw.rectangle((0, top, width, height), "black")
    draw.text((9, top + 4), "200 um   EHT = 25.00 kV   WD = 14.8 mm", "white", font_size=16 * times)
    data = saved(whole, "JPEG", quality=90, **options)
    assert read(data, area=256**2).box == kept(data, Reading()) == (0, 0, width, top)
    with open_plane(data) as plane:
        assert plane.height == top


def test_a_jpeg_past_the_limit_is_tiled_at_full_size(texture, monkeypatch):
    data = saved(texture(203, 301), "JPEG")
    expected = read(data).pixels
    for module in ("raster", "whole", "jpeg"):
        monkeypatch.setattr(f"grainseek.images.decoding.{module}.MAX_PIXELS", 10_000)
    for level, size in enumerate([(301, 203), (150, 102)]):
        with open_plane(data, level=level) as plane:
            assert np.allclose((plane.width, plane.height), size, atol=1)
            assert plane.read(0, 0, 64, 64).pixels.std() > 10
    with open_plane(data) as plane:
        assert np.array_equal(plane.read(230, 130, 71, 73).pixels, expected[130:, 230:])


@pytest.mark.parametrize(
    ("crs", "meters"),
    [
        ("EPSG:32618", 1),
        ("EPSG:2263", 0.3048),
        ("EPSG:4326", 111_195 * np.cos(np.radians(40)) ** 0.5),
        ("+proj=utm +zone=18 +south +ellps=GRS80", 1),
        ("+proj=aea +lat_0=23 +lon_0=-96 +lat_1=29.5 +lat_2=45.5 +datum=NAD83", 1),
        (
            "+proj=lcc +lat_0=40 +lon_0=9 +lat_1=35 +lat_2=65 +x_0=400 +datum=WGS84 +units=ft",
            0.3048,
        ),
        ("+proj=tmerc +lon_0=9 +k=0.999 +x_0=3500 +ellps=bessel", 1),
        ("+proj=sinu +R=6371007.181", 1),
    ],
)
@pytest.mark.parametrize("turned", [False, True])
def test_places_as_gdal_reads_them(crs, meters, turned, gray, tmp_path):
    transform = rasterio.Affine(1e-3, 0, 10, 0, -1e-3, 40) @ rasterio.Affine.rotation(30 * turned)
    path = by_gdal(tmp_path / "a.tif", gray, crs=crs, transform=transform)
    with rasterio.open(path, "r+") as file:
        file.update_tags(AREA_OR_POINT="Point" if turned else "Area")
    found = facts(path)
    with rasterio.open(path) as file:
        assert found.transform == pytest.approx(file.transform[:6], rel=1e-9)
        moved = rasterio.warp.transform(file.crs, found.crs, [10], [40])
    assert np.ravel(moved) == pytest.approx([10, 40], abs=1e-3)
    assert found.pixel_size == pytest.approx(1e-3 * meters, rel=1e-3)


def sparse(tile, places):
    """A TIFF of 500,000 pixels a side with a few written tiles, by (row, column)."""
    side, across = len(tile), -(-500_000 // len(tile))
    packed = zlib.compress(tile.tobytes(), 1)
    tiles = (packed if divmod(i, across) in places else b"" for i in range(across**2))
    options = {"tile": (side, side), "compression": "zlib"}
    return tiff(tiles, shape=(500_000, 500_000), dtype=tile.dtype, **options)


def test_a_sparse_file_costs_what_it_holds(gray):
    tile = np.asarray(Image.fromarray(gray).resize((2048, 2048)))
    alone, apart = sparse(tile, {(7, 9)}), sparse(tile, {(0, 0), (200, 200)})
    tracemalloc.start()
    near, far = read(alone, area=128**2), read(apart, area=201**2)
    assert thumbnail(apart, Reading(), 64).size == (64, 64)
    with open_plane(apart, level=1) as plane:
        assert plane.written().tolist() == [[0, 0, 1024, 1024], [204_800, 204_800, 1024, 1024]]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert near.box == (9 * 2048, 7 * 2048, 2048, 2048)
    np.testing.assert_array_equal(near.pixels, read(tile, area=128**2).pixels)
    assert np.argwhere(far.valid).tolist() == [[0, 0], [200, 200]]
    assert far.pixels[far.valid] == pytest.approx(tile.mean(), abs=2)


def test_a_small_image_in_a_huge_tile_is_refused_from_its_header(gray):
    data = tiff(gray[:64, :64], tile=(64, 64), compression="zlib")
    with pytest.raises(ImageError, match="too large: tiles of 14,000 x 14,000"):
        facts(retagged(data, TileWidth=14_000, TileLength=14_000))
    large = saved(np.zeros((2400, 2400), "u1"), "JPEG")
    hiding = tiff(iter([large]), shape=(64, 64), dtype="u1", tile=(64, 64), compression="jpeg")
    with pytest.raises(ImageError, match="larger than its directory says"):
        read(hiding)
    assert facts(retagged(data, TileWidth=4000, TileLength=4000)).decoded == 16_000_000


@pytest.mark.parametrize("pyramid", [False, True])
def test_a_viewer_draws_any_part_at_any_zoom(pyramid, texture, tmp_path, monkeypatch):
    monkeypatch.setattr(viewing, "_OVERVIEW", 100 * 128)
    image = Image.fromarray(texture(400, 512, grain=8))
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for step in (1, 2, 4)[: 1 + 2 * pyramid]:
            file.write(np.asarray(image.reduce(step)), tile=(64, 64), subfiletype=int(step > 1))
    with Viewer(tmp_path / "a.tif") as viewer:
        for x, y, w, h, zoom in ((0, 0, 512, 400, 1 / 8), (64, 32, 200, 100, 0.5), (5, 7, 9, 3, 4)):
            size = round(w * zoom), round(h * zoom)
            expected = image.crop((x, y, x + w, y + h)).resize(size, Image.Resampling.LANCZOS)
            drawn = viewer.render((x, y, w, h), size)
            assert np.abs(np.asarray(drawn, int) - np.asarray(expected)).mean() < 1
        assert viewer.render((511, 399, 1, 1), (1, 1)).getpixel((0, 0)) == image.getpixel(
            (511, 399)
        )
        with pytest.raises(UsageError, match="outside"):
            viewer.render((500, 0, 64, 64), (64, 64))


def test_a_reader_gives_what_reading_afresh_does(rgb):
    data = tiff(rgb.astype("u2") * 9, photometric="rgb")
    with Reader(data) as reader:
        for options in ({"area": 1600}, {"region": (9, 9, 50, 50)}, {}):
            np.testing.assert_array_equal(
                reader.read(**options).pixels, read(data, **options).pixels
            )
