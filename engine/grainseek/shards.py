"""`Shards`: several indexes, searched as one."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from grainseek.build.entries import checked_key, spellings
from grainseek.errors import MissingKeyError, ShardError, UsageError
from grainseek.images import ImageInput
from grainseek.index import Index, PathLike
from grainseek.methods.base import Method
from grainseek.query import score
from grainseek.runtime.arrays import Floats
from grainseek.runtime.threads import batched
from grainseek.search import shard
from grainseek.search.grouping import group_of
from grainseek.search.options import Hit, Options, Selection
from grainseek.search.queries import from_images
from grainseek.search.refine import refine, shortlist_length
from grainseek.search.searcher import Query
from grainseek.settings import Settings, method_of
from grainseek.shard_holders import Local, Remote

_BATCH = 256  # queries a request
_DRIFT = 1.25  # the growth or shrinkage at which scores are calibrated again


@dataclass(frozen=True)
class _Whole:
    """What the shards have in common."""

    fingerprint: str
    method: Method
    settings: Settings
    rows: int
    scale: score.Scale


class Shards:
    """Indexes of one method and settings, searched as if they had been merged.

    With `scheduler`, a Dask scheduler's address or a client, each path is opened by a worker that
    can read it. A shard that fails, or is silent for `timeout` seconds, fails the search.
    """

    def __init__(
        self, indexes: Iterable[PathLike | Index], *, scheduler: Any = None, timeout: float = 60
    ) -> None:
        if isinstance(indexes, str | os.PathLike) or not (given := list(indexes)):
            raise UsageError("give a list of one or more indexes")
        self._holder: Local | Remote
        if scheduler is None:
            self._holder = Local(given)
        else:
            paths = [os.path.abspath(i.path if isinstance(i, Index) else i) for i in given]
            self._holder = Remote(paths, scheduler, timeout)
        try:
            self._whole = self._survey()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """An `Index` or a Dask client that was passed in stays open."""
        self._holder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def method(self) -> Method:
        return self._whole.method

    @property
    def settings(self) -> Settings:
        return self._whole.settings

    def __len__(self) -> int:
        """The sum of the shards' numbers of images."""
        return sum(about.images for about in self._holder.ask(shard.about))

    def key_of(self, name: str) -> str:
        """As `Index.key_of`."""
        found = self._look_up(spellings(name))
        return next((key for key in spellings(name) if key in found), name)

    def is_file(self, key: str) -> bool:
        """As `Index.is_file`."""
        return any(is_file for _, is_file in self._look_up([key]).values())

    def search(
        self,
        image: ImageInput,
        k: int = 10,
        *,
        region: Sequence[int] | None = None,
        like: Sequence[ImageInput] = (),
        unlike: Sequence[ImageInput] = (),
        any_rotation: bool = False,
        any_scale: bool = False,
        **selection: Unpack[Selection],
    ) -> list[Hit]:
        """As `Index.search`. The image is read and described once, in this process."""
        options, poses = Options(k, **selection), (any_rotation, any_scale)
        query = from_images(self.method, self.settings, image, region, like, unlike, *poses)
        return self._search([query], options)[0]

    def search_key(
        self,
        key: str,
        k: int = 10,
        *,
        like: Sequence[str] = (),
        unlike: Sequence[str] = (),
        **selection: Unpack[Selection],
    ) -> list[Hit]:
        """As `Index.search_key`. The keys may be in any of the shards."""
        options, found = Options(k, **selection), self._look_up([key, *like, *unlike])

        def signatures(keys: Sequence[str]) -> Floats:
            if missing := [key for key in keys if key not in found]:
                raise MissingKeyError(f"no shard has the key {missing[0]!r}")
            return np.concatenate([found[key][0] for key in keys])

        query = Query(signatures([key, *like]), unlike=signatures(unlike) if unlike else None)
        return self._search([query], options)[0]

    def search_signatures(
        self, signatures: ArrayLike, k: int = 10, **selection: Unpack[Selection]
    ) -> list[list[Hit]]:
        """As `Index.search_signatures`."""
        options = Options(k, **selection)
        queries = [Query(row[None]) for row in self.method.checked(signatures)]
        return [hits for batch in batched(queries, _BATCH) for hits in self._search(batch, options)]

    def _look_up(self, keys: Sequence[str]) -> dict[str, tuple[Floats, bool]]:
        answers = self._holder.ask(shard.look_up, [*map(checked_key, keys)])
        return {key: found for answer in answers for key, found in answer.items()}

    def _survey(self) -> _Whole:
        abouts, names = self._holder.ask(shard.about), self._holder.names
        header = abouts[0].header
        for name, about in zip(names, abouts, strict=True):
            if shard.fingerprint(about.header) != shard.fingerprint(header):
                theirs = about.header.settings
                odd = (n for n, v in header.settings.items() if n != "recall" and theirs[n] != v)
                raise UsageError(
                    f"{name}: differs from {names[0]} in its {next(odd, 'weights')}, "
                    "so their distances cannot be compared"
                )
        method, rows = method_of(header, names[0]), sum(about.rows for about in abouts)
        # One scale for all, from a sample in which each shard has its share.
        parts = [about.sample[: -(-score.SAMPLE * about.rows // max(rows, 1))] for about in abouts]
        scale = score.calibrate(method, np.random.default_rng(0).permutation(np.concatenate(parts)))
        settings = Settings.from_dict(header.settings)
        return _Whole(shard.fingerprint(header), method, settings, rows, scale)

    def _search(self, queries: list[Query], options: Options) -> list[list[Hit]]:
        wanted = shortlist_length(options.k) if options.refine else options.k
        under = options.under
        folders = [under] if isinstance(under, str | os.PathLike) else under or ()
        plain = replace(
            options, k=wanted, refine=False, min_score=0, under=[*map(os.path.abspath, folders)]
        )
        long = len(queries) > 1 or options.exact
        answers = self._holder.ask(shard.answer, queries, plain, options.refine, long=long)
        for name, answer in zip(self._holder.names, answers, strict=True):
            if answer.method != self._whole.fingerprint:
                raise ShardError(f"{name}: its method or weights have changed. Open it again.")
        rows = sum(answer.rows for answer in answers)
        if not self._whole.rows / _DRIFT <= rows <= self._whole.rows * _DRIFT:
            self._whole = self._survey()
        # As in one index: where only one image qualifies, the hits are places in it.
        one_image = sum(answer.qualifying for answer in answers) == 1
        group = _grouping(options.group_by or ("none" if one_image else "image"))
        return [self._merge(answers, i, group, wanted, options) for i in range(len(queries))]

    def _merge(
        self,
        answers: Sequence[shard.Answer],
        query: int,
        group: Callable[[Hit], set[object]],
        wanted: int,
        options: Options,
    ) -> list[Hit]:
        hits = [hit for answer in answers for hit in answer.hits[query]]
        scores = [self._whole.scale.score(hit.distance) for hit in hits]

        def distinct() -> Iterator[int]:
            seen: set[object] = set()
            for i in sorted(range(len(hits)), key=lambda i: hits[i].distance):
                if scores[i] >= options.min_score and seen.isdisjoint(marks := group(hits[i])):
                    seen |= marks
                    yield i

        chosen = list(islice(distinct(), wanted))
        if options.refine and chosen:
            rows = np.concatenate([answer.signatures[query] for answer in answers])[chosen]
            distances = np.array([hits[i].distance for i in chosen], np.float32)
            order = refine(distances, self.method.distances(rows, rows))
            chosen = [chosen[i] for i in order[: options.k]]
        return [replace(hits[i], score=scores[i]) for i in chosen]


def _grouping(by: str) -> Callable[[Hit], set[object]]:
    """What a hit stands for. A later hit that shares any of it is left out."""

    def marks(hit: Hit) -> set[object]:
        if by == "none":
            return {(hit.key, hit.box)}
        value = None if by == "image" else group_of(hit.meta, by)
        return {(hit.key,)} if value is None else {(hit.key,), value}

    return marks
