"""Several indexes as one source. Each selects its best rows, and the same path picks among them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from xxhash import xxh3_64_hexdigest

from grainseek.errors import ShardError, UsageError
from grainseek.methods.base import Method, addresses_of
from grainseek.query import keys, score
from grainseek.query.request import Request, Stored
from grainseek.query.select import select
from grainseek.query.view import Query, Ranked, Rows
from grainseek.runtime.arrays import Addresses, Floats, Ids
from grainseek.runtime.threads import cores, in_order
from grainseek.search.local import Local, LocalView
from grainseek.settings import Settings, method_of
from grainseek_store.records import Meta, Record
from grainseek_store.rows import Words
from grainseek_store.store import Header

_DRIFT = 1.25  # the growth or shrinkage at which scores are calibrated again


class _ChangedError(ShardError):
    """An index has other weights than those that the query was made with."""


@dataclass(frozen=True)
class _Common:
    """What the indexes have in common."""

    fingerprint: str
    method: Method
    settings: Settings
    rows: int
    scale: score.Scale


class Several:
    """Indexes in this process. `members` gives each one's current generation."""

    def __init__(self, names: Sequence[str], members: Callable[[], Sequence[Local]]) -> None:
        self.names, self._members = names, members
        self.common = self.survey()

    @property
    def method(self) -> Method:
        return self.common.method

    @property
    def settings(self) -> Settings:
        return self.common.settings

    def ask[T](self, question: Callable[..., T], /, *args: object, long: bool = False) -> list[T]:
        """Threads repay their cost only if the work is `long`."""
        workers = min(cores(), len(self.names)) if long else 1
        return list(in_order(lambda one: one.read(question, *args), self._members(), workers))

    def read[T](self, work: Callable[..., T], /, *args: object) -> T:
        try:
            return work(_JointView(self), *args)
        except _ChangedError:
            self.common = self.survey()
            return work(_JointView(self), *args)

    def close(self) -> None:
        """The members are their owner's to close."""

    def survey(self) -> _Common:
        headers, sizes, samples = zip(*self.ask(_about), strict=True)
        first, rows = headers[0], sum(sizes)
        for name, header in zip(self.names, headers, strict=True):
            if _fingerprint(header) != _fingerprint(first):
                ours, theirs = _settings(first), _settings(header)
                odd = next((n for n in ours if theirs[n] != ours[n]), None)
                raise UsageError(
                    f"{name}: differs from {self.names[0]} in its {odd or 'weights'}, so their "
                    "distances cannot be compared."
                    + " Run `grainseek learn` on them together."
                    * (odd is None)
                )
        method = method_of(first, self.names[0])
        # One scale for all, from a sample in which each index has its share.
        shares = (-(-score.SAMPLE * size // max(rows, 1)) for size in sizes)
        parts = [sample[:share] for sample, share in zip(samples, shares, strict=True)]
        sample = np.random.default_rng(0).permutation(np.concatenate(parts))
        settings = Settings.from_dict(first.settings)
        scale = score.calibrate(method, settings, sample)
        return _Common(_fingerprint(first), method, settings, rows, scale)


def _about(view: LocalView) -> tuple[Header, int, Floats]:
    snapshot = view.snapshot
    sample = snapshot.signatures(score.sample(snapshot))
    return view.source.generation.header, snapshot.counts.live_rows, sample


def _settings(header: Header) -> dict[str, object]:
    flat = Settings.from_dict(header.settings).to_dict()
    return {name: value for name, value in flat.items() if name != "recall"}


def _fingerprint(header: Header) -> str:
    """The same for indexes whose distances can be compared."""
    return xxh3_64_hexdigest(
        json.dumps(_settings(header), sort_keys=True).encode() + header.weights
    )


@dataclass(frozen=True, eq=False)
class _Share:
    """One index's best rows for some queries, one query's after the other's."""

    size: int
    images: int
    ends: list[int]
    distances: Floats
    boxes: Words
    labels: list[tuple[str, Meta]]
    signatures: Floats
    """Empty unless they are needed."""


def _share(
    view: LocalView, fingerprint: str, queries: Sequence[Query], request: Request, whole: bool
) -> _Share:
    snapshot = view.snapshot
    if "fingerprint" not in snapshot.cache:
        snapshot.cache["fingerprint"] = _fingerprint(view.source.generation.header)
    if snapshot.cache["fingerprint"] != fingerprint:
        raise _ChangedError(f"{view.name}: its weights changed during the search. Search again.")
    ranked, chosen = select(view, queries, request)
    ids, distances = map(np.concatenate, zip(*chosen, strict=True))
    ends, places = [0, *accumulate(len(own) for own, _ in chosen)], snapshot.places(ids)
    rows = (
        places[:, 1:],
        snapshot.labels(places[:, 0].tolist()),
        snapshot.signatures(ids[: None if whole else 0]),
    )
    return _Share(snapshot.counts.live_rows, ranked.images, ends, distances, *rows)


class _JointTable:
    """The shares' rows, end to end. An image is known by the first row that has its key."""

    def __init__(self, shares: Sequence[_Share]) -> None:
        self._shares = shares
        self._labels = [label for share in shares for label in share.labels]
        self._signatures = np.concatenate([share.signatures for share in shares])
        self._distances = np.concatenate([share.distances for share in shares])
        self._places = np.empty((len(self._labels), 5), np.uint32)
        self._places[:, 1:] = np.concatenate([share.boxes for share in shares])
        # An image that is in two indexes shows the metadata of the one whose row is nearer.
        images: dict[str, int] = {}
        for row in np.argsort(self._distances, kind="stable").tolist():
            self._places[row, 0] = images.setdefault(self._labels[row][0], row)

    def places(self, ids: Ids) -> Words:
        return self._places[ids]

    def signatures(self, ids: Ids) -> Floats:
        return self._signatures[ids]

    def addresses(self, ids: Ids) -> Addresses:
        return addresses_of(self._signatures)[ids]

    def labels(self, images: Sequence[int], /) -> list[tuple[str, Meta]]:
        return [(key, dict(meta)) for key, meta in map(self._labels.__getitem__, images)]

    def lists(self) -> Iterator[Iterator[Rows]]:
        starts = accumulate((len(share.labels) for share in self._shares), initial=0)
        spans = [pairwise(np.add(s.ends, at)) for s, at in zip(self._shares, starts, strict=False)]
        for own in zip(*spans, strict=True):
            ids = np.concatenate([np.arange(*span) for span in own])
            ids = ids[np.argsort(self._distances[ids], kind="stable")]
            once = {
                tuple(place): i for i, place in reversed([*enumerate(self._places[ids].tolist())])
            }
            ids = ids[sorted(once.values())]  # a place that is in two indexes counts once
            yield iter([(ids, self._distances[ids])])


class _JointView:
    def __init__(self, source: Several) -> None:
        self._source, self._common = source, source.common
        self.name = ", ".join(source.names)
        self.method, self.settings = self._common.method, self._common.settings

    @property
    def scale(self) -> score.Scale:
        return self._common.scale

    def records(self, keys: Sequence[str]) -> dict[str, Record]:
        answers = self._source.ask(LocalView.records, keys)
        return {key: record for answer in answers for key, record in answer.items()}

    def signatures_of(self, examples: Sequence[Stored]) -> list[Floats]:
        answers = self._source.ask(LocalView.signatures_of, examples)
        return [max(rows, key=len) for rows in zip(*answers, strict=True)]

    def rank(self, queries: Sequence[Query], request: Request, first: int) -> Ranked:
        # A relative path is read here, since a worker has another working directory.
        named = {
            option: names and [record.key for record in keys.find(self, names).values()]
            for option, names in (("within", request.within), ("exclude", request.exclude))
        }
        done_here = dict.fromkeys(("sample", "like", "unlike", "offset", "min_score", "refine"))
        plain = request.but(k=first, **named, **done_here)
        whole = request.refine or any(query.poses for query in queries)
        asked = self._common.fingerprint, queries, plain, whole
        shares = self._source.ask(_share, *asked, long=request.exact)
        rows = self._common.rows
        if not rows / _DRIFT <= sum(share.size for share in shares) <= rows * _DRIFT:
            self._common = self._source.common = self._source.survey()
        table = _JointTable(shares)
        return Ranked(table, min(2, sum(share.images for share in shares)), True, table.lists())
