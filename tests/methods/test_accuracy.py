"""Floors that the package's weights reach, and that worse ones do not."""

import numpy as np
import pytest

from grainseek import Index, method, methods
from samples import SAMPLE, TEXTURES
from surfaces import UPRIGHT, retrieval_rate, views

FLOORS = {"color": 78, "gray": 58}


def spoilt(name):
    """Weights with noise in their axes, with a few axes only, and with too much lightness."""
    weights = method(name).weights
    axes, mix = weights["axes"], weights["mix"]
    noise = np.random.default_rng(0).normal(1, 0.3, axes.shape)
    yield {**weights, "axes": axes * noise}
    yield {**weights, "mix": mix * (np.arange(mix.shape[1]) < 6)}
    yield {**weights, "brightness": 6 * weights["brightness"]}


@pytest.mark.parametrize("name", FLOORS)
def test_views_of_a_surface_find_each_other(name):
    rows, labels = views(36, 8, UPRIGHT)
    asked = np.arange(len(rows)) % 4 == 0
    assert retrieval_rate(method(name), rows, labels, asked) > FLOORS[name]
    for weights in spoilt(name):
        assert retrieval_rate(methods.build(name, weights), rows, labels, asked) < FLOORS[name]


@pytest.mark.parametrize("name", FLOORS)
def test_a_score_says_whether_the_surface_is_there_in_any_index(name, tmp_path):
    with Index.create(tmp_path / "index", name) as index:
        index.sync(TEXTURES / "brick", TEXTURES / "grass")
        assert index.search(SAMPLE, min_score=0.5) == []
        unlike = index.search(SAMPLE, 1)[0]
        index.sync(TEXTURES / "gravel")
        hits = index.search(SAMPLE, 18)
    assert {hit.key.split("/")[-2] for hit in hits if hit.score > 0.5} == {"gravel"}
    assert unlike in hits
