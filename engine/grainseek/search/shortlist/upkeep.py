"""Keeping a generation's shortlist current: readers follow the file, and writers renew it."""

import math
import os
import threading
from typing import Any

from grainseek.methods.base import Method
from grainseek.runtime.progress import Progress
from grainseek.search.shortlist import model
from grainseek.search.shortlist.lookup import Lookup
from grainseek.search.shortlist.model import Shortlist
from grainseek.search.shortlist.probing import RANKED, SCANNED
from grainseek_store import layout
from grainseek_store.shortlist import NAME
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Generation
lazy from grainseek.search.shortlist.calibration import calibrate
lazy from grainseek.search.shortlist.training import extend, train

LEAST_ROWS = 5_000  # below this a scan takes about a millisecond, and gains nothing from FAISS
_MOST_STRAYS = 2_000  # in the tail, where every search ranks those that fit no cell


def longest_tail(covered: int) -> int:
    """A share of the file, so that rewriting it costs the same for each added row at any size."""
    return max(500, covered // 200)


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
            return {"search": f"exact scan: the shortlist is missing, damaged or old; {remedy}"}
        if lookup is None or lookup.shortlist.work > SCANNED * snapshot.counts.live_rows:
            return {"search": "exact scan", "measured_recall": 1.0}
        shortlist = lookup.shortlist
        codes = max(shortlist.work - RANKED * shortlist.effort.length, 1)
        return {
            "search": "shortlist, then exact",
            "measured_recall": shortlist.recall,
            "dimensions": shortlist.index.d,
            "cells": shortlist.index.nlist,
            "probes": math.ceil(codes * shortlist.index.nlist / shortlist.index.ntotal),
            "shortlist_length": shortlist.effort.length,
            "signatures_outside_shortlist": snapshot.counts.rows - shortlist.covered.rows,
        }

    def renew(self, method: Method, progress: Progress) -> None:
        """Do whatever is due. The caller holds the write lock; searches go on meanwhile."""
        with self._generation.snapshot() as snapshot:
            if not self._wanted(snapshot):
                return
            renewed = self._renewed(self.lookup(snapshot, method), snapshot, method, progress)
        if renewed:
            model.save(self._generation, renewed)
            self._seen, self._lookup = layout.identity(self._path), Lookup(renewed, method)

    def _wanted(self, snapshot: Snapshot) -> bool:
        return snapshot.counts.live_rows >= LEAST_ROWS and self._target < 1

    def _renewed(
        self, lookup: Lookup | None, snapshot: Snapshot, method: Method, progress: Progress
    ) -> Shortlist | None:

        def calibrated(shortlist: Shortlist) -> Shortlist:
            return calibrate(shortlist, snapshot, method, self._target, progress)

        if lookup is not None:
            old = lookup.shortlist
            added, removed = old.trained.changes_until(snapshot)
            worn = added + 2 * removed >= old.trained.live_rows  # doubled, or halved
            changes = sum(old.calibrated.changes_until(snapshot))
            drifting = changes >= max(old.calibrated.live_rows // 10, LEAST_ROWS // 2)
            long = old.covered.changes_until(snapshot)[0] > longest_tail(old.covered.rows)
            if not (worn or drifting or long or lookup.tail(snapshot).strays > _MOST_STRAYS):
                return None
            if not worn and (own := model.load(self._generation)):
                new = extend(own, snapshot, method, progress)
                if not drifting:
                    return new
                # Images of another kind fit the cells badly, which shows as a dearer search.
                if (new := calibrated(new)).work <= 1.5 * old.work:
                    return new
        return calibrated(train(snapshot, method, progress))
