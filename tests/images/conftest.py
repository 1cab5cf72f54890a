import numpy as np
import pytest
from scipy.ndimage import gaussian_filter


@pytest.fixture(scope="session")
def texture():
    """Makes a seeded 8-bit RGB texture whose bands are related, as a photograph's are."""

    def make(height=96, width=120, seed=0, grain=1.0):
        noise = np.random.default_rng(seed).normal(size=(height, width, 4))
        noise = gaussian_filter(noise, (grain, grain, 0))
        noise /= noise.std()
        pixels = 32 * noise[..., :1] + 8 * noise[..., 1:] + (140, 120, 100)
        return np.clip(pixels, 0, 255).astype(np.uint8)

    return make


@pytest.fixture
def rgb(texture):
    return texture()


@pytest.fixture
def gray(rgb):
    return rgb[..., 1].copy()
