"""Hits as a file. They come from the client, so that it saves just what it shows."""

import json

from pydantic import ValidationError
from starlette.responses import Response

from grainseek.analysis.tables import as_csv
from grainseek.errors import UsageError
from grainseek.web.answers import Hits, RankedHit
from grainseek.web.call import Call
from grainseek.web.parameters import Export, causes_of

_MOST_HITS = 1000


def export(asked: Export, call: Call) -> Response:
    hits = _hits(call.uploads.hits)
    rows = [{"query": asked.key or asked.name, "rank": h.rank, **dict(h)} for h in hits]
    for row in rows:
        del row["file"]
        row["meta"] = row.pop("meta")
    return Response(as_csv(rows), media_type="text/csv")


def _hits(sent: bytes | None) -> list[RankedHit]:
    try:
        hits = Hits.model_validate(json.loads(sent or b"")).hits
    except ValidationError as error:
        raise UsageError(causes_of(error, "hits")) from None
    except ValueError, RecursionError:
        raise UsageError("send a search's answer as the form's file `hits`") from None
    if len(hits) > _MOST_HITS:
        raise UsageError(f"hits: send {_MOST_HITS:,} at most")
    return hits
