"""`learn`: give some indexes one new metric, without stopping their searches."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import Any

from grainseek import methods
from grainseek.errors import UsageError
from grainseek.learning.report import Report
from grainseek.metadata import fields
from grainseek.metadata.labels import label_of
from grainseek.methods.base import Method
from grainseek.query import checks
from grainseek.runtime.progress import Progress
from grainseek.search.local import Local, LocalView
from grainseek.settings import header_for
from grainseek_store.compaction import compact
from grainseek_store.store import Generation, Store
lazy from grainseek.learning.fitting import fit
lazy from grainseek.learning.sample import sample_of
lazy from grainseek.methods.color import Weighing


def learn(
    stores: Sequence[Store],
    label: str | None,
    by_folder: bool,
    reset: bool,
    weights_of: Method | None,
    progress: Progress,
) -> Report:
    """Learning always starts from the package's weights, so learning again does not compound."""
    label = None if label is None else checks.text("label", label)
    by_folder, reset = checks.flag("by_folder", by_folder), checks.flag("reset", reset)
    if (label is not None) + by_folder + reset + (weights_of is not None) > 1:
        raise UsageError("give only one of a label, by-folder, reset and another index's weights")
    stores = [*{store.folder.resolve(): store for store in stores}.values()]
    with ExitStack() as stack:
        for store in sorted(stores, key=lambda store: store.folder.resolve()):
            stack.enter_context(store.locked())
        stock = _stock([Local(store.generation) for store in stores], weights_of)
        if reset:
            return _give(stores, stock, None, progress)
        if weights_of is not None:
            return _give(stores, weights_of, "another index's weights", progress)
        progress("Learning", 0, None)
        weights, report = _fitted(stores, stock, label, by_folder)
        if weights:
            _switch(stores, methods.build(stock.name, weights), _origin(report, label), progress)
        return report


def _stock(sources: Sequence[Local], given: Method | None) -> Method:
    first = sources[0].method
    if not first.lenient:
        raise UsageError(
            f"{sources[0].name}: the distance of {first.name} is fixed by its definition. "
            "Only the methods color and gray can learn."
        )
    if given is not None and not isinstance(given, Method):
        raise UsageError(f"weights_of {given!r:.80}: give another index's `method`")
    for other in [*(source.method for source in sources), given or first]:
        if other.name != first.name:
            raise UsageError(f"the methods {first.name} and {other.name} cannot share weights")
    return methods.method(first.name)


def _fitted(
    stores: Sequence[Store], stock: Method, label: str | None, by_folder: bool
) -> tuple[dict[str, Any] | None, Report]:
    labelled = label is not None or by_folder
    with ExitStack() as stack:
        views = [
            LocalView(Local(store.generation), stack.enter_context(store.generation.snapshot()))
            for store in stores
        ]
        sample = sample_of(views, stock, partial(label_of, field=label) if labelled else None)
        if labelled and not (sample.labels >= 0).any():
            known = {name for view in views for name in fields.names(view.snapshot)}
            raise UsageError(
                "no image lies in a folder. Give the field that holds the labels."
                if label is None
                else fields.no_such_field(label, known - {label})
            )
    if sample.labels.max(initial=-1) == 0:
        raise UsageError("the labelled images are all of one class. Label two or more, or none.")
    weighing, report = fit(Weighing(**stock.weights), sample)
    return weighing.weights if weighing else None, report


def _origin(report: Report, label: str | None) -> str:
    if not report.labelled:
        return f"{report.images:,} images, with no labels"
    labels = "their folders" if label is None else f"the field {label}"
    return f"{report.images:,} images, labelled by {labels}"


def _give(
    stores: Sequence[Store], method: Method, origin: str | None, progress: Progress
) -> Report:
    weights = header_for(Local(stores[0].generation).settings, method).weights
    others = [store for store in stores if store.generation.header.weights != weights]
    _switch(others, method, origin, progress)
    reason = None if others else "The weights were these already."
    return Report(bool(others), reason, sum(map(_images, stores)))


def _switch(
    stores: Sequence[Store], method: Method, origin: str | None, progress: Progress
) -> None:
    """Every index is rewritten before any is switched, so shards disagree only for a moment."""
    if not stores:
        return
    store, *rest = stores
    learned = {
        "learned_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "learned_from": origin,
        "images_when_learned": _images(store),
    }

    def prepare(new: Generation) -> None:
        Local(new).renew(progress)
        _switch(rest, method, origin, progress)

    header = header_for(Local(store.generation).settings, method, learned if origin else None)
    compact(store, prepare, header, method.reweigh)


def _images(store: Store) -> int:
    with store.generation.snapshot() as snapshot:
        return snapshot.counts.images
