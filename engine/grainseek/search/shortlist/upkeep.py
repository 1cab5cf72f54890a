"""Keeping a generation's shortlist current: readers follow the file, and writers renew it."""

import os
import threading
from typing import Any

from grainseek.methods.base import Method
from grainseek.runtime.progress import Progress
from grainseek.search.shortlist import model
from grainseek.search.shortlist.lookup import Lookup, cost
from grainseek.search.shortlist.model import Shortlist
from grainseek_store import layout
from grainseek_store.shortlist import NAME
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Generation
lazy from grainseek.search.shortlist.calibration import calibrate
lazy from grainseek.search.shortlist.training import extend, train

LEAST_ROWS = 5_000  # below this a scan takes about a millisecond, and gains nothing from FAISS


def longest_tail(covered: int) -> int:
    """A share of the file, so that rewriting it costs the same for each added row at any size."""
    return max(500, covered // 200)


def _usual_cost(shortlist: Shortlist) -> float:
    return cost(shortlist, shortlist.effort.probes, shortlist.effort.length)


class Keeper:
    """The shortlist of one generation, for any number of threads."""

    def __init__(self, generation: Generation, target: float) -> None:
        self._generation, self._target = generation, target
        self._path = str(generation.path / NAME)
        self._seen: object = None
        self._loading: dict[int, threading.Lock] = {}  # by process: a fork may copy a held lock
        self._lookup: Lookup | None = None

    def lookup(self, snapshot: Snapshot, method: Method) -> Lookup | None:
        """What to search this snapshot through, or None to scan it."""
        if not self._wanted(snapshot):
            return None
        if (seen := layout.identity(self._path)) != self._seen:
            self._load(seen, method)
        usable: Lookup | None = snapshot.cache.get("shortlist")
        if (newest := self._lookup) is not usable and (
            newest is None or newest.shortlist.covered.precedes(snapshot)
        ):
            usable = snapshot.cache["shortlist"] = newest
        if usable:
            usable.prober.place_tail(snapshot)
        return usable

    def _load(self, seen: object, method: Method) -> None:
        """One thread loads. The others go on with the old shortlist, or wait for the first."""
        lock = self._loading.setdefault(os.getpid(), threading.Lock())
        if lock.acquire(blocking=self._lookup is None):
            try:
                if seen != self._seen:
                    loaded = model.load(self._generation)
                    self._lookup = Lookup(loaded, method) if loaded else None
                    self._seen = seen
            finally:
                lock.release()

    def describe(self, snapshot: Snapshot, method: Method) -> dict[str, Any]:
        """For `info`."""
        lookup = self.lookup(snapshot, method)
        if lookup is None and self._wanted(snapshot):
            remedy = "`grainseek index` or `grainseek compact` rebuilds it"
            return {"search": f"exact scan: the shortlist is missing or damaged; {remedy}"}
        if lookup is None or _usual_cost(lookup.shortlist) > snapshot.counts.live_rows:
            return {"search": "exact scan", "measured_recall": 1.0}
        shortlist = lookup.shortlist
        return {
            "search": "shortlist, then exact",
            "measured_recall": shortlist.recall,
            "dimensions": shortlist.index.d,
            "cells": shortlist.index.nlist,
            "probes": shortlist.effort.probes,
            "shortlist_length": shortlist.effort.length,
            "signatures_outside_shortlist": snapshot.counts.rows - shortlist.covered.rows,
        }

    def renew(self, method: Method, progress: Progress) -> None:
        """Do whatever is due. The caller holds the write lock; searches go on meanwhile."""
        with self._generation.snapshot() as snapshot:
            if not self._wanted(snapshot):
                return
            lookup = self.lookup(snapshot, method)
            old = lookup.shortlist if lookup else None
            renewed = self._renewed(old, snapshot, method, progress)
        if renewed:
            model.save(self._generation, renewed)
            self._seen, self._lookup = layout.identity(self._path), Lookup(renewed, method)

    def _wanted(self, snapshot: Snapshot) -> bool:
        return snapshot.counts.live_rows >= LEAST_ROWS and self._target < 1

    def _renewed(
        self, old: Shortlist | None, snapshot: Snapshot, method: Method, progress: Progress
    ) -> Shortlist | None:

        def calibrated(shortlist: Shortlist) -> Shortlist:
            return calibrate(shortlist, snapshot, method, self._target, progress)

        if old is not None:
            added, removed = old.trained.changes_until(snapshot)
            worn = added + 2 * removed >= old.trained.live_rows  # doubled, or halved
            changes = sum(old.calibrated.changes_until(snapshot))
            drifting = changes >= max(old.calibrated.live_rows // 10, LEAST_ROWS // 2)
            long = old.covered.changes_until(snapshot)[0] > longest_tail(old.covered.rows)
            if not (worn or drifting or long):
                return None
            if not worn and (own := model.load(self._generation)):
                new = extend(own, snapshot, method, progress)
                if not drifting:
                    return new
                # Images of another kind fit the cells badly, which shows as a dearer search.
                if _usual_cost(new := calibrated(new)) <= 1.5 * _usual_cost(old):
                    return new
        return calibrated(train(snapshot, method, progress))
