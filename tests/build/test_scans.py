"""Which files a scan takes, and what it says of the others."""

import pytest
import tifffile
from PIL import Image

from collection import built, fill, put, texture
from grainseek.cli.arguments import open_index


def test_an_image_is_taken_whatever_its_name_but_a_backup_is_not(tmp_path):
    (photo,) = fill(tmp_path / "in", ["a.bmp"])
    tifffile.imwrite(slide := tmp_path / "in/slide.vendor", texture(1))
    (tmp_path / "in/notes.vendor").write_text("BM is how these notes start")
    index = built(tmp_path / "idx", photo.parent)
    index.set_meta(photo, {"sku": 1})
    photo.rename(f"{photo}_original")
    put(photo, 2)
    assert index.sync().ignored == {".vendor": 1, ".bmp_original": 1}
    assert index.keys() == [str(slide), str(photo)] and index.meta(photo) == {"sku": 1}


@pytest.mark.parametrize("tile", [None, 64])
def test_an_incomplete_file_is_indexed_and_named(tmp_path, tile):
    (path := tmp_path / "in/a.jpg").parent.mkdir()
    Image.fromarray(texture(0, (256, 128))).save(path)
    path.write_bytes(path.read_bytes()[:-150])
    report = built(tmp_path / "idx", tile=tile).sync(path.parent)
    assert (report.added, report.incomplete) == (1, [str(path)])


def test_one_line_counts_what_a_plain_folders_search_leaves_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GRAINSEEK_CACHE", str(tmp_path / "cache"))
    fill(folder := tmp_path / "in", ["a.bmp"])
    for name in ("tiny.bmp", "wee.bmp"):
        put(folder / name, 1, (8, 8))
    for name in ("empty.png", "shot.NEF", "notes.txt"):
        (folder / name).touch()
    for _ in ("built", "cached"):
        open_index(str(folder)).close()
        (line,) = [line for line in capsys.readouterr().err.splitlines() if "look at" in line]
        assert line == (
            "Did not look at 4 image files: 2 too small (tiny.bmp, wee.bmp); "
            "1 empty file (empty.png); 1 unsupported camera raw (.nef)."
        )
