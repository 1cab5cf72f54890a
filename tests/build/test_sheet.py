import pickle
from datetime import date

import openpyxl
import pytest

from collection import built, computed, fill, put
from grainseek import GrainseekError, Index
from grainseek.build.sheets.names import Names
from grainseek.build.sheets.reading import Sheet

CLEAN = "file,sku,width\na.bmp,00123,2.5\nb.bmp,é 7,1234.5\n"


def passing(index, where):
    hits = index.search_key(min(index.keys()), 50, where=where)
    return sorted(hit.key.rpartition("/")[2] for hit in hits)


@pytest.fixture
def attach(tmp_path):
    paths = fill(tmp_path / "photos", ["a.bmp", "x/b.bmp", "x/twin.bmp", "y/twin.bmp"])
    index = built(tmp_path / "idx", tmp_path / "photos")

    def attach(text, encoding="utf-8"):
        (tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
        attach.report = index.sync(meta=tmp_path / "sheet.csv")
        return [index.meta(str(path)) for path in paths]

    attach.index, attach.paths = index, paths
    return attach


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "sep=;\nfile;sku;width\na.bmp;00123;2,5\nb.bmp;é 7;1.234,5\n",
        "Stock list,,\nExported,May,2026\n,,\n" + CLEAN.replace("\nb", "\n,,\n\nb"),
        CLEAN.replace("\n", ",,\n").replace("1234.5", '"1,234.5"'),
        CLEAN.replace("00123", '="00123"').replace("a.bmp", "A.BMP").replace("b.bmp", "b"),
        ",sku,photo,width\n0,00123,photos/a.bmp,2.5\n1,é 7,photos\\x\\b.bmp,1234.5\n",
        CLEAN + CLEAN,
        CLEAN.replace("00123", "00123\0\0"),
        CLEAN.replace("é 7", "e\u0301\xa07").replace("1234.5", "1\u202f234.5"),
    ],
)
def test_a_sheet_means_the_same_however_it_was_saved(attach, text):
    assert [meta.get("sku") for meta in attach(text)] == ["00123", "é 7", None, None]
    assert passing(attach.index, "width=2.5") == ["a.bmp"]
    assert passing(attach.index, "width=1234.5") == passing(attach.index, "width>3") == ["b.bmp"]
    assert (attach.report.described, attach.report.unmatched, attach.report.doubts) == (2, [], [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.partition("\n")[2], "line 1: no row of titles"),
        (CLEAN.replace("width", "sku"), "two columns are titled 'sku'"),
        (CLEAN.replace("1234.5", "1,234.5"), "line 3: '234.5' is in a column with no title"),
        (CLEAN + "a.bmp,9,9\n", "line 4: 'a.bmp' has an earlier row"),
        (CLEAN.replace("00123", '"00123'), "line 2: .* quotation marks"),
        ("a,1\nb,2\n", "line 1: no row of titles"),
        ("other,1\nb,2\n", "line 1: no row of titles"),
        ("stone,price\nother,1\n", "no column names an indexed file"),
        ("left,right\na.bmp,b.bmp\n", "'left' or 'right' could name the files; .*--meta-column"),
        ("file,photo\na.bmp,b.bmp\n", "'file' or 'photo' could name"),
        ("sku,similar to\na,b.bmp\n", "'sku' or 'similar to' could name"),
        ("", "the sheet is empty"),
    ],
)
def test_an_ambiguous_sheet_is_refused_and_changes_nothing(attach, text, cause):
    with pytest.raises(GrainseekError, match=cause):
        attach(text)
    assert not any(attach.index.export().meta)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
@pytest.mark.parametrize("word", ["gebürstet", "é", "Größe ½ \u2013 5 €", "±2°\xd73²§", "Ø™ ž"])
def test_excels_encodings_are_read(tmp_path, encoding, word):
    (tmp_path / "s.csv").write_bytes(f"file\tfinish\r\n0.png\t{word}\r\n".encode(encoding))
    rows = Sheet.read(tmp_path / "s.csv").tables[-1].rows
    assert [row.cells for row in rows] == [["file", "finish"], ["0.png", word]]


@pytest.mark.parametrize("word", ["é→", "→ ½", "Å£", "à✓"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, word):
    (tmp_path / "s.csv").write_text(f"file;x\n0.png;{word}\n")
    assert Sheet.read(tmp_path / "s.csv").tables[-1].rows[1].cells == ["0.png", word]


def test_rows_that_fit_no_file_or_several_are_reported(attach):
    metas = attach(f"file,n\ngone.bmp,1\ntwin.bmp,2\ny/twin.bmp,3\n{attach.paths[0]},4\n")
    assert metas == [{"n": "4"}, {}, {}, {"n": "3"}]
    gone, twin = attach.report.unmatched
    assert "line 2: 'gone.bmp' is not indexed" in gone and "line 3: 'twin.bmp' fits 2" in twin


def test_columns_filter_cost_nothing_and_outlive_edits(attach):
    attach(CLEAN)
    index, first = attach.index, attach.paths[0]
    assert computed(index) == 4
    put(first, 99)
    assert attach("file,width,finish\na.bmp,,honed\n")[0] == {"sku": "00123", "finish": "honed"}
    assert [hit.key for hit in index.search(first, where="sku=00123")] == [str(first)]
    assert [hit.key for hit in index.search(first, where="width>3")] == [str(attach.paths[1])]
    index.check()


@pytest.fixture
def numbered(tmp_path):
    """Attaches a sheet to 0.bmp, 1.bmp and 2.bmp, whose names any small number fits."""
    paths = fill(tmp_path / "photos", ["0.bmp", "1.bmp", "2.bmp"])
    index = built(tmp_path / "idx", tmp_path / "photos")

    def attach(text, column=None):
        (tmp_path / "s.csv").write_text(text)
        attach.report = index.sync(meta=tmp_path / "s.csv", meta_column=column)
        return [index.meta(str(path)).get("v") for path in paths]

    attach.index = index
    return attach


@pytest.mark.parametrize(
    ("text", "column", "values", "unmatched"),
    [
        (",file,v\n0,2,x\n1,0,y\n2,1,z\n", None, ["y", "z", "x"], 0),
        ("#,stone,v\n1,2,x\n2,0,y\n", None, ["y", None, "x"], 0),
        ("id,stone,v\n0,2.bmp,x\n1,0.bmp,y\n", None, ["y", None, "x"], 0),
        ("file,similar to,v\nzz.bmp,0.bmp,1\n1.bmp,2.bmp,3\n", None, [None, "3", None], 1),
        ("file,similar to,v\nzz.bmp,0.bmp,1\n", None, [None, None, None], 1),
        ("sku,v\nOnyx,5\nMarble,7\n2,9\n", None, [None, None, "9"], 2),
        ("stone,v\nOnyx,x\nMarble,y\n2,z\n", None, [None, None, "z"], 2),
        ("sku,v\nOnyx,0\nMarble,1\n2,2\n", None, [None, None, "2"], 2),
        ("Page,1\n\nsku,v\n2,x\n", None, [None, None, "x"], 0),
        ("filename,path,v\n1.bmp,photos/1.bmp,x\n", None, [None, "x", None], 0),
        ("left,right,v\n0.bmp,1.bmp,x\n", "Right", [None, "x", None], 0),
        (",v\n0,x\n1,y\n", "1", ["x", "y", None], 0),
    ],
)
def test_the_files_column_is_told_from_others(numbered, text, column, values, unmatched):
    assert numbered(text, column) == values
    assert len(numbered.report.unmatched) == unmatched


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("sku,v\nOnyx,1\nMarble,2\n", None, "'v' or 'sku' could name"),
        ("left,v\n2,0\n0,2\n", None, "'left' or 'v' could name"),
        (",stone,v\n0,Onyx,x\n1,Marble,y\n", None, "no column names"),
        ("file,v\n0,x\n", "photo", "no column is titled 'photo'"),
    ],
)
def test_numbers_that_fit_files_by_chance_are_not_trusted(numbered, text, column, cause):
    with pytest.raises(GrainseekError, match=cause):
        numbered(text, column)


@pytest.mark.parametrize(
    ("delimiter", "cells", "beside", "where"),
    [
        (";", ["1.250", "980"], "30,5", "v>1000"),
        (";", ["1.250", "980"], "30.5", "v<2"),
        (";", ["1,250", "0,5"], "30.5", "v=1.25"),
        (",", ["1.250", "980"], "x", "v=1.25"),
        (",", ["1,250", "n/a"], "x", "v=1250"),
        (",", ["1,250,000", "2,500,000"], "x", "v<2000000"),
        (",", ["12.5", "12.55"], "x", "v=12.50"),
        (",", ["($1,200.00)", "$3"], "x", "v=-1200"),
        (";", ["1.200,50 €", "3 €"], "x", "v>1200"),
        (",", ["\uff11\uff12\uff0e\uff15", "3"], "x", "v=12.5"),
        (",", ["TRUE", "FALSE"], "x", {"v": True}),
        (",", ["01/02/2024", "31/01/2024"], "x", "v=2024-02-01"),
        (",", ["01/02/2024", "3/4/2024"], "1/31/2024 5:30 PM", "v=2024-01-02"),
        (";", ["5-Jan-24", "2024/1/4"], "x", "v=2024-01-05"),
        (";", ["5 January 2024", "04.01.24"], "x", "v>2024-01-04"),
        (";", ["01.02.2024", "Jan 5, 2024"], "x", "v>2024-01-31"),
    ],
)
def test_a_cell_stays_as_typed_and_compares_as_meant(numbered, delimiter, cells, beside, where):
    rows = [("file", "v", "w"), *((i, cell, beside) for i, cell in enumerate(cells))]
    text = "\n".join(delimiter.join(f'"{cell}"' for cell in row) for row in rows)
    assert numbered(text) == [*cells, None]
    assert (passing(numbered.index, where), numbered.report.doubts) == (["0.bmp"], [])


@pytest.mark.parametrize(
    ("cell", "cause", "where"),
    [
        ("1.250", "could be 1.250 or 1250", "v>1"),
        ("1,234", "could be 1234 or 1.234", "v>1"),
        ("600,300,100", "could be a list", "v>1"),
        ("01/02/2024", "could be 2024-02-01 or 2024-01-02", "v>2020-01-01"),
    ],
)
def test_an_ambiguous_cell_is_kept_explained_and_never_compared(numbered, cell, cause, where):
    assert numbered(f"file;v\n0;{cell}\n")[0] == cell
    assert f"line 2: {cell!r} under 'v' {cause}" in numbered.report.doubts[0]
    assert passing(numbered.index, {"v": cell}) == ["0.bmp"]
    with pytest.raises(GrainseekError, match="left open"):
        passing(numbered.index, where)


def test_a_number_with_a_word_is_pointed_out(numbered):
    numbered("file,v\n0,5\n1,about 7\n2,9\n")
    assert "line 3: 'about 7' under 'v' is no number" in numbered.report.doubts[0]


def test_a_color_is_no_number(numbered):
    assert numbered('file,v\n0,"120,110,100"\n1,"200,190,180"\n')[0] == "120,110,100"
    assert passing(numbered.index, "v>0") == []
    assert passing(numbered.index, "v=120,110,100") == ["0.bmp"]


def test_a_cells_number_goes_where_its_text_goes(numbered, tmp_path):
    numbered("file;v\n0;1.250\n1;30,5\n")
    (tmp_path / "photos/0.bmp").rename(tmp_path / "photos/moved.bmp")
    numbered.index.sync()
    numbered.index.compact()
    with Index.create(tmp_path / "copy", "nwst") as copy:
        copy.add_signatures(*pickle.loads(pickle.dumps(numbered.index.export())))
        assert passing(copy, "v>1000") == ["moved.bmp"]
        copy.check()


def test_a_workbook_is_read(attach, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "none"])
    stock, old = book.create_sheet("Stock"), book.create_sheet("Old")
    for row in [[], [None, "file", "sku", "n", "width", "day", "new"]]:
        stock.append(row)
    stock.append([None, "a.bmp", "00123", 7, 1.125, date(2024, 1, 31), True])
    stock.append([None, "b.bmp", None, 10**15, 0.1 + 0.2])
    old.append(["file", "n"])
    old.append(["a.bmp", 1])
    book.save(tmp_path / "s.xlsx")
    report = attach.index.sync(meta=tmp_path / "s.xlsx")
    assert [attach.index.meta(str(path)) for path in attach.paths[:2]] == [
        {"sku": "00123", "n": "7", "width": "1.125", "day": "2024-01-31", "new": "TRUE"},
        {"n": "1000000000000000", "width": "0.3"},
    ]
    assert passing(attach.index, ["width=1..2", "day<2024-02-01", "new=True"]) == ["a.bmp"]
    assert len(report.doubts) == 1 and "'Old'" in report.doubts[0]
    (tmp_path / "s.xlsx").write_bytes((tmp_path / "s.xlsx").read_bytes()[:900])
    with pytest.raises(GrainseekError, match="not a workbook"):
        attach.index.sync(meta=tmp_path / "s.xlsx")


def test_a_row_waits_for_its_file_and_applies_once(attach, tmp_path):
    index = attach.index
    attach("file;v;w;x\nlate.bmp;1.250;30,5;old\nlater;2;;\n")
    for _ in range(2):
        attach("file,x,w\nlate.bmp,new,\n")
    index.compact()
    late = str(put(tmp_path / "photos/late.bmp", 50))
    assert index.sync().described == 1
    assert (index.meta(late), passing(index, "v>1000")) == (
        {"v": "1.250", "x": "new"},
        ["late.bmp"],
    )
    index.set_meta(late, {"v": "mine"})
    later = str(put(tmp_path / "photos/y/later.bmp", 51))
    index.sync()
    assert (index.meta(late), index.meta(later)) == ({"v": "mine"}, {"v": "2"})
    with index.store.generation.snapshot() as snapshot:
        assert not [*snapshot.notes("sheet:")]


def test_a_waiting_row_does_not_overwrite_a_renamed_pictures_values(attach, tmp_path):
    index, late = attach.index, tmp_path / "photos/late.bmp"
    attach("file,v\na.bmp,1\nlate.bmp,2\n")
    attach.paths[0].rename(late)
    assert "came with other values" in index.sync().unmatched[0]
    assert (index.meta(str(late)), index.sync().unmatched) == ({"v": "1"}, [])
    late.rename(attach.paths[0])
    index.sync()
    put(late, 50)
    index.sync()
    assert [index.meta(str(path)) for path in (attach.paths[0], late)] == [{"v": "1"}, {"v": "2"}]


def test_a_row_that_comes_to_fit_two_files_waits_on(attach, tmp_path):
    attach("file,v\nlate.bmp,2\n")
    one, other = put(tmp_path / "photos/x/late.bmp", 50), put(tmp_path / "photos/y/late.bmp", 51)
    assert "fits 2 files" in attach.index.sync().unmatched[0]
    other.unlink()
    attach.index.sync()
    assert attach.index.meta(str(one)) == {"v": "2"}


def test_a_cell_names_a_file_by_any_end_of_its_path(tmp_path):
    keys = [f"/shop/{n}/img/front.jpg" for n in range(3000)] + ["/p/a.png", "/p/A.png", "/p/a.jpg"]
    names = Names([*keys, f"{tmp_path}/real/z.png"]).seen_from("/shop/7")
    assert all(names.find(key.removeprefix("/shop/")) == [key] for key in keys)
    assert names.find("img/front.jpg") == names.find("..\\7\\IMG\\front") == [keys[7]]
    assert [len(names.find(cell)) for cell in ("front", "a", "A.png", "A.PNG")] == [3000, 3, 1, 2]
    (tmp_path / "link").symlink_to(tmp_path / "real")
    assert names.find(f"{tmp_path}/link/z.png") == [f"{tmp_path}/real/z.png"]


def test_a_file_that_returns_takes_the_row_that_came_meanwhile(attach, tmp_path):
    attach("file,v,w\na.bmp,1,kept\n")
    attach.paths[0].rename(tmp_path / "away")
    (tmp_path / "new.csv").write_text("file,v\na.bmp,2\n")
    attach.index.sync(meta=tmp_path / "new.csv")
    (tmp_path / "away").rename(attach.paths[0])
    attach.index.sync()
    assert attach.index.meta(str(attach.paths[0])) == {"v": "2", "w": "kept"}


def test_a_merge_brings_waiting_rows_and_their_files_together(attach, tmp_path):
    attach("file,v\nlate.bmp,2\n")
    late = put(tmp_path / "other/late.bmp", 50)
    other = built(tmp_path / "other.idx", late.parent)
    other.merge(tmp_path / "idx")
    assert other.meta(str(late)) == {"v": "2"}
