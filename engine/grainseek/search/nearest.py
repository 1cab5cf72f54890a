"""The nearest rows of one index: through its shortlist where that pays, or else by a scan."""

from collections.abc import Iterator, Sequence

from grainseek.metadata.filters import Allowed
from grainseek.methods.base import Method
from grainseek.query.view import Query, Rows
from grainseek.search.scan import scan, scan_each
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
    """For each query, its n nearest allowed rows or, from a scan, all of them."""
    found: list[Rows | None] = [None] * len(queries)
    if lookup:
        asked = [query.signatures for query in queries]
        found = lookup.nearest(snapshot, asked, allowed, n, lookup.shortlist.effort)
        for i, query in enumerate(queries):
            if query.penalties is not None and (rows := found[i]):
                found[i] = (
                    rows[0],
                    scan(snapshot, method, query.signatures, rows[0], query.penalties),
                )
    if all(found):
        return filter(None, found)
    ids, rest = allowed.ids(), [q for q, rows in zip(queries, found, strict=True) if not rows]
    scans = scan_each(snapshot, method, rest, ids)
    return (rows or (ids, next(scans)) for rows in found)
