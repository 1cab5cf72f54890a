import numpy as np
import pytest
from scipy import optimize, special, stats

from grainseek.families import ggd, weibull


def close(ours, theirs):
    return ours == pytest.approx(theirs, rel=1e-3, abs=1e-4)


def fitted(family, x):
    return np.exp(family.fit(x[None, None])[0].astype(float))


def polish(func, start, args=(), disp=0):
    """SciPy's default optimizer stops well short of the tolerance tested here."""
    return optimize.fmin(func, start, args, xtol=1e-9, ftol=1e-12, maxfun=5000, disp=disp)


@pytest.mark.parametrize("count", [16, 250, 4099])
@pytest.mark.parametrize("k", [0.25, 0.4, 1, 3.5, 12, 40, 90])
def test_weibull_fit_is_scipys(k, count):
    x = (7 * np.random.default_rng(count).weibull(k, count)).astype(np.float32).clip(1e-6)
    shape, _, scale = stats.weibull_min.fit(x.astype(float), floc=0, optimizer=polish)
    if not weibull.SHAPES[0] <= shape <= weibull.SHAPES[1]:
        shape = np.clip(shape, *weibull.SHAPES)
        scale = np.mean(x.astype(float) ** shape) ** (1 / shape)
    assert close(fitted(weibull, x), [scale, shape])


@pytest.mark.parametrize("count", [250, 4099])
@pytest.mark.parametrize("beta", [0.15, 0.3, 0.7, 1, 2, 5, 9, 30])
def test_ggd_fit_is_scipys(beta, count):
    x = stats.gennorm.rvs(beta, scale=0.3, size=count, random_state=count).astype(np.float32)
    shape, _, scale = stats.gennorm.fit(x.astype(float), beta, floc=0, scale=0.3, optimizer=polish)
    if not ggd.SHAPES[0] <= shape <= ggd.SHAPES[1]:
        shape = np.clip(shape, *ggd.SHAPES)
        scale = (shape * np.mean(np.abs(x.astype(float)) ** shape)) ** (1 / shape)
    assert close(fitted(ggd, x), [scale, shape])


def awkward_samples():
    rng = np.random.default_rng(5)
    for _ in range(60):
        x = rng.lognormal(0, 10 ** rng.uniform(-1.5, 0.3), int(rng.integers(16, 600)))
        x[: rng.integers(4)] *= 10 ** rng.uniform(-3, 3)  # outliers, either side
        x[len(x) // 2 :] *= 10 ** rng.choice([0, 0, 1.5])  # a second mode
        yield x.astype(np.float32).clip(1e-6)


def test_weibull_fit_solves_the_likelihood_equation_on_awkward_samples():
    for x in awkward_samples():
        y = np.log(x.astype(float))

        def score(k, y=y):
            return special.softmax(k * y) @ y - y.mean() - 1 / k

        k = np.clip(optimize.brentq(score, 1e-2, 1e4), *weibull.SHAPES)
        scale = np.exp((special.logsumexp(k * y) - np.log(len(y))) / k)
        assert close(fitted(weibull, x), [scale, k])


def test_ggd_fit_is_a_peak_of_the_likelihood_on_awkward_samples():
    for x in awkward_samples():
        alpha, beta = fitted(ggd, x)

        def likelihood(b, x=x):
            a = (b * np.mean(x.astype(float) ** b)) ** (1 / b)
            return stats.gennorm.logpdf(x.astype(float), b, scale=a).mean()

        assert stats.gennorm.logpdf(x, beta, scale=alpha).mean() > likelihood(beta) - 1e-5
        for near in np.clip([beta * 0.997, beta * 1.003], *ggd.SHAPES):
            assert likelihood(beta) > likelihood(near) - 1e-7


@pytest.mark.parametrize("family", [weibull, ggd])
@pytest.mark.parametrize("x", [[0] * 20, [3] * 20, [0] * 19 + [1e9], [1e-30, 1e30] * 9])
def test_degenerate_samples_get_finite_parameters_in_range(family, x):
    scale, shape = fitted(family, np.array(x, np.float32))
    assert 0 < scale < np.inf
    assert family.SHAPES[0] * 0.9999 <= shape <= family.SHAPES[1] * 1.0001
