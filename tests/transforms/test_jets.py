import numpy as np
import pytest
from scipy.ndimage import correlate

from grainseek.transforms.jets import jets, opponents

BINOMIAL = np.outer(*2 * [np.array([1, 4, 6, 4, 1]) / 16])
SLOPE = np.outer([3, 10, 3], [-1, 0, 1]) / 16
STENCILS = [
    SLOPE,
    SLOPE.T,
    np.array([[1, 4, 1], [4, -20, 4], [1, 4, 1]]) / 8,
    np.array([[0, -1, 0], [1, 0, 1], [0, -1, 0]]) * 0.75,
    np.array([[1, 0, -1], [0, 0, 0], [-1, 0, 1]]) * 0.45,
]


def filtered(plane, taps, gap=1):
    spread = np.zeros([(len(taps) - 1) * gap + 1] * 2)
    spread[::gap, ::gap] = taps
    return correlate(plane.astype(float), spread, mode="reflect")


@pytest.mark.parametrize("shape", [(32, 32), (33, 71), (90, 45)])
def test_jets_equal_scipys_filters(shape):
    planes = np.random.default_rng(0).uniform(0, 255, (2, *shape)).astype(np.float32)
    for plane, maps in zip(planes, jets(planes).values, strict=True):
        expected = [filtered(plane, taps)[::2, ::2] for taps in STENCILS]
        smooth = half = filtered(plane, BINOMIAL)[::2, ::2]
        for gap in (1, 2, 4):
            expected += [filtered(smooth, taps, gap) for taps in STENCILS]
            smooth = filtered(smooth, BINOMIAL, gap)
        np.testing.assert_allclose(maps, [*expected, half], atol=1e-3)


def test_opponents_equal_scipys_filters():
    pixels = np.random.default_rng(1).integers(256, size=(1, 35, 50, 3), dtype=np.uint8)
    lumas = (pixels @ [0.299, 0.587, 0.114]).astype(np.float32)
    planes = [lumas[0], pixels[0, ..., 2] - lumas[0], pixels[0, ..., 0] - lumas[0]]
    smooth = [filtered(plane, BINOMIAL)[::2, ::2] for plane in planes]
    detail = [plane - filtered(plane, BINOMIAL) for plane in smooth]
    np.testing.assert_allclose(opponents(pixels, lumas).values[0], smooth + detail, atol=1e-3)
