import pytest

from collection import built, computed, fill, put
from grainseek import GrainseekError

CLEAN = "file,sku,width\na.bmp,00123,2.5\nb.bmp,é 7,1234.5\n"
WANTED = [{"sku": "00123", "width": "2.5"}, {"sku": "é 7", "width": "1234.5"}]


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
    assert attach(text) == [*WANTED, {}, {}]
    assert (attach.report.described, attach.report.unmatched) == (2, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.partition("\n")[2], "line 1: no row of titles"),
        (CLEAN.replace("width", "sku"), "two columns are titled 'sku'"),
        (CLEAN.replace("1234.5", "1,234.5"), "line 3: '234.5' is in a column with no title"),
        (CLEAN + "a.bmp,9,9\n", "line 4: 'a.bmp' has an earlier row"),
        (CLEAN.replace("00123", '"00123'), "line 2: .* quotation marks"),
        ("file;width\na.bmp;1,234\n", "line 2: the comma in 1,234"),
        ("file,sku\nother.bmp,1\n", "no column names an indexed file"),
        ("", "no column names an indexed file"),
    ],
)
def test_an_ambiguous_sheet_is_refused_and_changes_nothing(attach, text, cause):
    with pytest.raises(GrainseekError, match=cause):
        attach(text)
    assert not any(attach.index.export().meta)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(attach, encoding):
    with pytest.raises(GrainseekError, match="CSV UTF-8"):
        attach(CLEAN, encoding)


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
