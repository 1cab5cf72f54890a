"""Telling a file that is gone from one whose drive is away, and dealing with each."""

import json
import os
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import PurePath
from typing import Literal

from grainseek.build.matching import Lost, Matches
from grainseek.build.paths import inode_of, is_within, on_disk, real
from grainseek.build.report import Absent, Report
from grainseek.build.roots import Scope
from grainseek.build.walk import Walk
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Store
from grainseek_store.writer import Writer

# What becomes of the images of a drive that is away.
type WhenAbsent = Literal["keep", "hide", "remove"]

_ENTRANCE = "entrance:"  # notes of a folder's inode when it last had images, and if it was a link


class Drives:
    """Which parts of the followed folders are away, by a finished walk."""

    def __init__(self, snapshot: Snapshot, scope: Scope, walk: Walk) -> None:
        self._walk, self._roots = walk, scope.followed
        self._noted = dict(snapshot.notes(_ENTRANCE))
        self.away_above = cache(self._away_above)

    def _away_above(self, folder: str) -> str | None:
        """The highest folder, at or above this one, that is out of reach."""
        if is_within(target := real(folder), *self._roots):
            folder = target
        above = map(str, [*reversed(PurePath(folder).parents), folder])
        return next((f for f in above if is_within(f, *self._roots) and self._is_away(f)), None)

    def _is_away(self, folder: str) -> bool:
        inode, path = inode_of(folder), on_disk(folder)
        if os.path.lexists(path) and (inode is None or folder in self._walk.unreadable):
            return True
        if folder in self._walk.inhabited:
            return False
        if note := self._noted.get(_ENTRANCE + folder):
            # An empty mount point is another folder than the one that was mounted on it.
            noted, was_link = json.loads(note)
            return bool(inode != noted and (os.path.islink(path) or not was_link))
        return self._is_outermost(folder)

    def _is_outermost(self, folder: str) -> bool:
        return not is_within(folder, *(root for root in self._roots if root != folder))

    def may_be_there(self, key: str) -> bool:
        """For a file that could not be looked at. A link to a plainly deleted file is gone."""
        if key not in self._walk.unreadable:
            return False
        try:
            os.stat(on_disk(key))
        except FileNotFoundError, NotADirectoryError:
            if is_within(folder := os.path.dirname(real(key)), *self._roots):
                return self.away_above(folder) is not None
            with suppress(OSError):
                return not os.listdir(on_disk(folder))
        except OSError:
            pass
        return True

    def note_entrances(self, store: Store) -> None:
        walk, notes = self._walk, {}
        for folder in walk.inhabited & walk.entrances.keys():
            is_link = os.path.islink(on_disk(folder))
            if is_link or self._is_outermost(folder) or os.path.ismount(on_disk(folder)):
                notes[_ENTRANCE + folder] = json.dumps([walk.entrances[folder], is_link]).encode()
        ordinary = [
            name
            for name in self._noted.keys() - notes.keys()
            if (folder := name.removeprefix(_ENTRANCE)) in walk.inhabited
            and is_within(folder, *walk.roots)
        ]
        if ordinary or not notes.items() <= self._noted.items():
            with store.write() as writer:
                for name in ordinary:
                    writer.drop_note(name)
                for note in notes.items():
                    writer.put_note(*note)


def shelve_gone(
    store: Store, matches: Matches, drives: Drives, when_absent: WhenAbsent, report: Report
) -> None:
    absent: Counter[str] = Counter()
    gone, hidden = [*matches.replaced], []
    for lost in matches.gone:
        away = drives.away_above(os.path.dirname(lost.key))
        if when_absent == "remove" or not (away or drives.may_be_there(lost.key)):
            gone.append(lost)
            continue
        if away:
            absent[away] += 1
        if when_absent == "hide":
            hidden.append(lost)
    report.absent = [Absent(f, _cause(f), count) for f, count in sorted(absent.items())]
    if gone or hidden:
        with store.write() as writer:
            for lost in gone:
                _shelve(writer, lost, report)
            for lost in hidden:
                _shelve(writer, lost, Report())


def _shelve(writer: Writer, lost: Lost, report: Report) -> None:
    record = writer.find(lost.key)
    if record is None or record.first != lost.first:
        return  # a move has displaced it already
    report.removed += 1
    if lost.place and lost.place != lost.key and _join(writer, record, writer.find(lost.place)):
        writer.remove(record)
    else:
        writer.shelve(record)
        report.remembered += bool(record.meta)


def _join(writer: Writer, record: Record, twin: Record | None) -> bool:
    """One file was indexed by two routes. Returns whether its twin now has all its metadata."""
    if not (twin and twin.file and record.file and twin.file.content == record.file.content):
        return False
    writer.update(twin, replace(twin, meta=record.meta | twin.meta))
    return record.meta | twin.meta == twin.meta | record.meta


def _cause(folder: str) -> str:
    try:
        os.listdir(on_disk(folder))
    except FileNotFoundError, NotADirectoryError:
        return "missing"
    except OSError:
        return "unreadable"
    return "empty"
