"""Bringing an index up to date with folders: moves first, then removals, then what is new."""

from grainseek.build.absence import Drives, WhenAbsent, shelve_gone
from grainseek.build.adding import add_files
from grainseek.build.changes import compare
from grainseek.build.matching import match
from grainseek.build.moves import apply_moves
from grainseek.build.paths import is_within
from grainseek.build.pruning import forget_gone
from grainseek.build.report import Report
from grainseek.build.roots import Folders, Scope, follow
from grainseek.build.sheets.attaching import attach
from grainseek.build.sheets.reading import Sheet
from grainseek.build.walk import Walk
from grainseek.methods.base import Method
from grainseek.query import checks
from grainseek.runtime.progress import Progress
from grainseek.settings import Settings
from grainseek_store.store import Store


def sync(
    store: Store,
    method: Method,
    settings: Settings,
    folders: Folders,
    when_absent: WhenAbsent,
    progress: Progress,
    workers: int | None = None,
    scheduler: str | None = None,
    sheet: Sheet | None = None,
) -> Report:
    """The index is in today's format."""
    workers = None if workers is None else checks.whole(1)("workers", workers)
    scheduler = None if scheduler is None else checks.text("scheduler", scheduler)
    with store.locked():
        with store.generation.snapshot() as snapshot:
            scope = Scope.of(folders, known := snapshot.roots())
            walk = Walk(scope.walked, scope.elsewhere)
            changes = compare(snapshot, scope, walk, progress)
            matches = match(snapshot, changes, scope, workers, progress)
            drives = Drives(snapshot, scope, walk)
        report = Report(unchanged=changes.unchanged, ignored=dict(+walk.ignored))
        follow(store, scope)
        settled = apply_moves(store, matches.moves, report)
        shelve_gone(store, matches, drives, when_absent, report)
        drives.note_entrances(store)
        if changes.spent_notes:
            with store.write() as writer:
                for name in changes.spent_notes:
                    writer.drop_note(name)
        away = [absent.folder for absent in report.absent]
        for path, cause in walk.unreadable.items():
            if path not in known and not is_within(path, *away):
                report.skipped[path] = cause
        files = [file for file in changes.fresh if file.path not in settled]
        add_files(store, method, settings, files, workers, scheduler, progress, report)
        if when_absent == "remove":
            forget_gone(store, scope)
            report.remembered = 0
        follow(store, scope)
        attach(store, sheet, report)
    return report
