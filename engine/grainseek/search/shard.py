"""What one index contributes to a search over several. Each answer can cross a network."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from xxhash import xxh3_64_hexdigest

from grainseek.metadata import filters
from grainseek.metadata.conditions import Filter
from grainseek.query import score
from grainseek.runtime.arrays import Floats
from grainseek.runtime.threads import batched
from grainseek.search.options import Hit, Options
from grainseek.search.queries import from_records
from grainseek.search.searcher import BATCH, Query, Searcher
from grainseek_store.store import Header


@dataclass(frozen=True, eq=False)
class About:
    header: Header
    images: int
    rows: int
    sample: Floats
    """Signatures to calibrate scores on."""


@dataclass(frozen=True, eq=False)
class Answer:
    method: str
    """Changes if the index takes other weights or settings."""
    rows: int
    qualifying: int
    """How many images pass the filters: 0, 1, or 2 for more."""
    hits: list[list[Hit]]
    """By query."""
    signatures: list[Floats]
    """Of those hits, if they were asked for."""


def about(searcher: Searcher) -> About:
    with searcher.generation.snapshot() as snapshot:
        counts, sample = snapshot.counts, snapshot.signatures(score.sample(snapshot))
        return About(searcher.generation.header, counts.images, counts.live_rows, sample)


def look_up(searcher: Searcher, keys: Sequence[str]) -> dict[str, tuple[Floats, bool]]:
    """For each of the keys that is here: its signatures as a query, and whether it is a file."""
    with searcher.generation.snapshot() as snapshot:
        records = filter(None, map(snapshot.find, keys))
        return {r.key: (from_records(snapshot, [r], ()).signatures, bool(r.file)) for r in records}


def answer(
    searcher: Searcher, queries: Sequence[Query], options: Options, with_signatures: bool
) -> Answer:
    hits, signatures = [], []
    with searcher.generation.snapshot() as snapshot:
        allowed = filters.allowed(snapshot, Filter.of(options.under, options.where))
        for some in batched(queries, BATCH):
            for query, found in zip(some, searcher.rank_each(snapshot, some, options), strict=True):
                hits.append(searcher.hits(snapshot, query, *found))
                signatures.append(snapshot.signatures(found[0][: None if with_signatures else 0]))
        qualifying = 1 if allowed.one_image else 2 * bool(allowed.rows)
        method = fingerprint(searcher.generation.header)
        return Answer(method, snapshot.counts.live_rows, qualifying, hits, signatures)


def fingerprint(header: Header) -> str:
    """The same for indexes whose distances can be compared."""
    settings = {name: value for name, value in header.settings.items() if name != "recall"}
    return xxh3_64_hexdigest(json.dumps(settings, sort_keys=True).encode() + header.weights)
