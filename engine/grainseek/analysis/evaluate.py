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
from grainseek.analysis import splits
from grainseek.analysis.rates import RATES, Numbers, Scores, score
from grainseek.build.paths import checked_path
from grainseek.build.walk import Walk
from grainseek.errors import GrainseekError, ImageError, UsageError
from grainseek.images.drawings import is_drawing
from grainseek.index import Index, PathLike
from grainseek.methods.base import Method
from grainseek.query import checks
from grainseek.query.request import CHOOSING, Options, Request
from grainseek.query.resolve import of_image
from grainseek.query.view import Query
from grainseek.runtime.arrays import Floats
from grainseek.runtime.progress import Progress, silent
from grainseek.runtime.threads import in_order
from grainseek.tiling.tiles import rows_of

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
    before: dict[str, float] | None
    """With `learn`, the four rates on the same folds without it."""


def evaluate(
    folder: PathLike,
    method: str = methods.DEFAULT,
    *,
    learn: bool = False,
    by_folder: bool = False,
    group: str | None = None,
    long_curve: bool = False,
    range: tuple[float, float] | None = None,
    bands: tuple[int, ...] | None = None,
    crop: tuple[int, int, int, int] | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Evaluation:
    """Score a method on a folder that has one subfolder a class.

    With `learn`, each of four folds queries an index that has learned from the other three, and
    with `by_folder`, from their classes too. Images in whose paths the regular expression `group`
    matches alike stay out of each other's results, and in one fold.
    With `long_curve`, a second search takes precision and recall to four times the class's size.
    `range`, `bands` and `crop` are as for `Index.create`, and `options` as for a search.
    """
    request = Request(**options)
    if fixed := [name for name in CHOOSING if options.get(name) is not None]:
        raise UsageError(f"{fixed[0]}: an evaluation chooses its own examples and hits")
    ranking = {n: getattr(request, n) for n in Options.__annotations__ if n not in CHOOSING}
    ranking = {n: v for n, v in ranking.items() if isinstance(v, bool) or v != getattr(Request, n)}
    by_folder = checks.flag("by_folder", by_folder)
    learn = checks.flag("learn", learn) or by_folder
    depth = _CURVE_DEPTH if checks.flag("long_curve", long_curve) else 1
    pattern = None if group is None else splits.checked_pattern(group)
    folder = checked_path("folder", folder)
    classes, skipped = _labelled_files(folder)
    _check(folder, list(classes.values()), skipped)
    with (
        tempfile.TemporaryDirectory(prefix="grainseek-eval-") as scratch,
        Index.create(Path(scratch, "index"), method, range=range, bands=bands, crop=crop) as index,
    ):
        if learn:
            index.learn(reset=True)  # refuses the papers' methods before any work
        index.warmup()  # so that no time below includes compiling
        trial = _Trial(index, request, progress)
        skipped += trial.read(list(classes))
        _check(folder, [classes[file] for file in trial.files], skipped)
        names, labels = np.unique([classes[file] for file in trial.files], return_inverse=True)
        parts = splits.groups_of([os.path.relpath(file, folder) for file in trial.files], pattern)
        parts = splits.folds_of(labels, parts) if learn else parts
        if not (others := splits.others_of(labels, parts)).any():
            raise UsageError(
                f"{folder}: nothing to score, since no class has two groups to compare"
            )

        def scored(rankings: Iterator[tuple[int, Numbers]]) -> Scores:
            return score(names.tolist(), labels, rankings, depth, others)

        trial.add(labels, parts)
        scores, before = scored(trial.rankings(others, depth)), None
        if learn:
            before = {name: getattr(scores, name) for name in RATES}
            scores = scored(trial.learned_rankings(others, depth, by_folder))
    asked = {"learn": learn, "by_folder": by_folder, "group": pattern and pattern.pattern}
    return Evaluation(
        **vars(scores),
        method=trial.method.name,
        options=ranking | asked | {"range": range, "bands": bands, "crop": crop},
        signature_ms=1000 * float(np.mean(trial.signature_times)),
        search_ms=1000 * float(np.mean(trial.search_times)),
        skipped=tuple(skipped),
        before=before,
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
    """The passes over the images. Image i is `files[i]`, under the key `str(i)`.

    It never finds an image of its own part, which is a group or a fold.
    """

    def __init__(self, index: Index, request: Request, progress: Progress) -> None:
        self.index, self.method, self.request, self.progress = (
            index,
            index.method,
            request,
            progress,
        )
        self.files: list[str] = []
        self.signature_times: list[float] = []
        self.search_times: list[float] = []
        # A query in many poses is made when it is needed, since all of them would not fit.
        self._posed = request.any_rotation or request.any_scale or len(self.method.zooms) > 1

    def read(self, files: Sequence[str]) -> list[str]:
        """Returns what was wrong with those of the files that could not be read."""

        def describe(i: int) -> Floats | ImageError:
            start = time.thread_time()
            try:
                rows = rows_of(self.method, self.index.settings, files[i])[0]
            except ImageError as error:
                return error.with_traceback(None)
            if not self._posed:
                self.signature_times.append(time.thread_time() - start)
            return rows

        rows, skipped = [np.empty((0, self.method.width), np.float32)], []
        for file, found in zip(files, self._each("reading", describe, len(files)), strict=True):
            if isinstance(found, ImageError):
                skipped.append(str(found))
            else:
                self.files.append(file)
                rows.append(found)
        self._rows = np.concatenate(rows)
        return skipped

    def add(self, labels: Numbers, parts: Numbers) -> None:
        self._labels, self._parts, self._sizes = labels, parts, np.bincount(parts)
        self._fill(self.index, np.arange(len(labels)))

    def rankings(self, others: Numbers, depth: int) -> Iterator[tuple[int, Numbers]]:
        """Each image i that has `others[i]` to find, with `depth` times that many nearest."""
        return self._rankings(self.index, np.arange(len(others)), others, depth)

    def learned_rankings(
        self, others: Numbers, depth: int, by_folder: bool
    ) -> Iterator[tuple[int, Numbers]]:
        """The same, where each fold queries an index of the others, which has learned."""
        for fold in np.unique(self._parts):
            indexed = np.flatnonzero(self._parts != fold)
            with Index.create(self.index.path.with_name(f"fold-{fold}"), self.method) as index:
                self._fill(index, indexed)
                index.learn("class" if by_folder else None, progress=self.progress)
                yield from self._rankings(index, indexed, others * (self._parts == fold), depth)

    def _fill(self, index: Index, images: Numbers) -> None:
        meta = [{"class": int(self._labels[i]), "part": int(self._parts[i])} for i in images]
        index.add_signatures(map(str, images), self._rows[images], meta)

    def _rankings(
        self, index: Index, indexed: Numbers, others: Numbers, depth: int
    ) -> Iterator[tuple[int, Numbers]]:
        asked, survey = np.flatnonzero(others).tolist(), index.survey()

        def nearest(i: int, query: Query, k: int) -> Numbers:
            alone = self._sizes[self._parts[i]] == 1  # no filter, as in an ordinary search
            apart = {"exclude": str(i)} if alone else {"where": f"part!={self._parts[i]}"}
            return indexed[survey.nearest([query], self.request.but(k=k, **apart))[0][0]]

        def rank(n: int) -> tuple[int, Numbers]:
            i = asked[n]
            query = self._query(i, survey.method)
            start = time.thread_time()
            found = nearest(i, query, int(others[i]))
            self.search_times.append(time.thread_time() - start)
            if depth > 1:  # k can change the order of a refined search, so the first hits stay
                more = nearest(i, query, depth * int(others[i]))
                found = np.concatenate([found, more[~np.isin(more, found)]])
            return i, found

        return self._each("searching", rank, len(asked))

    def _query(self, image: int, method: Method) -> Query:
        if not self._posed:
            return Query(method.checked(self._rows[image]))
        start = time.thread_time()
        query = of_image(method, self.index.settings, self.files[image], self.request)
        self.signature_times.append(time.thread_time() - start)
        return query

    def _each[T](self, task: str, work: Callable[[int], T], count: int) -> Iterator[T]:
        jobs = (range(first, min(first + _JOB, count)) for first in range(0, count, _JOB))
        done = 0
        for results in in_order(lambda job: [work(i) for i in job], jobs):
            done += len(results)
            self.progress(f"{self.index.method.name}: {task}", done, count)
            yield from results
