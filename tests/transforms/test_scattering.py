from pathlib import Path

import numpy as np
import pytest
from kymatio.scattering2d.frontend.numpy_frontend import ScatteringNumPy2D
from PIL import Image
from scipy import ndimage

from grainseek.transforms.morlet import POOL_RADII, WAVELET_RADII, pool_taps
from grainseek.transforms.scattering import Scattering, scatter

PHOTOS = sorted((Path(__file__).parents[2] / "examples" / "textures").glob("*/*-1.png"))


@pytest.mark.parametrize("shape", [(128, 128), (160, 136)])
def test_every_subband_is_within_one_percent_of_kymatios(shape):
    ours, theirs = Scattering(scales=3), ScatteringNumPy2D(3, shape, L=4, out_type="list")
    images = [np.asarray(Image.open(photo), np.float32)[: shape[0], : shape[1]] for photo in PHOTOS]
    for image in [*images, np.random.default_rng(0).normal(size=shape).astype(np.float32)]:
        x = (image - image.mean()) / image.std()
        maps, reference = ours(x[None]).values[0], theirs(x)
        assert len(reference) == len(maps) == 61
        for band in reference:
            # Kymatio counts its angles from the other diagonal.
            path = tuple((j, (t + 1) % 4) for j, t in zip(band["j"], band["theta"], strict=True))
            a, b = maps[ours.paths.index(path)][4:-4, 4:-4], band["coef"][4:-4, 4:-4]
            assert np.linalg.norm(a - b) < 0.01 * np.linalg.norm(b), path


def slow_band(image, path):
    """One path by plain two-dimensional convolution, borders included."""
    x = np.pad(
        image.astype(float), [(0, -image.shape[0] % 16), (0, -image.shape[1] % 64)], "symmetric"
    )
    level = 0
    for j, orientation in path:
        step, radius, angle = 2 ** (j - level), WAVELET_RADII[j - level], orientation * np.pi / 4
        v, u = np.mgrid[-radius : radius + 1, -radius : radius + 1] / step
        envelope = np.exp(-(u * u + v * v) / (2 * 0.8**2))
        envelope /= envelope.sum()
        wave = np.exp(0.75j * np.pi * (u * np.cos(angle) + v * np.sin(angle)))
        psi = envelope * (wave - (envelope * wave).sum())
        padded = np.pad(x, radius, "symmetric")
        x = np.abs(ndimage.convolve(padded, psi))[radius:-radius:step, radius:-radius:step]
        level = j
    half = pool_taps()[3 - level, : POOL_RADII[3 - level] + 1]
    for axis in (0, 1):
        x = ndimage.convolve1d(x, np.r_[half[:0:-1], half], axis, mode="reflect")
    return x[:: 8 >> level, :: 8 >> level]


@pytest.mark.parametrize("shape", [(32, 32), (33, 65), (71, 200), (150, 47)])
def test_depth_three_matches_plain_convolution_at_any_shape(shape):
    scattering = Scattering(depth=3)
    images = np.random.default_rng(1).uniform(0, 255, (2, *shape)).astype(np.float32)
    maps = scattering(images).values
    assert maps.shape == (2, 369, -(-shape[0] // 8), -(-shape[1] // 8))
    for band in range(0, 369, 16):
        expected = slow_band(images[1], scattering.paths[band])[: maps.shape[2], : maps.shape[3]]
        assert maps[1, band] == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_an_image_does_not_depend_on_its_batch():
    images = np.random.default_rng(2).normal(size=(3, 50, 90)).astype(np.float32)
    assert np.array_equal(Scattering()(images).values[2], Scattering()(images[2:]).values[0])


def test_scatterings_that_share_a_walk_equal_each_alone():
    images = np.random.default_rng(3).normal(size=(2, 45, 70)).astype(np.float32)
    both = Scattering(), Scattering(depth=1, scales=3, pooling=2)
    for one, maps in zip(both, scatter(images, *both), strict=True):
        assert np.array_equal(maps.values, one(images).values)
