"""Comparing folders with an index, from its files column: no record is read for a file at rest."""

import os
from dataclasses import dataclass
from itertools import islice, starmap

import numpy as np
from numpy.typing import NDArray

from grainseek.build.paths import is_within
from grainseek.build.roots import Scope
from grainseek.build.walk import ImageFile, Walk
from grainseek.images import REVISION
from grainseek.runtime.progress import Progress
from grainseek_store.columns import FILES_COLUMN
from grainseek_store.records import id_bytes, stamp, token
from grainseek_store.snapshot import Snapshot

_STEP = 4096  # files compared at a time
_DRAWING = "drawing:"  # notes that spare a sync from opening Grainseek's own pictures again


@dataclass(frozen=True, eq=False)
class Changes:
    fresh: list[ImageFile]
    """Files that the index does not have as they are now, or has by earlier rules for reading."""
    missed: NDArray[np.void]
    """Entries of the files column that the walk was to confirm, and did not."""
    beyond: NDArray[np.void]
    """The entries of files that lie outside the walk."""
    unchanged: int
    spent_notes: list[str]


def compare(snapshot: Snapshot, scope: Scope, walk: Walk, progress: Progress) -> Changes:
    known = snapshot.column(FILES_COLUMN)
    order = np.argsort(known["stamp"])
    stamps = np.append(known["stamp"][order], np.uint64(2**64 - 1))
    seen, done = np.zeros(len(stamps), np.bool_), 0
    fresh: list[ImageFile] = []
    files = iter(walk)
    while some := list(islice(files, _STEP)):
        now = np.fromiter(starmap(stamp, some), np.uint64, len(some)) ^ np.uint64(REVISION - 1)
        places = np.searchsorted(stamps, now)
        same = stamps[places] == now
        seen[places[same]] = True
        fresh += [ImageFile(*some[i]) for i in np.flatnonzero(~same).tolist()]
        progress("Finding files", done := done + len(some), None)
    unseen, below = known[np.sort(order[~seen[:-1]])], [os.path.join(f, "") for f in scope.covered]
    folders = [token(f) for f in snapshot.folders() if os.path.join(f, "").startswith((*below,))]
    covered = np.isin(unseen["folder"], np.array(folders, np.uint64))
    drawn = {*snapshot.notes(_DRAWING)}
    drawings = {file for file in fresh if drawing_note(file) in drawn} if drawn else set()
    spent = [name for name, _ in drawn - {*map(drawing_note, drawings)}]
    spent = [name for name in spent if is_within(name.removeprefix(_DRAWING), *scope.covered)]
    fresh = [file for file in fresh if file not in drawings]
    unchanged = done - len(fresh) - len(drawings)
    if snapshot.counts.images > len(known):
        # Keys that were added from Python are not a sync's to touch.
        own = [f for f in fresh if (record := snapshot.find(f.path)) is None or record.file]
        fresh, unchanged = own, unchanged + len(fresh) - len(own)
    return Changes(fresh, unseen[covered], unseen[~covered], unchanged, spent)


def drawing_note(file: ImageFile) -> tuple[str, bytes]:
    return _DRAWING + file.path, id_bytes(stamp(*file))
