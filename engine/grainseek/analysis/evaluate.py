"""Score a method on labelled images: index them, then search for each one as `search` would."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from grainseek import methods
from grainseek.analysis.rates import Numbers, Scores, score
from grainseek.build.walk import Walk
from grainseek.errors import GrainseekError, ImageError, UsageError
from grainseek.images.drawings import is_drawing
from grainseek.index import Index, PathLike
from grainseek.query.request import CHOOSING, Options, Request
from grainseek.query.resolve import of_image
from grainseek.query.view import Query
from grainseek.runtime.progress import Progress, silent
from grainseek.runtime.threads import in_order

_JOB = 8  # images for a thread at a time
_CURVE_DEPTH = 4


@dataclass(frozen=True)
class Evaluation(Scores):
    method: str
    options: dict[str, Any]
    """Every option that bears on the figures."""
    signature_ms: float
    """Processor time an image, to read it and compute its signatures as a query."""
    search_ms: float
    """Processor time an image, to find its c - 1 nearest."""
    skipped: tuple[str, ...]
    """Each file left out, with the cause."""


def evaluate(
    folder: PathLike,
    method: str = methods.DEFAULT,
    *,
    long_curve: bool = False,
    range: tuple[float, float] | None = None,
    bands: tuple[int, ...] | None = None,
    crop: tuple[int, int, int, int] | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Evaluation:
    """Score a method on a folder that has one subfolder a class.

    With `long_curve`, a second search takes precision and recall to four times the class's size.
    `range`, `bands` and `crop` are as for `Index.create`, and `options` as for a search.
    """
    request = Request(**options)
    if fixed := [name for name in CHOOSING if options.get(name) is not None]:
        raise UsageError(f"{fixed[0]}: an evaluation chooses its own examples and hits")
    ranking = {n: getattr(request, n) for n in Options.__annotations__ if n not in CHOOSING}
    ranking = {n: v for n, v in ranking.items() if isinstance(v, bool) or v != getattr(Request, n)}
    classes, skipped = _labelled_files(os.fspath(folder))
    _check(folder, list(classes.values()), skipped)
    with (
        tempfile.TemporaryDirectory(prefix="grainseek-eval-") as scratch,
        Index.create(Path(scratch, "index"), method, range=range, bands=bands, crop=crop) as index,
    ):
        index.warmup()  # so that no time below includes compiling
        trial = _Trial(index, request, progress)
        skipped += trial.add(list(classes))
        _check(folder, [classes[file] for file in trial.files], skipped)
        names = sorted({classes[file] for file in trial.files})
        numbers = {name: number for number, name in enumerate(names)}
        labels = np.array([numbers[classes[file]] for file in trial.files])
        depth = _CURVE_DEPTH if long_curve else 1
        scores = score(names, labels, trial.rankings(np.bincount(labels)[labels] - 1, depth), depth)
    return Evaluation(
        **vars(scores),
        method=method,
        options=ranking | {"range": range, "bands": bands, "crop": crop},
        signature_ms=1000 * float(np.mean(trial.signature_times)),
        search_ms=1000 * float(np.mean(trial.search_times)),
        skipped=tuple(skipped),
    )


def _labelled_files(folder: str) -> tuple[dict[str, str], list[str]]:
    """The class of each file that `index` would find, and a message for each that has none."""
    walk, classes, skipped = Walk([folder]), {}, []
    for file in filterfalse(is_drawing, walk.paths()):
        top, *below = Path(file).relative_to(folder).parts
        if below:
            classes[file] = top
        else:
            skipped.append(f"{file}: lies in no class's folder")
    if folder in walk.unreadable:
        raise GrainseekError(f"{folder}: {walk.unreadable[folder]}")
    return classes, [*skipped, *(f"{path}: {cause}" for path, cause in walk.unreadable.items())]


def _check(folder: PathLike, labels: Sequence[str], skipped: Sequence[str]) -> None:
    if not 2 <= len(set(labels)) < len(labels):
        first = f" ({len(skipped):,} skipped, such as {skipped[0]})" if skipped else ""
        raise GrainseekError(
            f"{folder}: nothing to score{first}. Give a folder with one subfolder a class: "
            "at least two classes, one of them with two images or more."
        )


class _Trial:
    """The two passes over the images. Image i is `files[i]`, in row i, under the key `str(i)`."""

    def __init__(self, index: Index, request: Request, progress: Progress) -> None:
        self.index, self.request, self.progress = index, request, progress
        self.files: list[str] = []
        self.signature_times: list[float] = []
        self.search_times: list[float] = []
        # Plain queries are kept from the first pass. Turned and zoomed ones would not fit.
        self._posed = request.any_rotation or request.any_scale
        self._queries: list[Query] = []

    def add(self, files: Sequence[str]) -> list[str]:
        """Index the files. Returns what was wrong with those that could not be read."""
        method, reading, skipped = self.index.method, self.index.settings.reading, []

        def describe(i: int) -> Query | ImageError:
            try:
                if self._posed:
                    return Query(method.describe([method.prepare(files[i], reading)]))
                return self._query(files[i])
            except ImageError as error:
                return error.with_traceback(None)

        for file, query in zip(files, self._each("reading", describe, len(files)), strict=True):
            if isinstance(query, ImageError):
                skipped.append(str(query))
            else:
                self.files.append(file)
                self._queries.append(query)
        if self._queries:
            plain = np.array([query.signatures[0] for query in self._queries])
            self.index.add_signatures(map(str, range(len(plain))), plain)
        return skipped

    def rankings(self, others: Numbers, depth: int) -> Iterator[tuple[int, Numbers]]:
        """Each image i that has `others[i]` in its class, with `depth` times that many nearest."""
        asked = np.flatnonzero(others).tolist()

        def rank(n: int) -> tuple[int, Numbers]:
            i = asked[n]
            query = self._query(self.files[i]) if self._posed else self._queries[i]
            start = time.thread_time()
            nearest = self._nearest(i, query, int(others[i]))
            self.search_times.append(time.thread_time() - start)
            if depth > 1:  # k can change the order of a refined search, so the first hits stay
                more = self._nearest(i, query, depth * int(others[i]))
                nearest = np.concatenate([nearest, more[~np.isin(more, nearest)]])
            return i, nearest

        return self._each("searching", rank, len(asked))

    def _query(self, file: str) -> Query:
        start = time.thread_time()
        query = of_image(self.index.method, self.index.settings, file, self.request)
        self.signature_times.append(time.thread_time() - start)
        return query

    def _nearest(self, image: int, query: Query, k: int) -> Numbers:
        request = self.request.but(k=k, exclude=str(image))
        return self.index.survey().nearest([query], request)[0][0]

    def _each[T](self, task: str, work: Callable[[int], T], count: int) -> Iterator[T]:
        jobs = (range(first, min(first + _JOB, count)) for first in range(0, count, _JOB))
        done = 0
        for results in in_order(lambda job: [work(i) for i in job], jobs):
            done += len(results)
            self.progress(f"{self.index.method.name}: {task}", done, count)
            yield from results
