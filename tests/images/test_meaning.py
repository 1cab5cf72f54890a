"""What samples mean: color profiles, transparency, masks and deep data."""

from functools import partial

import imagecodecs
import numpy as np
import pytest
import rasterio
from PIL import Image, ImageDraw

from grainseek.images import appearance, digest, facts, open_plane, read
from grainseek.images.decoding import colors
from image_files import by_gdal, exr, heic, psd, saved, tiff

# From linear sRGB, as published in CSS Color 4, and each space's primaries, white and gamma.
SPACES = {
    "Display P3": (
        [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
        (0.680, 0.320, 0.265, 0.690, 0.150, 0.060), (0.3127, 0.3290), 2.2,
    ),
    "Adobe RGB": (
        [[0.7151, 0.2849, 0], [0, 1, 0], [0, 0.0412, 0.9588]],
        (0.640, 0.330, 0.210, 0.710, 0.150, 0.060), (0.3127, 0.3290), 2.2,
    ),
    "ProPhoto": (
        [[0.5293, 0.3301, 0.1406], [0.0984, 0.8735, 0.0282], [0.0169, 0.1177, 0.8655]],
        (0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001), (0.3457, 0.3585), 1.8,
    ),
}  # fmt: skip


def difference(pixels, expected):
    return np.abs(pixels - expected.astype(float)).mean()


@pytest.mark.parametrize("space", SPACES)
def test_wide_gamuts_become_srgb(space, rgb):
    matrix, primaries, white, gamma = SPACES[space]
    rgb = (rgb * (1, 0.7, 0.5)).astype("u1")
    light = np.where(rgb < 11, rgb / 255 / 12.92, ((rgb / 255 + 0.055) / 1.055) ** 2.4)
    exact = (light @ np.transpose(matrix)) ** (1 / gamma)
    wide, deep = np.rint(exact * 255).astype("u1"), np.rint(exact * 65535).astype("u2")
    profile = imagecodecs.cms_profile("rgb", whitepoint=white, primaries=primaries, gamma=gamma)
    resource = b"8BIM\x04\x0f\0\0" + len(profile).to_bytes(4) + profile
    assert difference(wide, rgb) > 3
    for data in (
        *(
            saved(wide, kind, icc_profile=profile, lossless=True)
            for kind in ("PNG", "WEBP", "TIFF")
        ),
        saved(wide, "JPEG", icc_profile=profile, quality=100, subsampling=0),
        tiff(deep, photometric="rgb", iccprofile=profile),
        psd(deep, resources=resource),
        heic(wide, icc_profile=profile),
    ):
        picture = read(data)
        assert difference(picture.pixels, rgb) < 1.5
        assert picture.white_known
        assert difference(read(data, zoom=0.5).pixels, read(rgb, zoom=0.5).pixels) < 1.5
        assert difference(appearance(data).pixels, rgb) < 1.5
        with open_plane(data) as plane:
            assert difference(plane.read(8, 8, 40, 40).pixels, rgb[8:48, 8:48]) < 1.5
        assert facts(data).gamut > 1.3


@pytest.mark.parametrize("tables", [False, True])
def test_every_color_is_converted_as_little_cms_does(tables, monkeypatch):
    profile = imagecodecs.cms_profile("adobergb")
    assert colors._lights(profile) is not None
    if not tables:  # as for a scanner's profile, whose bands do not add up
        monkeypatch.setattr(colors, "_lights", lambda _: None)
    pixels = np.random.default_rng(0).integers(0, 256, (99, 99, 3), "u1")
    srgb = imagecodecs.cms_profile("srgb")
    exact = imagecodecs.cms_transform(pixels / 255, profile, srgb, planar=False).clip(0, 1) * 255
    for form in (pixels, pixels.astype("f4")):
        assert np.abs(colors.to_srgb(form, profile) - exact).max() < 1


def test_srgb_and_useless_profiles_change_nothing(rgb):
    for profile in (imagecodecs.cms_profile("srgb"), b"junk" * 4 + b"RGB " * 99):
        data = saved(rgb, "PNG", icc_profile=profile)
        np.testing.assert_array_equal(read(data).pixels, rgb)
        assert facts(data).gamut == 1


@pytest.mark.parametrize("faint", [1, 3, 20])
def test_nearly_transparent_pixels_are_left_out(faint, rgb, texture):
    hidden = np.arange(120) < 70
    mixed = np.where(hidden[:, None], texture(seed=1, grain=3), rgb)
    alpha = np.where(hidden, faint, np.full(rgb.shape[:2], 255, "u1"))
    expected = read(np.dstack([rgb, alpha * ~hidden]))
    layers = np.dstack([mixed, alpha])
    for source in (saved(layers, "PNG"), saved(layers, "TIFF"), layers / 255):
        np.testing.assert_array_equal(read(source).pixels, expected.pixels)
        np.testing.assert_array_equal(read(source).valid, expected.valid)


@pytest.mark.parametrize(("ink", "ground"), [((0, 0, 0), 255), ((255,) * 3, 0), ((200, 0, 0), 255)])
def test_a_drawing_in_the_alpha_is_laid_on_a_ground(ink, ground):
    alpha = Image.new("L", (256, 256))
    for x in range(0, 256, 24):
        ImageDraw.Draw(alpha).line((x, 0, 255 - x, 255), 255, 5)
    image = Image.new("RGB", (128, 128), ink)
    image.putalpha(alpha.reduce(2))
    expected = Image.alpha_composite(Image.new("RGBA", image.size, (ground,) * 3), image)
    picture = read(saved(image, "PNG"))
    assert picture.valid is None
    assert difference(np.atleast_3d(picture.pixels), np.asarray(expected)[..., :3]) < 0.1


def test_a_texture_seen_through_lace_stays_a_texture(rgb, texture):
    alpha = (texture(seed=5, grain=2)[..., 1] > 120) * np.uint8(255)
    np.testing.assert_array_equal(read(np.dstack([rgb, alpha])).valid, alpha > 0)


def test_masks_as_gdal_reads_them(rgb, gray, tmp_path):
    valid = np.hypot(*np.indices(gray.shape)) > 50
    heights = gray.astype("f4") * 3.3 + 100
    holed, lowest = np.where(valid, heights, np.nan), np.finfo("f4").min
    bands = np.where(valid[..., None], rgb.astype("f4") * 3.3, np.nan)
    for pixels, options in (
        (rgb, {"mask": valid, "compress": "jpeg", "tiled": True}),
        (heights, {"mask": valid, "overviews": [2]}),
        (holed, {"compress": "lerc", "nodata": np.nan}),
        (holed, {"compress": "lerc_zstd", "nodata": np.nan, "tiled": True}),
        (bands, {"compress": "lerc_deflate", "nodata": np.nan}),
        (np.dstack([rgb, valid * np.uint8(255)]), {"compress": "lerc", "alpha": "yes"}),
        (np.where(valid, heights, lowest), {"nodata": -3.402823e38}),
        (np.where(valid, heights, np.float32(-9999.9)), {"nodata": -9999.9}),
    ):
        path = by_gdal(tmp_path / "a.tif", pixels, **options)
        with rasterio.open(path) as file:
            np.testing.assert_array_equal(file.read_masks(1) > 0, valid)
            values = file.read(1)
        picture = read(path)
        np.testing.assert_array_equal(picture.valid, valid)
        assert np.corrcoef(np.atleast_3d(picture.pixels)[valid, 0], values[valid])[0, 1] > 0.999
        with open_plane(path, level=1) as plane:
            assert plane.read(0, 0, 60, 48).valid.mean() == pytest.approx(valid.mean(), abs=0.02)


def test_lerc_with_a_mask_for_each_band(rgb, tmp_path):
    values = rgb.astype("f4")
    values[:20, :, 0] = values[:, :20, 2] = np.nan
    picture = read(by_gdal(tmp_path / "a.tif", values, compress="lerc", nodata=np.nan))
    np.testing.assert_array_equal(picture.valid, ~np.isnan(values).any(axis=2))
    np.testing.assert_array_equal(picture.pixels[20:, 20:], rgb[20:, 20:])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-1.#INF", -np.inf),
        ("1.#QNAN", np.nan),
        ("-3.40282e+038", np.finfo("f4").min),
        ("-1.7976931348623157e+308", -np.inf),
        ("-9999,5", -9999.5),
        ("", np.finfo("f4").min),
    ],
)
def test_spellings_of_no_data(text, value, gray):
    valid = np.arange(120) > np.arange(96)[:, None]
    values = np.where(valid, gray, np.float32(value)).astype("f4")
    picture = read(tiff(values, extratags=[(42113, "s", 0, text)]))
    np.testing.assert_array_equal(picture.valid, valid)
    np.testing.assert_array_equal(picture.pixels, gray * valid)


@pytest.mark.parametrize("hot_object", [False, True])
def test_thermal_data_keeps_its_contrast(hot_object, gray):
    counts = gray.astype("u2") * 2 + 29_300
    if hot_object:
        counts[:20, :20] = 32_000
    for values in (counts, counts / 100, np.dstack([counts] * 3)):
        pixels = read(values).pixels[24:]
        assert pixels.std() > 5
        assert np.corrcoef(pixels.ravel(), gray[24:].ravel())[0, 1] > 0.999


def test_narrow_data_in_three_bands_keeps_its_contrast(rgb):
    pixels = read(rgb.astype("u2") * 2 + 29_300).pixels
    assert pixels.std(axis=(0, 1)).min() > 5
    assert np.corrcoef(pixels.ravel(), rgb.ravel())[0, 1] > 0.999


@pytest.mark.parametrize("diagonal", [False, True])
def test_bright_lines_are_no_hot_pixels(diagonal, gray):
    y, x = np.indices(gray.shape)
    lines = (y + x * diagonal) % 16 == 8
    counts = gray.astype("u2") * 4 + lines * np.uint16(3000)
    pixels = read(counts).pixels
    np.testing.assert_array_equal(pixels, read(counts.T).pixels.T)
    assert pixels[lines].min() > 2 * pixels[~lines].max()


def test_appearance_has_the_true_alpha_at_any_size(rgb, texture):
    image = Image.fromarray(np.dstack([rgb, texture(seed=2, grain=4)[..., 0]]))
    for size in (None, (50, 31), (1, 1), (200, 100)):
        seen = appearance(saved(image, "PNG"), size)
        expected = image.resize(size or image.size, Image.Resampling.LANCZOS)
        assert difference(np.dstack([seen.pixels, seen.alpha]), np.asarray(expected)) < 1
        white = Image.alpha_composite(Image.new("RGBA", expected.size, "white"), expected)
        assert difference(seen.on(255), np.asarray(white)[..., :3]) < 1
    part = appearance(rgb[..., 0], region=(3, 4, 5, 6))
    assert part.alpha is None
    np.testing.assert_array_equal(part.pixels, rgb[4:10, 3:8, [0, 0, 0]])


def test_a_deep_master_appears_as_its_export(rgb):
    seen = appearance(imagecodecs.png_encode(rgb.astype("u2") * 128 + 50))
    assert seen.white_known
    assert difference(seen.pixels, rgb / 2) < 0.6


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP"])
def test_later_pages(kind, gray):
    data = saved(gray, kind, save_all=True, append_images=[Image.fromarray(~gray)], lossless=True)
    assert facts(data).pages == 2
    np.testing.assert_array_equal(appearance(data, page=1).pixels[..., 0], ~gray)


def test_facts(rgb, gray):
    for data, expected in (
        (saved(rgb, "PNG"), ("PNG", 8, 3, False, 0)),
        (saved(np.dstack([gray, gray]), "PNG"), ("PNG", 8, 2, True, 0)),
        (saved(Image.fromarray(rgb).quantize(), "PNG"), ("PNG", 8, 3, False, None)),
        (saved(gray, "JPEG", qtables=[[7] * 64]), ("JPEG", 8, 1, False, pytest.approx(7))),
        (saved(rgb, "WEBP"), ("WEBP", 8, 3, False, None)),
        (saved(rgb, "WEBP", lossless=True), ("WEBP", 8, 3, False, 0)),
        (
            tiff(np.dstack([rgb, rgb]).astype("u2"), planarconfig="contig"),
            ("TIFF", 16, 6, False, 0),
        ),
    ):
        found = facts(data)
        assert (found.format, found.bits, found.bands, found.alpha, found.step) == expected
        assert (found.size, found.pages) == ((120, 96), 1)


def test_a_digest_covers_every_bit_of_every_band(rgb):
    deep = rgb.astype("u2") * 200
    assert digest(imagecodecs.png_encode(deep)) == digest(tiff(deep, byteorder=">", tile=(32, 32)))
    for count, encode in (
        (6, partial(tiff, photometric="minisblack", planarconfig="contig")),
        (4, partial(tiff, photometric="separated")),
        (5, partial(imagecodecs.jpeg2k_encode, planar=False)),
        (5, partial(psd, mode=4)),
        (4, lambda bands: exr(dict(zip("RGBZ", bands.T.astype("f4"), strict=True)))),
    ):
        bands = np.dstack([deep, deep])[:32, :32, :count].copy()
        before = digest(encode(bands))
        bands[-1, -1, -1] += 1
        assert digest(encode(bands)) != before
