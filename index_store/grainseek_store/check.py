"""Verifying all that an index holds, and that its tables agree with each other."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from grainseek_store import columns, shortlist
from grainseek_store.bundle import Bundle, as_bytes, bundles
from grainseek_store.errors import DamagedError
from grainseek_store.pages import structural_fault
from grainseek_store.records import key_hash, stamp, token
from grainseek_store.snapshot import Snapshot
from grainseek_store.state import Counts, State, advance, expand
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
    counts, tables = snapshot.counts, snapshot.database.handles[1]
    folders = {token(folder) for folder in snapshot.folders()}
    stored_ids = map(bytes, snapshot.txn.cursor(tables["records"]).iternext(values=False))
    # Format 1's metadata columns follow other rules. The migration writes them anew.
    with_fields = snapshot.database.format > 1
    lookups = 0
    sums: Counter[bytes] = Counter()
    revisions: Counter[int] = Counter()
    for bundle in bundles(snapshot):
        keys, firsts = bundle.keys(), bundle.firsts
        ids = bundle.ids()
        _require(snapshot, ids == [*islice(stored_ids, len(ids))], "an image's id is altered")
        lookups += _digest(map(operator.add, map(key_hash, keys), ids, strict=True))
        owned = owners[expand(firsts, bundle.counts)] == np.repeat(firsts, bundle.counts)
        _require(snapshot, owned.all(), "an image does not own its signatures")
        files = _file_entries(bundle, keys)
        _require(snapshot, folders.issuperset(files["folder"].tolist()), "a folder is not listed")
        sums[columns.FILES_COLUMN] += _digest(as_bytes(files))
        for column, entries in _field_entries(bundle) if with_fields else ():
            sums[column] += _digest(as_bytes(entries))
        revisions.update(bundle.revisions.tolist())
        progress("Checking images", revisions.total(), counts.images)
    keyed = _digest(map(b"".join, snapshot.txn.cursor(tables["keys"])))
    _require(snapshot, keyed == lookups, "an image cannot be found by its key")
    _require(snapshot, revisions == snapshot.revisions(), "stale images are miscounted")
    _require(snapshot, len(snapshot.live()) == counts.live_rows, "signatures are miscounted")
    for chunk, payload in snapshot.table("columns"):
        if with_fields or chunk.startswith(columns.FILES_COLUMN):
            entries = np.frombuffer(payload, columns.dtype_of(chunk))
            placed = entries["first"] // columns.CHUNK == int.from_bytes(chunk[8:])
            _require(snapshot, placed.all(), "a column is out of order")
            alive = slice(None) if snapshot.alive is None else snapshot.alive[entries["first"]]
            sums[chunk[:8]] -= _digest(as_bytes(entries[alive]))
    _require(snapshot, not any(sums.values()), "a column disagrees with the records")


def _require(snapshot: Snapshot, holds: object, otherwise: str) -> None:
    if not holds:
        raise DamagedError(snapshot.database.path.parent, otherwise)


def _file_entries(bundle: Bundle, keys: list[str]) -> NDArray[np.void]:
    """What the files column should hold."""
    paths, files = [*compress(keys, bundle.is_file.tolist())], bundle.files()
    entries = _entries(columns.FILES, bundle, bundle.is_file)
    facts = (files[name].tolist() for name in ("size", "mtime_ns", "ctime_ns", "inode"))
    stamps = np.fromiter(map(stamp, paths, *facts, strict=True), np.uint64, len(paths))
    entries["stamp"] = (stamps ^ (bundle.revisions[bundle.is_file] - 1)) * (files["resume"] == 0)
    entries["folder"] = [*map(cache(token), map(columns.folder_of, paths))]
    entries[["content", "size"]] = files[["content", "size"]]
    return entries


def _field_entries(bundle: Bundle) -> Iterator[tuple[bytes, NDArray[np.void]]]:
    """What each metadata column should hold."""
    found: dict[str, tuple[list[int], list[object]]] = defaultdict(lambda: ([], []))
    of_text = cache(columns.facts_of)
    for image, meta in enumerate(bundle.metas()):
        for field, value in meta.items():
            images, facts = found[field]
            for item in columns.items_of(value):
                images.append(image)
                facts.append(of_text(item) if type(item) is str else columns.facts_of(item))
    for field, (images, facts) in found.items():
        entries = _entries(columns.META, bundle, images)
        entries[["token", "number", "kind"]] = np.array(facts, columns.FACTS)
        yield columns.meta_column(field), entries


def _entries(dtype: np.dtype[np.void], bundle: Bundle, images: Any) -> NDArray[np.void]:
    entries = np.empty(len(firsts := bundle.firsts[images]), dtype)
    entries["first"], entries["count"] = firsts, bundle.counts[images]
    return entries


def _digest(entries: Iterable[bytes]) -> int:
    """Summed, these compare two sets of entries without holding either."""
    return sum(map(xxh3_64_intdigest, entries))
