"""Shrinking, turning, and reading big images in pieces."""

import io
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image

from grainseek.images import Picture, Reading, open_plane, read, size, warp
from grainseek.images.geometry import filtering


def wave(x, y, period):
    return (128 + 100 * np.sin(2 * np.pi * (0.8 * x + 0.6 * y) / period)).astype(np.float32)


def wave_picture(side, period):
    y, x = np.indices((side, side)) - (side - 1) / 2
    return Picture(wave(x, y, period), None, True, (0, 0, side, side))


@pytest.mark.parametrize("side", [200, 900])
def test_shrinking_keeps_coarse_waves_and_drops_fine_ones(side):
    shrink = side / 64
    coarse = read(wave_picture(side, 8 * shrink), area=64 * 64)
    assert coarse.box == (0, 0, side, side)
    inside = np.s_[4:-4, 4:-4]
    np.testing.assert_allclose(coarse.pixels[inside], wave_picture(64, 8).pixels[inside], atol=3)
    assert warp(wave_picture(side, 0.9 * shrink), zoom=1 / shrink).pixels[inside].std() < 2


@pytest.mark.parametrize("window", ["LANCZOS", "BOX"])
@pytest.mark.parametrize("bands", [1, 3, 4])
def test_resampling_equals_pillows(window, bands):
    random = np.random.default_rng(bands)
    for _ in range(25):
        old = random.integers(1, 200, 2)
        pixels = random.integers(256, size=(old[1], old[0], bands), dtype=np.uint8)
        planes = [Image.fromarray(plane.astype(np.float32)) for plane in pixels.transpose(2, 0, 1)]
        if window == "BOX":
            steps = random.integers(1, 9, 2).tolist()
            planes = [plane.reduce(tuple(steps)) for plane in planes]
        else:
            new = random.integers(1, 200, 2)
            steps = old / new
            planes = [plane.resize(new.tolist(), Image.Resampling.LANCZOS) for plane in planes]
        expected = np.dstack(planes).clip(0, 255)
        for kind, error in ((np.float32, 0.3), (np.uint8, 0.8)):
            found = filtering.resampled(
                pixels.astype(kind), getattr(filtering, window), planes[0].size, steps
            )
            assert found.dtype == kind
            np.testing.assert_allclose(found, expected, atol=error)


def test_sizes_respect_area_aspect_and_the_least_side():
    random = np.random.default_rng(0)
    for width, height in [(32, 60_000), (9000, 40), *random.integers(32, 700, (40, 2))]:
        area, zoom = int(random.integers(1024, 40_000)), random.choice([0.1, 0.7, 1, 2])
        picture = read(np.zeros((height, width), np.uint8), area=area, zoom=zoom)
        assert picture.pixels.size <= area
        assert min(picture.pixels.shape) >= 32
        _, _, w, h = picture.box
        assert picture.width / picture.height == pytest.approx(w / h, rel=0.04)


def test_a_region_of_a_picture_is_in_the_originals_pixels(rgb):
    part = read(read(rgb, region=(10, 10, 80, 80)), region=(20, 30, 40, 50))
    assert part.box == (20, 30, 40, 50)
    np.testing.assert_array_equal(part.pixels, rgb[30:80, 20:60])
    with open_plane(part) as plane:
        window = plane.read(1, 2, 33, 34)
    assert window.box == (21, 32, 33, 34)
    np.testing.assert_array_equal(window.pixels, rgb[32:66, 21:54])


@pytest.mark.parametrize("region", [None, (301, 203, 900, 800)])
def test_reduced_jpeg_decoding_matches_full_decoding(region, texture):
    file = io.BytesIO()
    Image.fromarray(texture(188, 201, grain=2)).resize((1603, 1501)).save(file, "JPEG")
    reduced = read(file.getvalue(), area=100 * 100, region=region)
    full = read(np.asarray(Image.open(file)), area=100 * 100, region=region)
    assert reduced.box == full.box
    assert np.abs(reduced.pixels - full.pixels.astype(float)).mean() < 3


def test_quarter_turns_are_exact(rgb):
    for turns in range(-1, 5):
        np.testing.assert_array_equal(warp(read(rgb), 90 * turns).pixels, np.rot90(rgb, turns))
    np.testing.assert_array_equal(warp(read(rgb), 90, mirror=True).pixels, np.rot90(rgb[:, ::-1]))


@pytest.mark.parametrize("angle", [7, 30, 45, -45, 112.5, 200])
def test_turning_keeps_a_wave_of_four_pixels(angle):
    turned = warp(wave_picture(96, 4), angle)
    y, x = np.indices(turned.valid.shape) - (turned.width - 1) / 2
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    expected = wave(x * cos - y * sin, x * sin + y * cos, 4)
    assert np.abs(turned.pixels - expected)[np.hypot(x, y) < 40].max() < 4
    assert np.abs(turned.pixels - expected)[turned.valid].mean() < 2
    assert turned.valid.sum() == pytest.approx(96 * 96, rel=0.02)


def test_turning_ignores_invalid_pixels(rgb):
    valid = np.ones(rgb.shape[:2], bool)
    valid[10:50, 20:50] = False
    first, second = (
        warp(
            Picture(np.where(valid[..., None], rgb, hidden), valid, True, (0, 0, 120, 96)), 20, 0.8
        )
        for hidden in (0, 255)
    )
    np.testing.assert_array_equal(first.pixels, second.pixels)
    assert first.valid.sum() == pytest.approx(valid.sum() * 0.64, rel=0.02)


@pytest.mark.parametrize("flavor", ["ome", "svs", "subifds"])
def test_pyramid_levels_from_many_threads(flavor, texture, tmp_path):
    levels = [texture(400, 520)[::step, ::step] for step in (1, 2, 4)]
    with tifffile.TiffWriter(tmp_path / "a.tif", bigtiff=True, ome=flavor == "ome") as file:
        options = {"tile": (64, 64), "compression": "zlib"}
        if flavor == "svs":
            options |= {"description": "Aperio Image Library", "metadata": None}
            file.write(levels[0], **options)
            file.write(levels[2][:40, :40], description="Aperio thumbnail", metadata=None)
        else:
            file.write(levels[0], subifds=2, **options)
        for level in levels[1:]:
            file.write(level, subfiletype=int(flavor != "svs"), **options)
    for level, pixels in enumerate(levels):
        with open_plane(tmp_path / "a.tif", Reading(crop=(8, 16, 0, 0)), level) as plane:
            kept = pixels[16 >> level :, 8 >> level :]
            assert (plane.height, plane.width) == kept.shape[:2]
            step = 1 << level
            assert plane.to_original(1, 2, 3, 4) == (8 + step, 16 + 2 * step, 3 * step, 4 * step)
            corners = np.random.default_rng(0).integers(0, min(kept.shape[:2]) - 70, (30, 2))
            with ThreadPoolExecutor(4) as pool:
                parts = pool.map(lambda corner: plane.read(*corner, 70, 50), corners.tolist())
                for (x, y), part in zip(corners, parts, strict=True):
                    np.testing.assert_array_equal(part.pixels, kept[y : y + 50, x : x + 70])
    with open_plane(tmp_path / "a.tif", level=3) as plane:
        assert (plane.width, plane.height, plane.factor) == (65, 50, 8)


def test_a_tiff_past_the_pixel_limit_is_read_in_pieces_with_one_white(texture, tmp_path):
    tile = texture(512, 512)[..., 1].astype(np.uint16) * 11 + 3
    tiles = ({0: tile * 0, 100: tile, 101: tile // 2}.get(i) for i in range(40 * 40))
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(20480, 20480), dtype="u2", tile=(512, 512))
    tracemalloc.start()
    assert size(tmp_path / "a.tif") == (20480, 20480)
    part = read(tmp_path / "a.tif", region=(20 * 512, 1024, 512, 512))
    with open_plane(tmp_path / "a.tif") as plane:
        dim = plane.read(21 * 512, 1024, 512, 512)
        assert not plane.read(512, 0, 64, 64).valid.any()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert np.corrcoef(part.pixels.ravel(), tile.ravel())[0, 1] > 0.999
    assert dim.pixels.mean() == pytest.approx(part.pixels.mean() / 2, rel=0.01)


@pytest.mark.parametrize("options", [{}, {"rowsperstrip": 700}, {"tile": (256, 256)}])
def test_shrinking_in_bands_matches_pillow(options, texture, tmp_path):
    image = Image.fromarray(texture(100, 100)[..., 0]).resize((2300, 2100))
    tifffile.imwrite(tmp_path / "a.tif", np.asarray(image), **options)
    picture = read(tmp_path / "a.tif", area=128 * 128)
    expected = image.resize((picture.width, picture.height), Image.Resampling.LANCZOS)
    assert np.abs(picture.pixels - np.asarray(expected, float)).max() <= 4
