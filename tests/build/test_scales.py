"""What is tiled, and at which scale."""

import numpy as np
import pytest
import tifffile

from collection import built, put, texture
from grainseek import GrainseekError
from grainseek.cli.reports import say_summary
from grainseek.tiling.sides import Side
from samples import grainseek_command


def micrograph(path, side, micrometers):
    path.parent.mkdir(exist_ok=True)
    sizes = {"PhysicalSizeX": micrometers, "PhysicalSizeY": micrometers}
    tifffile.imwrite(path, texture(side, (side, side)), ome=True, metadata=sizes)


def test_a_sides_runs_are_an_even_split_of_the_tiles_that_touch():
    rng = np.random.default_rng(0)
    for length, tile, stride, most in rng.integers((32, 32, 1, 1), (900, 99, 30, 9), (300, 4)):
        last = max(0, length - tile) // 4 * 4
        origins = [*range(0, last, 4 * stride), last]
        runs = np.array_split(origins, -(-len(origins) // most))
        side = Side(length, tile, 4 * stride, 4, most)
        assert [run for _, run in side.runs(0, length)] == [run.tolist() for run in runs]
        start, end = sorted(rng.choice(min(length, last + tile), 2, replace=False))
        touching = [x for x in origins if x < end and start < x + tile]
        assert [x for _, run in side.runs(start, end - start) for x in run] == touching


def test_a_sparse_file_costs_what_its_written_tiles_do(tmp_path):
    (folder := tmp_path / "in").mkdir()
    pieces = (texture(i, (256, 256)) if i in (0, 25_607) else None for i in range(256 * 256))
    form = {"shape": (65_536, 65_536), "dtype": np.uint8, "tile": (256, 256)}
    tifffile.imwrite(folder / "sparse.tif", pieces, compression="zlib", **form)
    index = built(tmp_path / "idx", tile=256)
    assert index.sync(folder).blank_tiles + index.info()["signatures"] == 2 * 2 + 3 * 3
    assert index.search(texture(25_607, (256, 256)))[0].box == (7 * 256, 100 * 256, 256, 256)


def test_whole_adds_one_row_that_an_untiled_index_would_hold(tmp_path):
    path = put(tmp_path / "in/a.bmp", 0, (96, 96))
    both = built(tmp_path / "both", path.parent, tile=64, whole=True)
    both.add("own", path)
    parts = [built(tmp_path / str(tile), path.parent, tile=tile).export() for tile in (None, 64)]
    for key in both.keys():  # noqa: SIM118
        rows = both.export(key)
        assert np.array_equal(rows.signatures, np.vstack([part.signatures for part in parts]))
        assert np.array_equal(rows.boxes, np.vstack([part.boxes for part in parts]))


def test_a_level_halves_a_plain_file_and_unlike_factors_are_told(tmp_path, capsys):
    plain = put(tmp_path / "in/plain.bmp", 0, (128, 128))
    index = built(tmp_path / "idx", plain.parent, tile=64, level=1)
    assert index.export().boxes.tolist() == [[0, 0, 128, 128]]
    with tifffile.TiffWriter(slide := tmp_path / "in/slide.tif") as file:
        file.write(texture(1, (256, 256)), tile=(64, 64), subifds=1)
        file.write(texture(1, (64, 64)), tile=(64, 64), subfiletype=1)
    report = index.sync()
    assert report.factors == {"2": str(plain), "4": str(slide)}
    say_summary(report, len(index), one_scale=False)
    assert "--pixel-size" in capsys.readouterr().err


def test_a_pixel_size_gives_one_scale_and_names_a_file_without(tmp_path):
    micrograph(tmp_path / "in/fine.tif", 256, 0.25)
    micrograph(tmp_path / "in/coarse.tif", 64, 1.0)
    put(tmp_path / "in/photo.bmp", 0)
    words = "index", tmp_path / "idx", tmp_path / "in", "--method", "nwst", "--tile", 64
    said = grainseek_command(*words, "--pixel-size", "1um").stderr
    assert "photo.bmp: records no pixel size" in said and "0.25 um (1 file)" in said
    assert "2 added" in said and "one scale" not in said
    assert "built with --pixel-size 1 um" in grainseek_command(*words, "--pixel-size", "2um").stderr
    index = built(tmp_path / "again", tmp_path / "in", tile=64, pixel_size="1000 nm")
    assert index.export().boxes.tolist() == [[0, 0, 64, 64], [0, 0, 256, 256]]
    with pytest.raises(GrainseekError, match="needs a tile size"):
        built(tmp_path / "untiled", pixel_size=1e-6)
