import numpy as np
import pytest
from scipy import integrate
from scipy.special import gammaln

from grainseek.families import ggd, weibull
from grainseek.families.block import CAP, Metric
from grainseek.methods.base import addresses_of


def weibull_kld(a1, k1, a2, k2):
    """Equation 28, with a = ln scale."""
    tail = np.exp(np.minimum(k2 * (a1 - a2) + gammaln(k2 / k1 + 1), CAP))
    return np.log(k1 / k2) + k2 * a2 - k1 * a1 + (k1 - k2) * (a1 - np.euler_gamma / k1) + tail - 1


def ggd_kld(a1, b1, a2, b2):
    """Equation 27, with a = ln alpha."""
    power = b2 * (a1 - a2) + gammaln((b2 + 1) / b1) - gammaln(1 / b1 + 1)
    head = np.log(b1 / b2) + a2 - a1 + gammaln(1 / b2) - gammaln(1 / b1)
    return head + (np.exp(np.minimum(power, CAP)) - 1) / b1


def weibull_log_density(y, a, k):
    """Of y = ln x."""
    return np.log(k) + k * (y - a) - np.exp(k * (y - a))


def ggd_log_density(y, a, b):
    """Of y = ln |x|."""
    return np.log(b) - gammaln(1 / b) + (y - a) - np.exp(b * (y - a))


FAMILIES = pytest.mark.parametrize(
    ("block", "shapes", "kld", "density"),
    [
        (weibull.weibulls, weibull.SHAPES, weibull_kld, weibull_log_density),
        (ggd.ggds, ggd.SHAPES, ggd_kld, ggd_log_density),
    ],
    ids=["weibull", "ggd"],
)


def distances(block, a, b, weights=None):
    weights = np.ones(a.shape[1] // 2, np.float32) if weights is None else weights
    return Metric([block(weights)]).distances(a, addresses_of(b))


def parameters(shapes, n, bands=1, spread=1.0):
    rng = np.random.default_rng(n)
    log_shapes = rng.uniform(*np.log(shapes), (n, bands))
    log_shapes[:2] = np.log(shapes)[:, None]
    scales = rng.normal(0, spread, (n, bands)) * 10 ** rng.uniform(-2, 0, (n, 1))
    return np.hstack([scales, log_shapes]).astype(np.float32)


def oracle(kld, p):
    a, log_shape = np.split(p.astype(float), 2, axis=1)
    one_way = kld(a[:, None], np.exp(log_shape)[:, None], a, np.exp(log_shape))
    return (one_way + one_way.transpose(1, 0, 2)) / 2


@FAMILIES
def test_matches_float64_over_every_shape(block, shapes, kld, density):
    p = parameters(shapes, 700, spread=10)
    ours = distances(block, p, p)
    assert np.isfinite(ours).all() and (ours >= 0).all()
    assert not ours.diagonal().any()
    theirs = oracle(kld, p)[..., 0]
    assert (np.abs(ours - theirs) <= np.maximum(1e-3 * theirs, 1e-4)).all()


@FAMILIES
@pytest.mark.parametrize("bands", [3, 16, 37, 368])
def test_is_the_weighted_sum_over_bands_even_of_near_pairs(block, shapes, kld, density, bands):
    rng = np.random.default_rng(bands)
    p = parameters((shapes[0] * 1.5, shapes[1] / 1.5), 3, bands)[2]
    p = (p + rng.normal(size=(21, 2 * bands)) * np.geomspace(1e-6, 0.05, 21)[:, None]).astype("f")
    weights = rng.uniform(0, 2, bands).astype(np.float32)
    expected = oracle(kld, p) @ weights
    assert distances(block, p, p, weights) == pytest.approx(expected, rel=1e-3, abs=1e-4)


@FAMILIES
def test_matches_numerical_integration(block, shapes, kld, density):
    p = parameters(shapes, 24)
    ours, checked = distances(block, p, p), 0
    y = np.concatenate([np.linspace(-150, -8, 4001)[:-1], np.linspace(-8, 60, 40_000)])
    with np.errstate(over="ignore"):
        logs = [density(y, a, np.exp(s)).clip(-1e300) for a, s in p.astype(float)]
    for i, j in zip(*np.triu_indices(len(p), 1), strict=True):
        if ours[i, j] < np.exp(CAP) / 100:
            integrand = (np.exp(logs[i]) - np.exp(logs[j])) * (logs[i] - logs[j]) / 2
            assert ours[i, j] == pytest.approx(integrate.trapezoid(integrand, y), 1e-3, 1e-4)
            checked += 1
    assert checked > 200


@FAMILIES
def test_embedding_follows_the_divergence_nearby(block, shapes, kld, density):
    rng = np.random.default_rng(0)
    for reference in parameters((shapes[0] * 1.2, shapes[1] / 1.2), 12):
        p = (reference + rng.normal(size=(8, 2)) * 0.001).astype(np.float32)
        points = Metric([block(np.ones(1, np.float32))]).embed(p, reference).astype(float)
        squared = ((points[:, None] - points) ** 2).sum(axis=2)
        assert squared == pytest.approx(oracle(kld, p)[..., 0], rel=0.3, abs=1e-7)
