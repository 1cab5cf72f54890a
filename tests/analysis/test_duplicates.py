import json
import os
import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFont, ImageOps

import grainseek
from samples import SAMPLE, TEXTURES, grainseek_command
from tools.benchmarks.pairs import COPIES, OTHERS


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


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def surfaces():
    for kind in ("brick", "grass", "gravel"):
        gray = Image.open(TEXTURES / f"{kind}/{kind}-1.png").convert("L")
        yield kind, ImageOps.colorize(gray, "#201008", "#e0c890")


@pytest.mark.parametrize("make", [*COPIES, *OTHERS])
def test_exports_are_copies_and_second_exposures_are_not(folder, make):
    pairs = [make(image, folder / name, np.random.default_rng(0)) for name, image in surfaces()]
    expected = [[path.name for path in pair] for pair in pairs if make in COPIES]
    assert names(grainseek.duplicates(indexed(folder))) == expected


def page(heading, seed=None):
    image, font = Image.new("L", (827, 1169), 255), ImageFont.load_default(14)
    ImageDraw.Draw(image).text((70, 60), heading, 0, font)
    letters = np.random.default_rng(seed).choice([*"etaoinshrdlu   "], (50, 100))
    for n, line in enumerate(letters if seed else []):
        ImageDraw.Draw(image).text((70, 100 + 20 * n), "".join(line), 0, font)
    return image


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_pages_differ_by_their_text_down_to_one_digit(folder, suffix):
    pages = [("", 1), ("", 2), ("Invoice 1023", 3), ("Invoice 1028", 3), ("Notes",), ("Index",)]
    for n, contents in enumerate(pages):
        page(*contents).save(folder / f"{n}.{suffix}")
    page(*pages[3]).resize((620, 877), Image.Resampling.BILINEAR).save(folder / "smaller.png")
    assert names(grainseek.duplicates(indexed(folder))) == [[f"3.{suffix}", "smaller.png"]]


def test_a_thumbnail_does_not_join_two_different_files(folder):
    gravel = Image.open(SAMPLE).convert("L").resize((512, 512))
    gravel.resize((64, 64)).save(folder / "thumbnail.png")
    gravel.save(folder / "a.png")
    gravel.putpixel((9, 9), gravel.getpixel((9, 9)) ^ 32)
    gravel.save(folder / "b.png")
    ((_, spare),) = names(grainseek.duplicates(indexed(folder)))
    assert spare == "thumbnail.png"


def test_drawings_on_transparency_differ(folder):
    for ink in (0, 255):
        for name, image in surfaces():
            alpha = image.convert("L").point(lambda level: 255 * (level > 110))
            drawing = Image.merge("LA", (Image.new("L", image.size, ink), alpha))
            drawing.save(folder / f"{name}-{ink}.png")
    Image.new("L", drawing.size, 255).save(folder / "blank.png")
    drawing.convert("RGBA").save(folder / "again.tif")
    groups = names(grainseek.duplicates(indexed(folder)))
    assert [set(group) for group in groups] == [{"again.tif", "gravel-255.png"}]


def test_all_that_a_file_holds_counts(folder):
    (_, brick), (_, grass), (_, gravel) = surfaces()
    for name, second in (("a", grass), ("b", gravel)):
        brick.save(folder / f"pages-{name}.tif", save_all=True, append_images=[second])
        ImageOps.flip(brick).save(folder / f"3d-{name}.mpo", save_all=True, append_images=[second])
        bands = np.dstack([grass, second])
        tifffile.imwrite(
            folder / f"bands-{name}.tif", bands, photometric="minisblack", planarconfig="contig"
        )
    deep = np.asarray(gravel.convert("L"), np.uint16) + 29_000
    tifffile.imwrite(folder / "deep.tif", deep)
    tifffile.imwrite(folder / "deep-packed.tif", deep, compression="zlib")
    tifffile.imwrite(folder / "deep-warmer.tif", deep + 1)
    brick.save(folder / "cropped-a.png")
    brick.paste("white", (0, 150, 160, 160))
    brick.save(folder / "cropped-b.png")
    found = grainseek.duplicates(indexed(folder, crop=(0, 0, 0, 20)))
    assert names(found) == [["deep.tif", "deep-packed.tif"]]


def test_deep_data_is_a_copy_of_its_stretched_export_and_not_of_other_values(folder):
    rng = np.random.default_rng(0)
    scales = {"brick": (64.25, 0), "grass": (2, 29_300), "gravel": (200, 0)}
    for name, image in surfaces():
        gray, (gain, base) = image.convert("L"), scales[name]
        counts = (gray + rng.uniform(0, 1, gray.size)) * gain + base
        tifffile.imwrite(folder / f"{name}.tif", counts.astype(np.uint16))
        gray.save(folder / f"{name}.jpg", quality=90)  # for the gravel, a brighter exposure
    pale = np.asarray(gray.rotate(90)) / 5 + 150 + rng.uniform(0, 1, gray.size)
    tifffile.imwrite(folder / "pale.tif", (pale * 257).astype(np.uint16))
    Image.fromarray((pale * 0.8).astype(np.uint8)).save(folder / "shaded.jpg", quality=90)
    heights = Image.open(SAMPLE).convert("F")
    tifffile.imwrite(folder / "hill.tif", np.asarray(heights) * 2.1 + 300)
    tifffile.imwrite(folder / "mountain.tif", np.asarray(heights.reduce(2)) * 4.3 + 900)
    groups = names(grainseek.duplicates(indexed(folder)))
    assert groups == [["brick.tif", "brick.jpg"], ["grass.tif", "grass.jpg"]]


def test_colors_beyond_srgb_count(folder):
    (_, image), *_ = surfaces()
    profile = imagecodecs.cms_profile("adobergb")
    for name, red, quality in (("a", 0, 95), ("a-again", 0, 85), ("b", 40, 95)):
        image.paste((red, 255, 0), (48, 48, 96, 96))  # either is sRGB's purest green
        image.save(folder / f"{name}.jpg", quality=quality, icc_profile=profile, subsampling=0)
    assert names(grainseek.duplicates(indexed(folder))) == [["a.jpg", "a-again.jpg"]]


def test_a_link_is_no_copy_and_is_never_the_one_to_keep(folder, tmp_path):
    shutil.copy(SAMPLE, folder / "z.png")
    os.link(folder / "z.png", folder / "zz-hard.png")
    (folder / "a-soft.png").symlink_to("z.png")
    for bin in ("#recycle", "@Recycle", "@eaDir", "#snapshot", ".snapshot", "$RECYCLE.BIN"):
        shutil.copy(SAMPLE, os.makedirs(folder / bin) or folder / bin / "old.png")
    index = indexed(folder)
    assert names(grainseek.duplicates(index)) == []
    Image.open(SAMPLE).resize((300, 300)).save(tmp_path / "elsewhere.png")
    (folder / "b-soft.png").symlink_to(tmp_path / "elsewhere.png")
    index.sync()
    assert names(grainseek.duplicates(index.path)) == [["z.png", "b-soft.png"]]


def test_a_complete_file_comes_before_a_larger_incomplete_one(folder):
    Image.open(SAMPLE).resize((400, 400)).save(folder / "cut.jpg", quality=90)
    os.truncate(folder / "cut.jpg", (folder / "cut.jpg").stat().st_size * 95 // 100)
    shutil.copy(SAMPLE, folder / "whole.png")
    assert names(grainseek.duplicates(indexed(folder))) == [["whole.png", "cut.jpg"]]


def test_the_command(photos, tmp_path):
    shutil.copy(photos / "grass/grass-2.png", photos / "z.png")
    sheet = tmp_path / "copies.png"
    done = grainseek_command("duplicates", indexed(photos).path, "--json", "--sheet", sheet)
    keys = [image["key"] for image in json.loads(done.stdout)["images"]]
    assert keys == [str(photos / "grass/grass-2.png"), str(photos / "z.png")]
    drawn = Image.open(sheet).convert("L").crop((12, 12, 172, 172))
    assert np.array_equal(drawn, Image.open(photos / "z.png"))
