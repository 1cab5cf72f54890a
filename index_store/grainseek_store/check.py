"""Verifying all that an index holds, and that its tables agree with each other."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from grainseek_store import columns, shortlist
from grainseek_store.errors import DamagedError
from grainseek_store.pages import structural_fault
from grainseek_store.records import id_bytes, key_hash, token
from grainseek_store.snapshot import Snapshot
from grainseek_store.state import Counts, State, advance
from grainseek_store.store import Generation

Progress = Callable[[str, int, int | None], None]

_ROWS = 1 << 16  # at a time
_TRIES = 3


def check(generation: Generation, progress: Progress) -> Counts:
    """Raise `DamagedError` at the first fault. Writers may go on meanwhile."""
    _check_pages(generation)
    with generation.snapshot() as known:
        # A new state, or rows that this process has already used would be taken on trust.
        state = advance(State(), known.database, known.txn, known.width)
        snapshot = Snapshot(known.database, known.txn, state, known.width)
        for table in ("header", "removed"):
            for _ in snapshot.table(table):
                pass
        _check_records(snapshot, _owners(snapshot, progress), progress)
        return snapshot.counts


def shortlist_state(generation: Generation) -> str:
    """A damaged shortlist costs time, never results."""
    if not (generation.path / shortlist.NAME).exists():
        return "none"
    return "sound" if shortlist.read(generation) else "damaged"


def _check_pages(generation: Generation) -> None:
    """LMDB's own structure, read without LMDB, which would follow a bad pointer."""
    env = generation.database.handles[0]
    for _ in range(_TRIES):
        commit = env.info()["last_txnid"]
        try:
            fault = structural_fault(generation.path)
        except FileNotFoundError:
            return
        if not fault or not generation.path.exists():  # compacted meanwhile
            return
        if commit == env.info()["last_txnid"]:  # otherwise the pages moved under the walk
            raise DamagedError(generation.path.parent, fault)


def _owners(snapshot: Snapshot, progress: Progress) -> Any:
    """Each row's image. Reading a row tests its checksum."""
    rows = snapshot.counts.rows
    owners = np.empty(rows, np.uint32)
    for start in range(0, rows, _ROWS):
        ids = np.arange(start, min(rows, start + _ROWS))
        owners[ids] = snapshot.places(ids)[:, 0]
        progress("Checking signatures", start + len(ids), rows)
    return owners


def _check_records(snapshot: Snapshot, owners: Any, progress: Progress) -> None:
    def require(holds: object, otherwise: str) -> None:
        if not holds:
            raise DamagedError(snapshot.database.path.parent, otherwise)

    counts, keys = snapshot.counts, snapshot.database.handles[1]["keys"]
    folders = {token(folder) for folder in snapshot.folders()}
    owned = np.zeros(counts.rows, np.bool_)
    # Format 1's metadata columns follow other rules, and nothing reads them.
    used = b"" if snapshot.database.format > 1 else columns.FILES_COLUMN
    images, sums = 0, defaultdict[bytes, int](int)
    revisions: Counter[int] = Counter()
    for record in snapshot.records():
        revisions[record.revision] += 1
        rows = slice(record.first, record.first + record.count)
        mine = np.count_nonzero(owners[rows] == record.first)
        require(mine == record.count > 0, f"{record.key} does not own its signatures")
        owned[rows] = True
        found = snapshot.txn.get(key_hash(record.key), db=keys)
        require(found == id_bytes(record.first), f"{record.key} cannot be found by its key")
        listed = not record.file or token(columns.folder_of(record)) in folders
        require(listed, f"the folder of {record.key} is not listed")
        for chunk, entry in columns.entries(record):
            if chunk.startswith(used):
                sums[chunk] += _digest(entry)
        if (images := images + 1) % 1000 == 0:
            progress("Checking images", images, counts.images)
    require(images == counts.images == snapshot.txn.stat(keys)["entries"], "images are miscounted")
    require(revisions == snapshot.revisions(), "stale images are miscounted")
    live = snapshot.live()
    require(len(live) == counts.live_rows, "signatures are miscounted")
    require(np.array_equal(np.flatnonzero(owned), live), "a signature belongs to no image")
    for chunk, payload in snapshot.table("columns"):
        if chunk.startswith(used):
            entries = np.frombuffer(payload, columns.dtype_of(chunk))
            sums[chunk] -= sum(map(_digest, entries[owned[entries["first"]]].tolist()))
    require(not any(sums.values()), "a column disagrees with the records")


def _digest(entry: tuple[Any, ...]) -> int:
    """Summed, these compare two sets of entries without holding either."""
    return token(repr(entry))
