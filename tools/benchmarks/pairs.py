"""Pairs of files made from one picture: those that are copies, and those that only look it.

Each function takes an RGB image, a path without its suffix and a generator, and writes two files.
In a pair of copies, the first is the one to keep.
"""

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageFilter

PROPHOTO = imagecodecs.cms_profile(
    "rgb",
    whitepoint=[0.3457, 0.3585, 1],
    primaries=[0.7347, 0.2653, 1, 0.1596, 0.8404, 1, 0.0366, 0.0001, 1],
    gamma=1.8,
)


def saved(pixels, stem, ending, **options):
    if isinstance(pixels, np.ndarray):
        pixels = Image.fromarray(np.rint(pixels).clip(0, 255).astype(np.uint8))
    pixels.save(path := stem.with_name(stem.name + ending), **options)
    return path


def wide_gamut(image, stem, rng):
    wide = imagecodecs.cms_transform(np.asarray(image), imagecodecs.cms_profile("srgb"), PROPHOTO)
    original = saved(wide, stem, "-b.jpg", quality=92, icc_profile=PROPHOTO)
    return original, saved(image, stem, "-a.jpg", quality=int(rng.integers(75, 96)))


def cut_out(image, stem, rng):
    alpha, flat = Image.new("L", image.size), Image.new("RGB", image.size, "white")
    corners = rng.uniform([0, 0, 0.8, 0.8], [0.2, 0.2, 1, 1]) * (image.size * 2)
    ImageDraw.Draw(alpha).ellipse(corners.tolist(), 255)
    alpha = alpha.filter(ImageFilter.GaussianBlur(rng.uniform(0, 2)))
    flat.paste(image, mask=alpha)
    original = saved(Image.merge("RGBA", (*image.split(), alpha)), stem, "-b.png")
    return original, saved(flat, stem, "-a.jpg", quality=90)


def deep_master(image, stem, rng):
    """Some are so dark that they might as well be 12-bit data."""
    levels = np.asarray(image) * rng.choice([1, 1, 0.5, 0.2])
    levels += rng.uniform(-0.5, 0.5, levels.shape)
    master = stem.with_name(stem.name + "-b.tif")
    tifffile.imwrite(master, (257 * levels.clip(0, 255)).astype(np.uint16), photometric="rgb")
    return master, saved(levels, stem, "-a.jpg", quality=90)


def _exposures(views, stem, rng, quality):
    noisy = (view + rng.normal(0, 2, (*view.shape[:2], 1)) for view in views)
    return [saved(view, stem, f"-{n}.jpg", quality=quality) for n, view in enumerate(noisy)]


def burst(image, stem, rng):
    """Two exposures, 2 pixels apart."""
    pixels = np.asarray(image)
    return _exposures([pixels[:, 2:], pixels[:, :-2]], stem, rng, 85)


def tripod(image, stem, rng):
    """Two exposures that differ only in the sensor's noise."""
    return _exposures([np.asarray(image)] * 2, stem, rng, 92)


def spotted(image, stem, rng):
    """A spot 5 pixels across."""
    pixels, (x, y) = np.array(image), rng.integers(8, np.array(image.size) - 8)
    pixels[y : y + 5, x : x + 5] = 255 * (pixels[y : y + 5, x : x + 5].mean() < 128)
    return saved(image, stem, "-a.jpg", quality=85), saved(pixels, stem, "-b.jpg", quality=85)


def colorway(image, stem, rng):
    """Warmer by 3 levels."""
    warmer = np.asarray(image) + np.array([3, 0, -3])
    return saved(image, stem, "-a.jpg", quality=85), saved(warmer, stem, "-b.jpg", quality=85)


COPIES = wide_gamut, cut_out, deep_master
OTHERS = burst, tripod, spotted, colorway
