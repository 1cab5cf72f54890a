import numpy as np
import pytest
from PIL import Image

import grainseek
from collection import texture
from grainseek.analysis.heatmap import stored_heatmap
from grainseek.images import Reading
from grainseek.query.request import Request, Stored


@pytest.fixture(scope="module")
def wall(tmp_path_factory):
    """An index of a wall with moss low on the left, and a blank stripe from top to bottom."""
    folder = tmp_path_factory.mktemp("wall")
    pixels, moss = texture(3, (400, 800)), texture(4, (400, 800))
    pixels[200:, 100:300] = moss[200:, 100:300]
    pixels[:, 440:680] = 200
    Image.fromarray(pixels).save(folder / "wall.png")
    index = grainseek.Index.create(tmp_path_factory.mktemp("index") / "i", "nwst", tile=64)
    index.sync(folder)
    return index, str(folder / "wall.png"), moss[:64, :64].copy()


def test_a_stored_map_holds_what_a_search_says_of_each_tile(wall):
    index, key, moss = wall
    heat = stored_heatmap(index, key, Request(sample=moss))
    hits = index.search(moss, 1000, group_by="none")
    assert heat.best == hits[0].box and heat.size == (800, 400)
    assert heat.xs.tolist() == [*range(0, 737, 32)]
    assert np.count_nonzero(~np.isnan(heat.distances)) == len(hits)
    for hit in hits:
        at = heat.ys.tolist().index(hit.box[1]), heat.xs.tolist().index(hit.box[0])
        assert (heat.distances[at], heat.similarity[at]) == pytest.approx((hit.distance, hit.score))
    assert heat.field()[:, 490:630].max() == 0


def test_a_region_of_a_layer_is_that_part_of_the_whole(wall):
    index, key, _ = wall
    heat = stored_heatmap(index, key, Request(sample=Stored(key, (160, 256, 64, 64))))
    assert heat.best == (160, 256, 64, 64)
    assert heat.field(500, (90, 150, 300, 200)) == pytest.approx(heat.field()[150:350, 90:390])
    assert heat.layer(100, (0, 0, 40, 400)).size == (10, 100)


def test_the_scale_runs_through_the_colors_and_hides_no_match(wall):
    index, key, moss = wall
    picture = np.asarray(stored_heatmap(index, key, Request(sample=moss)).overlay()).astype(int)
    panel = np.argwhere((picture == (0x1C, 0x1C, 0x1A)).all(axis=2))
    (top, left), (bottom, right) = panel.min(axis=0), panel.max(axis=0)
    assert left > 300
    bar = picture[(top + bottom) // 2, left + 6 : right - 6].sum(axis=1)
    assert (np.diff(bar) >= -2).all() and bar[-1] > 2 * bar[0]


def test_a_cropped_margin_does_not_glow(wall):
    _, key, moss = wall
    reading = Reading(crop=(0, 0, 0, 100))
    sample = np.pad(moss, [(0, 100), (0, 0)])
    field = grainseek.heatmap(sample, key, "nwst", reading=reading).field()
    assert field[240:290, 150:250].mean() > 0.5 and field[320:].max() == 0
