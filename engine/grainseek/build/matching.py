"""Telling which of the index's images each fresh file is, and so whose metadata it gets.

The evidence, from the strongest: the same bytes at the same path; the same inode and bytes, as a
rename leaves them; the same bytes, once their old path has let go of them; the same path.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from grainseek.build.changes import Changes
from grainseek.build.paths import inode_of, on_disk, real
from grainseek.build.roots import Scope
from grainseek.build.walk import ImageFile, Walk
from grainseek.runtime.files import content_of
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import batched, in_order
from grainseek_store.records import File, Record, Shelved
from grainseek_store.snapshot import Snapshot


@dataclass(frozen=True, slots=True, eq=False)
class Lost:
    """An image whose file is no longer as, or where, it was."""

    key: str
    first: int
    file: File
    described: bool
    place: str | None
    """Its path today, which differs if a folder became a link. None once it has left for good."""
    shelved: Shelved | None = None


class Move(NamedTuple):
    old: Lost
    new: ImageFile
    edited: bool = False


class Matches(NamedTuple):
    moves: list[Move]
    gone: list[Lost]
    """Live images within the sync's scope that no file continues."""
    replaced: list[Lost]
    """Those whose path holds another picture, while they lie outside the scope."""


def match(
    snapshot: Snapshot, changes: Changes, scope: Scope, workers: int | None, progress: Progress
) -> Matches:
    """Only a file with the size of a lost one is read."""
    fresh, real_folder = {file.path: file for file in changes.fresh}, cache(real)

    def lost_of(record: Record, shelved: Shelved | None = None) -> Lost:
        assert record.file
        place: str | None = record.key
        if shelved and not shelved.waiting:
            place = None
        elif record.key not in fresh:
            folder, name = os.path.split(record.key)
            place = os.path.join(real_folder(folder), name)
            if place != record.key and place not in fresh and snapshot.find(place) is None:
                place = None
        return Lost(record.key, record.first, record.file, bool(record.meta), place, shelved)

    missed = [lost_of(snapshot.record(first)) for first in changes.missed["first"].tolist()]
    if not fresh:
        return Matches([], missed, [])
    pairing = _Pairing(missed, fresh)
    pairing.take_untouched()
    pairing.lost += [lost_of(shelved.record, shelved) for shelved in snapshot.shelved()]
    sizes = {*changes.beyond["size"].tolist(), *(lost.file.size for lost in pairing.lost)}
    contents = _hashed([f for f in pairing.files.values() if f.size in sizes], workers, progress)
    suspects = np.isin(changes.beyond["content"], np.array([*contents.values()], np.uint64))
    for first in changes.beyond["first"][suspects].tolist():
        lost = lost_of(snapshot.record(first))
        if lost.place in fresh or _has_left(lost):
            pairing.lost.append(lost)

    pairing.take_in_place(contents)
    pairing.take_renamed(contents)
    away = pairing.drop_found_in(scope.elsewhere, contents, snapshot)
    pairing.take_copies(contents)
    pairing.take_edits({*missed})
    moved = {move.old for move in pairing.moves}
    replaced = {lost for lost in away if lost.place in fresh}
    gone = [lost for lost in missed if lost not in moved and lost not in replaced]
    return Matches(pairing.moves, gone, [lost for lost in missed if lost in replaced])


def _has_left(lost: Lost) -> bool:
    """Whether a file outside the walk is gone, or another has taken its name."""
    inode = inode_of(lost.key, follow_links=False)
    return inode is None or lost.file.inode not in (0, inode)


class _Pairing:
    """Each step pairs some of the lost images and fresh files, and leaves the rest to the next."""

    def __init__(self, lost: Iterable[Lost], fresh: dict[str, ImageFile]) -> None:
        self.lost, self.files, self._fresh = [*lost], dict(fresh), fresh
        self.moves: list[Move] = []

    def take_untouched(self) -> None:
        """Some drives number their inodes anew at each mount, which is no reason to read all."""

        def times(file: File | ImageFile) -> tuple[int, int, int]:
            return file.size, file.mtime_ns, file.ctime_ns

        alike = Counter(times(lost.file) for lost in self.lost)

        def untouched(old: Lost, new: ImageFile) -> bool:
            told_apart = old.file.inode == new.inode or alike[times(new)] == 1
            return old.key == new.path and times(old.file) == times(new) and told_apart

        self._take_at_places(self.lost, untouched)

    def take_in_place(self, contents: dict[str, int]) -> None:
        self._take_at_places(self.lost, lambda old, new: old.file.content == contents.get(new.path))

    def take_renamed(self, contents: dict[str, int]) -> None:
        self._take(self.lost, contents, lambda file: (file.inode, file.mtime_ns))

    def take_edits(self, missed: set[Lost]) -> None:
        stayed = [lost for lost in self.lost if lost in missed or lost.place != lost.key]
        self._take_at_places(stayed, lambda old, new: True, edited=True)

    def take_copies(self, contents: dict[str, int]) -> None:
        """A copy does not take the place of a file that was edited, or is still there."""
        lost_contents = {lost.file.content for lost in self.lost}

        def is_free(lost: Lost) -> bool:
            if lost.place in self.files:
                return contents.get(lost.place) in lost_contents
            if lost.place is None or lost.place in self._fresh:
                return lost.place in (None, lost.key)
            return inode_of(lost.place) is None

        before = len(self.moves)
        self._take([*filter(is_free, self.lost)], contents, lambda file: None)
        # Bytes that nobody described, written over a file that stays, are an edit of that file.
        described = {lost.place for lost in self.lost if lost.described}
        moves, self.moves[before:] = self.moves[before:], []
        for old, new, _ in moves:
            if old.described or new.path not in described:
                self.moves.append(Move(old, new))
            else:
                self.lost.append(old)
                self.files[new.path] = new

    def drop_found_in(
        self, roots: Sequence[str], contents: dict[str, int], snapshot: Snapshot
    ) -> set[Lost]:
        """Before metadata goes to a mere copy or successor, look for the file itself in `roots`."""
        copies = {contents.get(path) for path in self.files}
        doubtful = defaultdict(list)
        for lost in self.lost if roots else ():
            successor, file = self.files.get(lost.place or ""), lost.file
            in_place = successor and successor.inode == file.inode
            if lost.described and not in_place and (successor or file.content in copies):
                doubtful[file.size, file.mtime_ns, file.inode].append(lost)
        away: set[Lost] = set()
        for path, size, mtime_ns, _, inode in Walk(roots) if doubtful else ():
            if alike := doubtful.get((size, mtime_ns, inode)):
                known = snapshot.find(path)  # a hard link may be an image of its own
                if not (known and known.file and known.file.inode == inode):
                    away.update(alike)
        self.lost = [lost for lost in self.lost if lost not in away]
        return away

    def _take(
        self,
        lost: list[Lost],
        contents: dict[str, int],
        mark: Callable[[File | ImageFile], Hashable],
    ) -> None:
        """Pair by bytes and a mark.

        Among equals, the one that had the very path goes first, then those that have only just
        left, and of these the ones whose paths end most alike.
        """
        present = {*contents.values()}
        lost = [old for old in lost if old.file.content in present]
        lost.sort(key=lambda old: (old.described, not old.shelved, -old.first))
        for earlier_too, parts in [(True, 0), *product((False, True), (4, 3, 2, 1, None))]:
            waiting: dict[Hashable, list[Lost]] = defaultdict(list)
            for old in lost:
                if earlier_too or not old.shelved:
                    waiting[old.file.content, mark(old.file), _ending(old.key, parts)].append(old)
            moves = [
                Move(alike.pop(), new)
                for path, new in (self.files.items() if waiting else ())
                if (alike := waiting.get((contents.get(path), mark(new), _ending(path, parts))))
            ]
            lost = self._accept(moves, lost)

    def _take_at_places(
        self, lost: list[Lost], fits: Callable[[Lost, ImageFile], bool], edited: bool = False
    ) -> None:
        moves: dict[str, Move] = {}
        for old in sorted(lost, key=lambda old: old.place != old.key):
            if (new := self.files.get(old.place or "")) and fits(old, new):
                moves.setdefault(new.path, Move(old, new, edited))
        self._accept([*moves.values()], lost)

    def _accept(self, moves: list[Move], among: list[Lost]) -> list[Lost]:
        """Returns those of `among` that are still lost."""
        paired = {move.old for move in moves}
        self.moves += moves
        self.lost = [lost for lost in self.lost if lost not in paired]
        for move in moves:
            del self.files[move.new.path]
        return [lost for lost in among if lost not in paired]


def _ending(path: str, parts: int | None) -> str:
    """The last parts of a path; 0 stands for all."""
    return "" if parts is None else os.sep.join(path.split(os.sep)[-parts:])


def _hashed(files: list[ImageFile], workers: int | None, progress: Progress) -> dict[str, int]:
    contents: dict[str, int] = {}
    for some in in_order(_hash_all, batched(files, 16), workers):
        contents |= some
        progress("Looking for moved files", len(contents), len(files))
    return contents


def _hash_all(files: Sequence[ImageFile]) -> dict[str, int]:
    contents = {}
    for file in files:
        try:
            contents[file.path] = content_of(on_disk(file.path))
        except OSError:
            continue  # extraction will meet the same fault, and name it
    return contents
