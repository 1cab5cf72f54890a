import contextlib
import mmap
import struct

import numpy as np
import pytest

from collection import built, contents, fill
from grainseek import GrainseekError, Index
from grainseek.analysis import corpus
from grainseek.search.shortlist import upkeep
from grainseek_store import database
from grainseek_store.errors import DamagedError
from samples import crop_signatures


@pytest.fixture
def path(tmp_path):
    """A closed index with something in every table."""
    files = fill(tmp_path / "in", [f"{i % 2}/{i}.bmp" for i in range(6)])
    with built(tmp_path / "idx", tmp_path / "in", tile=32) as index:
        index.set_meta(str(files[0]), {"sku": "17", "width": 2.5, "tags": ["a", 1]})
        index.remove(str(files[1]))
        assert index.check() == {"images": 5, "signatures": 20, "shortlist": "none"}
    return tmp_path / "idx"


@contextlib.contextmanager
def raw(path):
    opened = database.connect(path / "generation-1")
    env, tables = opened.handles
    with env.begin(write=True) as txn:
        yield opened, txn, tables


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_file_cut_short_is_an_error_and_stays_as_it_is(path, share, writable):
    data = path / "generation-1/data.mdb"
    data.write_bytes(cut := data.read_bytes()[: int(share * data.stat().st_size)])
    with pytest.raises(DamagedError, match="Restore a backup"):
        Index.open(path, writable)
    assert data.read_bytes() == cut


def test_what_lmdb_would_meet_in_silence_or_with_sigbus_is_an_error(path):
    data = path / "generation-1/data.mdb"
    sound = np.fromfile(data, np.uint8)
    pages = sound.reshape(-1, mmap.PAGESIZE)
    last_leaf = max(
        i for i, page in enumerate(pages) if page[:12].tobytes() == struct.pack("<Q2xH", i, 2)
    )
    for page, place in ((0, 146), (1, 146), (last_leaf, 17)):  # two commits' numbers, and an offset
        pages[page, place] ^= 0x80
        sound.tofile(data)
        with pytest.raises(DamagedError, match="altered"):
            Index.open(path)
        pages[page, place] ^= 0x80


@pytest.mark.parametrize("name", ["GRAINSEEK", "generation-1/data.mdb"])
def test_a_lost_file_never_makes_an_empty_index(path, name):
    (path / name).unlink()
    with pytest.raises(GrainseekError, match="missing"):
        Index.open(path, writable=True)
    with pytest.raises(GrainseekError):
        Index.create(path, "nwst")


def test_a_newer_format_is_refused(path):
    with raw(path) as (opened, txn, _):
        opened.put_header(txn, "format", 3)
    del opened, txn, _
    with pytest.raises(GrainseekError, match=r"format 3.*Upgrade"):
        Index.open(path)


@pytest.mark.parametrize("table", database.TABLES)
@pytest.mark.parametrize("harm", ["alter", "delete"])
def test_check_finds_harm_to_any_table(path, table, harm):
    with raw(path) as (_, txn, tables):
        key, value = next(iter(txn.cursor(tables[table])))
        if harm == "alter":
            txn.put(key, value[:-1] + bytes([value[-1] ^ 1]), db=tables[table])
        else:
            txn.delete(key, db=tables[table])
    with pytest.raises(DamagedError):
        Index.open(path).check()


def test_an_altered_byte_is_noticed_or_harmless(path):
    def everything():
        with Index.open(path) as index:
            index.check()
            rows = index.export()
            return (
                contents(index),
                rows.meta,
                index.search_signatures(rows.signatures[0], where="sku=17"),
            )

    expected, data = everything(), path / "generation-1/data.mdb"
    sound, noticed = np.fromfile(data, np.uint8), 0
    rng = np.random.default_rng(0)
    for place in rng.choice(np.flatnonzero(sound[8192:]) + 8192, 80):
        altered = sound.copy()
        altered[place] ^= 1 << rng.integers(8)
        altered.tofile(data)
        try:
            assert everything() == expected
        except GrainseekError:
            noticed += 1
    assert noticed > 20


def test_a_harmed_shortlist_costs_no_results_and_a_sync_mends_it(tmp_path):
    rows = corpus.synthesize(crop_signatures(400), upkeep.LEAST_ROWS, [0])
    with Index.create(path := tmp_path / "idx", "nwst") as index:
        index.add_signatures(map(str, range(len(rows))), rows)
        expected = index.search_signatures(rows[:5], exact=True)
        index.publish(tmp_path / "copy")
    assert Index.open(tmp_path / "copy").check()["shortlist"] == "sound"
    file = path / "generation-1/shortlist.faiss"
    sound = file.read_bytes()
    for harmed in (None, b"", sound[:-1], sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:]):
        file.unlink() if harmed is None else file.write_bytes(harmed)
        assert Index.open(path).search_signatures(rows[:5]) == expected
    with Index.open(path, writable=True) as index:
        assert index.check()["shortlist"] == "damaged"
        index.sync()
        assert index.check()["shortlist"] == "sound"
