"""What the rest of the program may assume of any method."""

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from grainseek import Index
from grainseek.images import Picture, read, surface
from grainseek.methods import METHODS, method

pytestmark = pytest.mark.parametrize("name", METHODS)

GRAINS = [(0.6, 0.6), (0.6, 3.0), (3.0, 0.6), (2.5, 2.5)]


def grain(kind, height=128, width=128, seed=0):
    noise = np.random.default_rng([kind, seed]).normal(size=(height, width))
    noise = gaussian_filter(noise, GRAINS[kind])
    return (128 + 30 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def nearest_kinds(chosen, signatures):
    examples = chosen.signatures([grain(kind, seed=9) for kind in range(len(GRAINS))])
    return chosen.distances(signatures, examples).argmin(axis=1).tolist()


def test_any_size_from_32_pixels(name):
    chosen = method(name)
    small = chosen.signatures([grain(0, *shape) for shape in [(32, 32), (33, 47), (32, 301)]])
    assert small.shape == (3, chosen.width)
    assert small.dtype == np.float32
    assert np.isfinite(small).all()
    odd = chosen.signatures([grain(1, 100, 100), grain(2, 127, 131), grain(3, 97, 161)])
    assert nearest_kinds(chosen, odd) == [1, 2, 3]


def test_flat_images_are_finite_and_far_from_textures(name):
    chosen = method(name)
    stripes = np.tile(np.uint8([0, 0, 255, 255]), (64, 16))
    flat = [np.full((64, 64), level, np.uint8) for level in (0, 77, 255)]
    signatures = chosen.signatures([grain(0), grain(0, seed=1), stripes, *flat])
    distances = chosen.distances(signatures, signatures)
    assert np.isfinite(distances).all()
    assert distances.min() >= 0
    assert np.diag(distances).max() < 1e-3
    assert distances[0, 1] < distances[0, 2:].min()


def test_a_batch_equals_its_images_one_by_one(name):
    chosen, images = method(name), [grain(kind, 48, 56) for kind in range(3)]
    alone = np.concatenate([chosen.signatures([image]) for image in images])
    np.testing.assert_allclose(chosen.signatures(images), alone, atol=2e-3)


def test_a_window_of_shared_maps_describes_its_own_pixels(name):
    chosen = method(name)
    maps = chosen.transform(np.block([[grain(0), grain(1)], [grain(2), grain(3)]])[None])
    boxes = [(0, 0, 96, 96), (160, 0, 96, 96), (16, 144, 96, 96), (160, 160, 96, 96)]
    fits = [
        chosen.finish(chosen.fit([m.window(*box).samples() for m in maps], True)) for box in boxes
    ]
    assert nearest_kinds(chosen, np.concatenate(fits)) == [0, 1, 2, 3]


def test_a_mask_leaves_pixels_out(name):
    chosen = method(name)
    y, x = np.mgrid[:128, :128]
    disc = np.hypot(y - 64, x - 64) < 60
    masked = surface(Picture(np.where(disc, grain(0), np.uint8(255)), disc, True, (0, 0, 128, 128)))
    whole, cut, framed = chosen.describe(
        [read(grain(0)), masked, read(np.where(disc, grain(0), np.uint8(255)))]
    )
    near, far = chosen.distances([whole], [cut, framed])[0]
    assert near < far / 2
    assert nearest_kinds(chosen, [cut]) == [0]


def test_indexes_and_searches(name, tmp_path):
    with Index.create(tmp_path / "index", name) as index:
        for kind in range(len(GRAINS)):
            index.add(f"kind {kind}", grain(kind, 96, 112))
    with Index.open(tmp_path / "index") as index:
        assert index.search(grain(2, 101, 99, seed=1), k=1)[0].key == "kind 2"
        stored = index.export()
        (hits,) = index.search_signatures(stored.signatures[:1], k=4)
        exact = method(name).distances(stored.signatures[:1], stored.signatures)[0]
        assert [hit.distance for hit in hits] == pytest.approx(sorted(exact), rel=1e-5)


def test_the_embedding_keeps_near_neighbors_near(name):
    chosen = method(name)
    maps = chosen.transform(np.array([grain(kind) for kind in range(len(GRAINS))]))
    boxes = [(16 * x, 16 * y, 64, 64) for x, y in np.ndindex(5, 5)]
    fits = [
        chosen.finish(chosen.fit([m.window(*box).samples() for m in maps], True)) for box in boxes
    ]
    signatures = np.concatenate(fits)
    points = chosen.metric.embed(signatures, signatures.mean(axis=0))
    shortlists = cdist(points, points).argsort()[:, :10]
    exact = chosen.distances(signatures, signatures).argsort()[:, :4]
    assert np.mean([np.isin(*pair) for pair in zip(exact, shortlists, strict=True)]) > 0.97


def test_finds_a_place_in_a_tiled_image(name, tmp_path):
    (tmp_path / "photos").mkdir()
    quilt = np.block([[grain(0), grain(1, width=137)], [grain(2), grain(3, width=137)]])
    Image.fromarray(quilt).save(tmp_path / "photos" / "quilt.png")
    with Index.create(tmp_path / "index", name, tile=96) as index:
        index.sync(tmp_path / "photos")
        x, y, w, h = index.search(grain(1, 96, 96, seed=1), k=1)[0].box
    assert x + w / 2 > 128 > y + h / 2
