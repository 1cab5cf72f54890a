import numpy as np
import pytest
from scipy import integrate, linalg, stats
from scipy.spatial.distance import cdist

from grainseek.families import normal
from grainseek.families.block import Metric
from grainseek.methods.base import addresses_of


def distances(block, rows):
    rows = np.array(rows, np.float32)
    return Metric([block]).distances(rows, addresses_of(rows))


def integrated_kld(mean1, mean2):
    p, q = stats.norm(mean1), stats.norm(mean2)
    both_ways = integrate.quad(
        lambda x: (p.pdf(x) - q.pdf(x)) * (p.logpdf(x) - q.logpdf(x)), -15, 15
    )
    return both_ways[0] / 2


@pytest.mark.parametrize(("d", "count"), [(1, 4), (3, 257), (5, 100), (21, 4099)])
def test_moments_equal_numpys_far_from_zero(d, count):
    samples = np.random.default_rng(d).normal(200, 0.5, (2, d, count + 3)).astype(np.float32)
    for used, mean, covariance in zip(
        samples[..., :count].astype(float), *normal.moments(samples, count), strict=True
    ):
        np.testing.assert_allclose(mean, used.mean(axis=1), atol=1e-5)
        np.testing.assert_allclose(covariance, np.cov(used, bias=True), atol=1e-6)


def test_log_covariance_equals_scipys_even_when_singular():
    covariance = np.cov(np.random.default_rng(0).normal(size=(6, 4)))
    expected = linalg.logm(covariance + 0.01 * np.eye(6))[np.triu_indices(6)]
    np.testing.assert_allclose(
        normal.log_covariance(covariance[None], 0.01)[0], expected, atol=3e-4
    )


def test_whitened_distance_is_the_integrated_kld_and_embeds_exactly():
    rows, block = np.random.default_rng(0).normal(size=(9, 19)).astype("f"), normal.whitened(19)
    found = distances(block, rows)
    assert found[0, 1] == pytest.approx(sum(map(integrated_kld, *rows[:2], strict=False)), rel=1e-5)
    points = Metric([block]).embed(rows, rows[0])
    np.testing.assert_allclose(cdist(points, points, "sqeuclidean"), found, rtol=1e-5)


def test_an_unknown_mean_adds_nothing():
    found = distances(normal.if_known(3.0), [(0.2, 1), (0.9, 1), (0.5, 0)])
    assert found[0, 1] == found[1, 0] == pytest.approx(3 * integrated_kld(0.2, 0.9), rel=1e-5)
    assert not found[2].any()
    assert not found[:, 2].any()


def test_blocks_add_up_over_many_rows_and_the_least_is_over_queries():
    rows = np.random.default_rng(0).random((700, 26), np.float32)
    rows[:, 20] = 1
    metric = Metric([normal.whitened(19), normal.if_known(3.0), normal.whitened(2)])
    scaled = np.delete(rows[:, :23] * np.r_[[1] * 19, 3**0.5, 1, 1, 1], 20, axis=1)
    expected = cdist(scaled[:3], scaled, "sqeuclidean") / 2
    np.testing.assert_allclose(metric.distances(rows[:3], addresses_of(rows)), expected, 1e-5)
    least = metric.distances(rows[:3], addresses_of(rows), least=True)
    np.testing.assert_allclose(least, expected.min(axis=0, keepdims=True), 1e-5)
    points = metric.embed(rows, rows[0])
    np.testing.assert_allclose(cdist(points[:3], points, "sqeuclidean"), expected, 1e-5)
