"""Each library-backed method against its library, followed by SciPy's fits."""

import numpy as np
import pytest
import pywt
from curvelets.numpy import UDCT
from kymatio.scattering2d.frontend.numpy_frontend import ScatteringNumPy2D
from scipy import ndimage, stats
from scipy.spatial.distance import cdist

from grainseek.images import read
from grainseek.methods import method
from grainseek.transforms import kymatio
from grainseek.transforms.curvelet import curvelet


def grain(height, width, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(height, width)), 1)
    return (128 + 25 * noise * np.abs(noise) / noise.var()).clip(0, 255).astype(np.uint8)


def signature(name, image):
    return method(name).describe([read(image)])[0]


def log_ggd(samples):
    beta, _, alpha = stats.gennorm.fit(samples.ravel(), floc=0)
    return np.log([alpha, beta])


def wedges(image):
    plan = UDCT(image.shape, num_scales=4, wedges_per_direction=6, high_frequency_mode="wavelet")
    *middle, finest = (w for scale in plan.forward(image * 1.0)[1:] for c in scale for w in c)
    return [*(np.stack([w.real, w.imag]) for w in middle), finest.real]


def test_wavelet_is_pywavelets_on_the_normalized_image():
    image = grain(96, 120)
    low, *levels = pywt.wavedec2((image - image.mean()) / image.std(), "db2", "periodization", 3)
    bands = [*(band for level in levels[::-1] for band in level), low / 8]
    expected = np.array([log_ggd(band) for band in bands]).T
    np.testing.assert_allclose(signature("wavelet", image), expected.ravel(), atol=3e-3)


def test_curvelet_methods_describe_every_scale_but_the_coarsest():
    image = grain(128, 128)
    bands = wedges(image)
    expected = np.array([log_ggd(band) for band in bands]).T
    np.testing.assert_allclose(signature("curvelet", image), expected.ravel(), atol=3e-3)
    energies = [np.sqrt(np.mean(band**2)) for band in bands]
    np.testing.assert_allclose(signature("curvelet-energy", image), energies, rtol=1e-4)
    moments = [moment(np.abs(band)) for moment in (np.mean, np.std) for band in bands]
    np.testing.assert_allclose(signature("curvelet-moments", image), moments, rtol=1e-4)


@pytest.mark.parametrize("shape", [(100, 100), (127, 131)])
def test_curvelets_keep_their_scale_at_sizes_that_the_package_gets_wrong(shape):
    noise = np.random.default_rng(0).normal(size=(8, 160, 160)).astype(np.float32)
    for whole, cut in zip(curvelet(noise), curvelet(noise[:, : shape[0], : shape[1]]), strict=True):
        assert cut.values.shape[2:] == tuple(-(-n // s) for n, s in zip(shape, cut.step))  # noqa: B905
        assert cut.values.std() == pytest.approx(whole.values.std(), rel=0.05)


@pytest.mark.parametrize("name", ["curvelet-energy", "curvelet-moments"])
def test_euclidean_distance(name):
    a, b = np.random.default_rng(0).uniform(0, 30, (2, 9, method(name).width))
    np.testing.assert_allclose(method(name).distances(a, b), cdist(a, b), rtol=1e-5)


def test_kymatio_frames_and_paths_are_kymatios_own():
    image = grain(128, 200).astype(np.float32)
    ours = kymatio.scattering(image[None]).values[0]
    theirs = ScatteringNumPy2D(J=3, shape=(128, 128), L=8, out_type="list")(image[:, :128])
    assert tuple(tuple(zip(s["j"], s["theta"], strict=True)) for s in theirs) == kymatio.PATHS
    assert ours.shape == (217, 16, 25)
    np.testing.assert_allclose(ours[..., :16], [s["coef"] for s in theirs], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["wavelet", "dtcwt"])
def test_brightness_and_contrast_do_not_count(name):
    image = grain(64, 72) // 2
    np.testing.assert_allclose(signature(name, image * 2 + 1), signature(name, image), atol=5e-3)
