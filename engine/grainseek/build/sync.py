"""Bringing an index up to date with folders: moves first, then removals, then what is new."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from grainseek.build.adding import add_files
from grainseek.build.changes import Changes, absences, absent_folder, compare
from grainseek.build.moves import apply_moves, find_moves, is_foreign
from grainseek.build.report import Report
from grainseek.build.sheets.attaching import attach
from grainseek.build.sheets.reading import Sheet
from grainseek.build.walk import ImageFile, Walk, is_within
from grainseek.errors import GrainseekError, UsageError
from grainseek.methods.base import Method
from grainseek.runtime.progress import Progress
from grainseek.settings import Settings
from grainseek_store.layout import is_index
from grainseek_store.store import Store

# What becomes of the images of a folder that is missing, unreadable or empty.
WhenAbsent = Literal["keep", "hide", "remove"]


def roots_of(folders: Iterable[str | os.PathLike[str]], known: Sequence[str] = ()) -> list[str]:
    """The real paths of folders to sync. One that is not there must be part of a `known` one."""
    roots = {os.path.realpath(os.fsdecode(folder)): folder for folder in folders}
    for root, given in roots.items():
        if not os.fspath(given):
            raise UsageError("a folder's name is empty")
        if os.path.isfile(root):
            raise UsageError(f"{given}: a file, not a folder. Give the folder that holds it.")
        if is_index(root):
            raise UsageError(f"{given}: an index, not a folder of images. The index comes first.")
        related = any(is_within(root, other) or is_within(other, root) for other in known)
        if not related and not os.path.isdir(root):
            raise GrainseekError(f"{given}: no such folder. Check the path, or mount its drive.")
    return list(roots)


def sync(
    store: Store,
    method: Method,
    settings: Settings,
    folders: Sequence[str | os.PathLike[str]],
    when_absent: WhenAbsent,
    progress: Progress,
    workers: int | None = None,
    scheduler: str | None = None,
    meta: str | os.PathLike[str] | None = None,
) -> Report:
    """The caller holds the write lock."""
    sheet = None if meta is None else Sheet.read(meta)
    if workers is not None and workers < 1:
        raise UsageError(f"workers {workers}: give at least 1")
    with store.generation.snapshot() as snapshot:
        known = snapshot.roots()
        given = roots_of(folders, known) if folders else known
        inner = [root for root in known if any(is_within(root, other) for other in given)]
        walk = Walk(sorted({*given, *inner}))
        changes = compare(snapshot, walk, progress)
        moves = find_moves(snapshot, changes, workers, progress)
    _set_roots(store, {*known, *filter(os.path.isdir, given)})
    report = Report(unchanged=changes.unchanged, ignored=dict(+walk.ignored))
    settled = apply_moves(store, moves)
    report.moved = sum(old.key != new.path for old, new in moves)
    report.unchanged += sum(old.key == new.path and old.key in settled for old, new in moves)
    files = [file for file in changes.fresh if file.path not in settled]
    _remove_lost(store, walk, changes, when_absent, report)
    away = [absent.folder for absent in report.absent]
    for path, cause in walk.unreadable.items():
        if path not in known and not any(is_within(path, folder) for folder in away):
            report.skipped[path] = cause
    _forget_roots(store)
    files = _own(store, files, report)
    add_files(store, method, settings, files, workers, scheduler, progress, report)
    attach(store, sheet, report)
    return report


def _remove_lost(
    store: Store, walk: Walk, changes: Changes, when_absent: WhenAbsent, report: Report
) -> None:
    fresh = {file.path for file in changes.fresh} if len(changes.unseen) else set()
    absent: Counter[str] = Counter()
    deleted, hidden = [], []
    with store.generation.snapshot() as snapshot:
        for first, folder in changes.unseen[["first", "folder"]].tolist():
            if folder not in changes.folders:
                continue
            if snapshot.alive is not None and not snapshot.alive[first]:
                continue  # another file was moved over it
            if (key := snapshot.record(first).key) in fresh:
                continue
            away = absent_folder(walk, changes.folders[folder])
            if when_absent == "remove" or not (away or key in walk.unreadable):
                deleted.append(first)
                continue
            if away:
                absent[away] += 1
            if when_absent == "hide":
                hidden.append(first)
        if deleted or hidden:
            with store.write() as writer:
                for first in deleted:
                    writer.remove(snapshot.record(first))
                for first in hidden:
                    writer.shelve(snapshot.record(first))
    report.removed, report.absent = len(deleted), absences(absent)


def _set_roots(store: Store, roots: set[str]) -> None:
    with store.generation.snapshot() as snapshot:
        same = roots == set(snapshot.roots())
    if not same:
        with store.write() as writer:
            writer.set_roots(sorted(roots))


def _forget_roots(store: Store) -> None:
    """A folder is forgotten once it is gone and nothing in the index lies there."""
    with store.generation.snapshot() as snapshot:
        roots = {r for r in snapshot.roots() if os.path.isdir(r) or len(snapshot.files_under(r))}
    _set_roots(store, roots)


def _own(store: Store, files: list[ImageFile], report: Report) -> list[ImageFile]:
    """The files whose paths are not keys that were added from Python."""
    with store.generation.snapshot() as snapshot:
        foreign = {f.path for f in files if snapshot.counts.images and is_foreign(snapshot, f.path)}
    report.unchanged += len(foreign)
    return [file for file in files if file.path not in foreign]
