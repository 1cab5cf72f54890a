import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import grainseek
from samples import SAMPLE, TEXTURES, grainseek_command


def indexed(folder, **settings):
    index = grainseek.Index.create(folder.with_suffix(".idx"), "nwst", **settings)
    index.sync(folder)
    return index


def names(found):
    return [[Path(copy.key).name for copy in group] for group in found.groups]


@pytest.fixture
def photos(tmp_path):
    return shutil.copytree(TEXTURES, tmp_path / "photos")


@pytest.mark.parametrize("tile", [None, 64])
def test_resized_and_recompressed_copies_are_grouped_largest_first(photos, tile):
    gravel, brick = (Image.open(photos / f"{kind}/{kind}-1.png") for kind in ("gravel", "brick"))
    gravel.resize((400, 400), Image.Resampling.BICUBIC).save(photos / "large.jpg")
    gravel.save(photos / "rough.jpg", quality=25)
    gravel.resize((120, 100)).save(photos / "squeezed.webp")
    gravel.resize((64, 64)).save(photos / "small.jpg")
    brick.resize((100, 100), Image.Resampling.NEAREST).convert("RGB").save(photos / "b.bmp")
    assert names(grainseek.duplicates(indexed(photos, tile=tile))) == [
        ["large.jpg", "gravel-1.png", "rough.jpg", "squeezed.webp", "small.jpg"],
        ["brick-1.png", "b.bmp"],
    ]


def test_other_views_colors_and_defects_are_not_copies(photos):
    gravel = Image.open(photos / "gravel/gravel-1.png")
    Image.fromarray(np.roll(gravel, 8, axis=1)).save(photos / "shifted.png")
    retaken = np.array(gravel) * 0.6 + np.roll(gravel, 4, axis=0) * 0.4 + 3
    Image.fromarray(retaken.clip(0, 255).astype(np.uint8)).save(photos / "retaken.png")
    ImageOps.mirror(gravel).save(photos / "mirrored.png")
    ImageOps.colorize(gravel, "#100000", "#ffe8c0").save(photos / "dyed.png")
    ImageDraw.Draw(gravel).ellipse((60, 60, 70, 70), fill=0)
    gravel.save(photos / "spotted.png")
    shade = np.linspace(60, 200, 128) + np.random.default_rng(0).normal(0, 2, (4, 128, 128))
    for number, pixels in enumerate(shade):  # photos of one plain surface in one light
        Image.fromarray(pixels.astype(np.uint8)).save(photos / f"plain-{number}.png")
    assert names(grainseek.duplicates(indexed(photos))) == []


def test_crowds_of_copies_join_and_what_is_not_compared_is_told(photos):
    for number in range(12):
        shutil.copy(SAMPLE, photos / f"same-{number}.png")
        Image.open(SAMPLE).resize((64, 64)).save(photos / f"small-{number}.jpg")
    index = indexed(photos)
    index.add(str(SAMPLE), SAMPLE)
    (photos / "same-0.png").unlink()
    found = grainseek.duplicates(index)
    assert ([*map(len, found.groups)], found.without_file) == ([23], 1)
    assert [problem.split(":")[0] for problem in found.unread] == [str(photos / "same-0.png")]
    assert not grainseek.duplicates(index, under=photos / "brick").groups
    assert not grainseek.duplicates(index, where="lot=1").groups


def test_the_command(photos, tmp_path):
    shutil.copy(photos / "grass/grass-2.png", photos / "z.png")
    sheet = tmp_path / "copies.png"
    done = grainseek_command("duplicates", indexed(photos).path, "--json", "--sheet", sheet)
    keys = [image["key"] for image in json.loads(done.stdout)["images"]]
    assert keys == [str(photos / "grass/grass-2.png"), str(photos / "z.png")]
    drawn = Image.open(sheet).convert("L").crop((12, 12, 172, 172))
    assert np.array_equal(drawn, Image.open(photos / "z.png"))
