"""Comparing folders with an index, from its files column: no record is read for a file at rest."""

import os
from collections import Counter
from dataclasses import dataclass
from itertools import islice, starmap

import numpy as np
from numpy.typing import NDArray

from grainseek.build.report import Absent
from grainseek.build.walk import ImageFile, Walk, is_within
from grainseek.runtime.progress import Progress
from grainseek_store.columns import FILES_COLUMN
from grainseek_store.records import stamp, token
from grainseek_store.snapshot import Snapshot

_STEP = 4096  # files compared at a time


@dataclass(frozen=True, eq=False)
class Changes:
    fresh: list[ImageFile]
    """Files that the index does not have as they are now."""
    unseen: NDArray[np.void]
    """Entries of the files column that the walk did not confirm, wherever their files lie."""
    folders: dict[int, str]
    """By token, the index's folders that the walk was to cover."""
    unchanged: int


def compare(snapshot: Snapshot, walk: Walk, progress: Progress) -> Changes:
    known = snapshot.column(FILES_COLUMN)
    order = np.argsort(known["stamp"])
    stamps = np.append(known["stamp"][order], np.uint64(2**64 - 1))
    seen, done = np.zeros(len(stamps), np.bool_), 0
    fresh: list[ImageFile] = []
    files = iter(walk)
    while some := list(islice(files, _STEP)):
        now = np.fromiter(starmap(stamp, some), np.uint64, len(some))
        places = np.searchsorted(stamps, now)
        same = stamps[places] == now
        seen[places[same]] = True
        fresh += [ImageFile(*some[i]) for i in np.flatnonzero(~same).tolist()]
        progress("Finding files", done := done + len(some), None)
    below = tuple(os.path.join(root, "") for root in walk.roots)
    folders = {token(f): f for f in snapshot.folders() if os.path.join(f, "").startswith(below)}
    return Changes(fresh, known[np.sort(order[~seen[:-1]])], folders, done - len(fresh))


def absent_folder(walk: Walk, folder: str) -> str | None:
    """The highest folder, at or above this one, that shows no image; None if this one does."""
    highest = folder if folder in walk.unreadable else None
    while folder not in walk.inhabited and any(is_within(folder, root) for root in walk.roots):
        highest, folder = folder, os.path.dirname(folder)
        if highest == folder:
            break
    return highest


def absences(counts: Counter[str]) -> list[Absent]:
    """Why each of some folders shows no image."""

    def cause(folder: str) -> str:
        try:
            os.listdir(folder)
        except FileNotFoundError, NotADirectoryError:
            return "missing"
        except OSError:
            return "unreadable"
        return "empty"

    return [Absent(folder, cause(folder), count) for folder, count in sorted(counts.items())]
