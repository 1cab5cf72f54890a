"""The DT-CWT has no usable reference implementation, so it is held to its defining properties."""

import numpy as np
import pytest
import pywt
from scipy.ndimage import convolve1d

from grainseek.transforms.dtcwt import Q_SHIFT, dtcwt, filter_bank, trees


def undo(both, first):
    """Invert one level down the columns: by the dual Antonini pair, or by Q-shift's transpose."""
    if first:
        low, high = np.split(both, 2)
        dual = pywt.Wavelet("bior4.4")
        g0, g1 = np.array(dual.rec_lo[:9]), -np.array(dual.rec_hi[1:])
        return (convolve1d(low, g0, axis=0) + convolve1d(high, g1, axis=0)) / np.sqrt(2)
    lines, taps = filter_bank(len(both), False)
    out = np.zeros(both.shape)
    np.add.at(out, lines, taps[..., None] * both[:, None])
    return out


def complex_subbands(cells):
    """Kingsbury's sums and differences of the four trees."""
    a, b, c, d = (cells[..., i::2, j::2] for i in (0, 1) for j in (0, 1))
    return np.concatenate([a - d + 1j * (b + c), a + d + 1j * (b - c)], axis=1) / np.sqrt(2)


def test_q_shift_taps_are_orthonormal_and_a_quarter_sample_off_center():
    assert np.correlate(Q_SHIFT, Q_SHIFT, "full")[9::2] == pytest.approx([1, 0, 0, 0, 0], abs=1e-9)
    passband = np.linspace(0, np.pi / 2, 50)
    phase = np.unwrap(np.angle(np.exp(1j * np.outer(passband, np.arange(10))) @ Q_SHIFT))
    assert np.polyfit(passband, phase, 1)[0] == pytest.approx(4.25, abs=0.1)


def test_reconstructs_the_image():
    image = np.random.default_rng(0).uniform(0, 255, (1, 40, 64)).astype(np.float32)
    (low,), levels = trees(image)
    for level in (2, 1, 0):
        down, diagonal, across = levels[level][0]
        both = np.block([[low, across], [down, diagonal]])
        low = undo(undo(both, level == 0).T, level == 0).T
    np.testing.assert_allclose(low, image[0], atol=1e-3)


def test_maps_are_the_real_parts():
    image = np.random.default_rng(1).normal(size=(2, 32, 48)).astype(np.float32)
    for maps, cells in zip(dtcwt(image), trees(image)[1], strict=False):
        np.testing.assert_allclose(maps.values, complex_subbands(cells).real, atol=1e-5)


@pytest.mark.parametrize("level", [1, 2])
def test_an_edge_has_nearly_the_same_energy_wherever_it_lies(level):
    edges = np.array([np.tile(np.arange(96) >= 44 + shift, (96, 1)) for shift in range(8)], "f4")
    dual = (np.abs(complex_subbands(trees(edges)[1][level])) ** 2).sum(axis=(1, 2, 3))
    plain = np.array(pywt.wavedec2(edges, "db2", level=level + 1)[1]) ** 2
    assert np.ptp(dual) / dual.mean() < 0.25
    assert np.ptp(plain.sum(axis=(0, 2, 3))) / plain.sum(axis=(0, 2, 3)).mean() > 0.75


@pytest.mark.parametrize("level", [1, 2])
def test_each_of_six_orientations_has_its_own_subband(level):
    y, x = np.mgrid[:128, :128]
    winners = []
    for degrees in (15, 45, 75, 105, 135, 165):
        u, v = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        frequency = 0.72 * np.pi / 2**level / max(abs(u), abs(v))
        grating = np.cos(frequency * (u * x + v * y)).astype(np.float32)
        energy = (dtcwt(grating[None])[level].values[0, :, 2:-2, 2:-2] ** 2).sum(axis=(1, 2))
        assert energy.max() > 0.8 * energy.sum()
        winners.append(energy.argmax())
    assert sorted(winners) == list(range(6))
