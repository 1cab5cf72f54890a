"""The nearest rows of one index: through its shortlist where that pays, or else by a scan."""

from collections.abc import Iterator, Sequence

from grainseek.metadata.filters import Allowed
from grainseek.methods.base import Method
from grainseek.query.view import Query, Rows
from grainseek.search.scan import scan_each
from grainseek.search.shortlist.lookup import Lookup
from grainseek_store.snapshot import Snapshot


def pools(
    snapshot: Snapshot,
    method: Method,
    lookup: Lookup | None,
    queries: Sequence[Query],
    allowed: Allowed,
    n: int,
) -> Iterator[Rows]:
    """For each query, its n nearest allowed rows or, from some scans, all of them."""
    found = [lookup.nearest(snapshot, method, q, allowed, n) if lookup else None for q in queries]
    if all(found):
        return filter(None, found)
    rest = [query for query, rows in zip(queries, found, strict=True) if not rows]
    scans = scan_each(snapshot, method, rest, allowed.ids(), n)
    return (rows or next(scans) for rows in found)
