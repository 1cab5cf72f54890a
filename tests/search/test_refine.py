import numpy as np
import pytest
from scipy.spatial.distance import cdist

from grainseek.query.refine import refine, shortlist_length


def refined(query, points):
    return refine(cdist([query], points)[0].astype(np.float32), cdist(points, points))


def test_follows_a_chain_past_nearer_strangers():
    rng = np.random.default_rng(0)
    chain = np.column_stack([np.arange(15) + rng.uniform(0, 0.2, 15), np.zeros(15)])
    points = np.vstack([rng.normal((0, 7), 0.5, (40, 2)), chain])
    assert (cdist([(0, 0)], points)[0].argsort()[:15] >= 40).sum() < 9
    assert (refined((0, 0), points)[:15] >= 40).all()


@pytest.mark.parametrize("n", [0, 1, 2, 3, 21, 150])
def test_returns_every_member_once_with_the_nearest_first(n):
    points = np.random.default_rng(n).normal(size=(n, 4))
    order = refined(np.zeros(4), points)
    assert sorted(order) == list(range(n))
    assert order[:1].tolist() == np.linalg.norm(points, axis=1).argsort()[:1].tolist()


def test_every_exact_copy_stays_ahead():
    points = np.random.default_rng(0).normal(size=(100, 4))
    points[10:45] = points[10]
    assert refined(points[10], points)[:35].tolist() == list(range(10, 45))


def test_the_order_does_not_depend_on_how_members_are_listed():
    rng = np.random.default_rng(0)
    points, shuffle = rng.normal(size=(80, 5)), rng.permutation(80)
    query = np.ones(5)
    np.testing.assert_array_equal(shuffle[refined(query, points[shuffle])], refined(query, points))


def test_the_shortlist_holds_more_than_is_asked_for():
    assert all(k < shortlist_length(k) <= k + 400 for k in (1, 10, 100, 10_000))
