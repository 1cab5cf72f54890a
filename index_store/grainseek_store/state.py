"""What a process remembers about one commit, and how it catches up with the next."""

import ctypes
import json
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek_store.database import Database
from grainseek_store.errors import DamagedError
from grainseek_store.pages import extent
from grainseek_store.records import id_bytes
from grainseek_store.rows import BLOCK_BYTES, TRAILER, Ids, rows_per_block


@dataclass(frozen=True)
class Counts:
    rows: int = 0
    """Rows ever added, and so the next row's id."""
    live_rows: int = 0
    images: int = 0
    removals: int = 0
    """Entries in the log of removed rows."""


@dataclass(frozen=True, eq=False)
class State:
    commit: int = -1
    counts: Counts = field(default_factory=Counts)
    blocks: Ids = field(default_factory=lambda: np.empty(0, np.int64))
    """Each block's address in this process."""
    alive: NDArray[np.bool_] | None = None
    """By row; None while nothing has been removed."""
    checked: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    mapping: object = None
    """The map that `blocks` lie in."""
    fetching: threading.Lock = field(default_factory=threading.Lock)
    cache: dict[object, Any] = field(default_factory=dict)
    """For whatever holds as long as the commit is current, such as a filter's rows."""


def advance(old: State, database: Database, txn: Any, width: int) -> State:
    """The state of `txn`'s commit, reading only what is new since `old`."""
    if old.commit > txn.id() or old.mapping is not database.mapping:
        old = State()
    counts = Counts(**json.loads(database.get_header(txn, "counts")))
    checked = old.checked
    if len(checked) < counts.rows:
        checked = np.zeros(counts.rows * 5 // 4, np.bool_)
        checked[: len(old.checked)] = old.checked
    blocks = _blocks(old, counts.rows, database, txn, width)
    alive = _alive(old, counts, database, txn)
    return State(txn.id(), counts, blocks, alive, checked, database.mapping)


def _alive(old: State, counts: Counts, database: Database, txn: Any) -> NDArray[np.bool_] | None:
    if not counts.removals:
        return None
    alive = np.ones(counts.rows, np.bool_)
    if old.alive is not None:
        alive[: len(old.alive)] = old.alive
    for entry in range(old.counts.removals, counts.removals):
        key = id_bytes(entry)
        log = database.unseal(key, txn.get(key, db=database.handles[1]["removed"]), "a removal")
        alive[expand(*np.frombuffer(log, "<u4").reshape(-1, 2).T)] = False
    return alive


def expand(firsts: NDArray[Any], counts: NDArray[Any]) -> Ids:
    """The ids in runs of `counts` rows that start at `firsts`."""
    lengths = counts.astype(np.int64)
    ends = np.cumsum(lengths)
    ids: Ids = np.repeat(firsts - (ends - lengths), lengths) + np.arange(lengths.sum())
    return ids


def _blocks(old: State, rows: int, database: Database, txn: Any, width: int) -> Ids:
    """Find the blocks in the map. A full block never changes, so it never moves.

    py-lmdb reads every page of a value that it returns, so asking it for each block would read
    the whole index. But in LMDB's 0.9 format a large value's page number follows its key, and
    keys cost nothing. One value, fetched the usual way, ties page numbers to addresses.
    """
    env, tables = database.handles
    per_block, row_bytes = rows_per_block(width), 4 * (width + TRAILER)
    known, full = old.counts.rows // per_block, rows // per_block
    damaged = DamagedError(database.path.parent, "a block of signatures is missing or altered")

    def fetch(block: int, count: int) -> int:
        value = txn.get(id_bytes(block), db=tables["blocks"])
        if value is None or len(value) != count * row_bytes:
            raise damaged
        return _address(value)

    parts = [old.blocks[:known]]
    if full > known:
        cursor, pages = txn.cursor(tables["blocks"]), np.empty(full - known, np.int64)
        cursor.set_key(id_bytes(known))
        for block in range(known, full):
            key = cursor.key()
            if key != id_bytes(block):
                raise damaged
            pages[block - known] = ctypes.c_int64.from_address(_address(key) + 8).value
            cursor.next()
        page_size = env.stat()["psize"]
        if pages.min() < 0 or pages.max() > (extent(env) - BLOCK_BYTES + row_bytes) // page_size:
            raise damaged
        parts.append(fetch(known, per_block) + (pages - pages[0]) * page_size)
    if rows % per_block:
        parts.append(np.array([fetch(full, rows % per_block)]))
    return np.concatenate(parts)


def _address(view: Any) -> int:
    return int(np.frombuffer(view, np.uint8).ctypes.data)
