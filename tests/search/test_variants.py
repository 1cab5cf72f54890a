from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from grainseek import method
from grainseek.images import Reading, read
from grainseek.query.poses import Pose, variants
from samples import TEXTURES

BRICK = Image.open(TEXTURES / "brick" / "brick-1.png").convert("L")
LARGE = BRICK.resize((600, 600), Image.Resampling.LANCZOS)


def best_pose(name, query, target, **options):
    tried = variants(method(name), query, Reading(), **options)
    distances = method(name).distances(tried.signatures, method(name).signatures([target]))
    return tried.poses[distances.argmin()]


@pytest.mark.parametrize("name", ["color", "nwst"])
@pytest.mark.parametrize("image", [BRICK, ImageOps.expand(LARGE, 30, "white")])
def test_the_first_row_is_what_indexing_gives(name, image):
    tried = variants(method(name), image, Reading())
    assert replace(tried.poses[0], part=None) == Pose()
    assert tried.poses[0].part == (
        None if image is BRICK else pytest.approx((30, 30, 600, 600), abs=21)
    )
    assert len(set(tried.poses)) == len(tried.signatures)
    np.testing.assert_array_equal(tried.signatures[:1], method(name).signatures([image]))


def test_a_tiled_index_gets_the_region_at_full_resolution():
    region = (100, 50, 320, 320)
    tried = variants(method("color"), LARGE, Reading(), region=region, tile=320)
    expected = method("color").describe([read(LARGE, region=region)])
    np.testing.assert_array_equal(tried.signatures[:1], expected)


@pytest.mark.parametrize(
    ("name", "any_scale"), [("color", False), ("color", True), ("nwst", False)]
)
@pytest.mark.parametrize(
    ("angle", "mirrored"), [(22.5, False), (135, False), (67.5, True), (90, True)]
)
def test_the_best_pose_is_what_was_done_to_the_target(name, any_scale, angle, mirrored):
    # Sheared, so that it differs from its mirror image at every angle.
    query = BRICK.transform((96, 96), Image.Transform.AFFINE, (0.9, 0.4, 0, 0, 1, 0), Image.BICUBIC)
    target = (ImageOps.mirror(query) if mirrored else query).convert("LA")
    target = target.rotate(angle, Image.Resampling.BICUBIC, expand=True)
    assert best_pose(name, query, target, any_rotation=True, any_scale=any_scale) == Pose(
        angle, 1, mirrored
    )


@pytest.mark.parametrize("name", ["color", "nwst"])
def test_any_scale_finds_the_zoom(name):
    quarter = BRICK.resize((4 * BRICK.width, 4 * BRICK.height), Image.Resampling.LANCZOS)
    quarter = quarter.crop((0, 0, 256, 256))
    target = quarter.resize((64, 64), Image.Resampling.LANCZOS)
    assert best_pose(name, quarter, target, any_scale=True).zoom == pytest.approx(0.25)


def test_zooming_into_a_shrunk_query_shows_its_own_detail():
    noise = np.random.default_rng(0).integers(256, size=(1024, 1024), dtype=np.uint8)
    tried = variants(method("gray"), noise, Reading(), any_scale=True)
    closest = tried.signatures[[pose.zoom for pose in tried.poses].index(4)]
    np.testing.assert_array_equal(closest, method("gray").signatures([noise[384:640, 384:640]])[0])


def test_the_smallest_image_is_never_shrunk():
    tried = variants(method("color"), BRICK.crop((0, 0, 32, 40)), Reading(), any_scale=True)
    assert min(pose.zoom for pose in tried.poses) == 1
    assert np.isfinite(tried.signatures).all()
