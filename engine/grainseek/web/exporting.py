"""Hits as a file. They come from the client, so that it saves just what it shows."""

import json
from contextlib import suppress
from tempfile import NamedTemporaryFile

from pydantic import ValidationError
from starlette.responses import Response

from grainseek.analysis.contact_sheet import Cell, hit_cells, sheet
from grainseek.analysis.tables import as_csv
from grainseek.errors import MissingKeyError, UsageError
from grainseek.images.drawings import save
from grainseek.query.hit import Hit
from grainseek.query.request import Stored
from grainseek.web.answers import Hits
from grainseek.web.call import Call
from grainseek.web.parameters import Export, box_of, causes_of
from grainseek.web.searching import HIT

_MOST_HITS = 1000


def export(asked: Export, call: Call) -> Response:
    hits, first = _hits(call.uploads.hits)
    if asked.format == "png":
        return Response(_sheet(asked, call, hits, first), media_type="image/png")
    rows = [
        {"query": asked.key or asked.name, "rank": rank, **{n: getattr(hit, n) for n in HIT}}
        for rank, hit in enumerate(hits, first)
    ]
    return Response(as_csv(rows), media_type="text/csv")


def _hits(sent: bytes | None) -> tuple[list[Hit], int]:
    """With the rank of the first."""
    try:
        hits = Hits.model_validate(json.loads(sent or b"")).hits
    except ValidationError as error:
        raise UsageError(causes_of(error, "hits")) from None
    except ValueError, RecursionError:
        raise UsageError("send a search's answer as the form's file `hits`") from None
    if not 0 < len(hits) <= _MOST_HITS:
        raise UsageError(f"hits: send from 1 to {_MOST_HITS:,}")
    return [Hit(**{name: getattr(hit, name) for name in HIT}) for hit in hits], hits[0].rank


def _sheet(asked: Export, call: Call, hits: list[Hit], first: int) -> bytes:
    def is_file(key: str) -> bool:
        """Only what was indexed may be opened, whatever keys the client has sent."""
        with suppress(MissingKeyError):
            return call.index.path_of(key) == key
        return False

    sample, region, part = call.sample(asked), box_of(asked.region), hits[0].part
    if isinstance(sample, Stored):
        leading = Cell(sample.key, "query", region or sample.tile, is_file(sample.key), part)
    else:
        leading = Cell(asked.name, "query", region, False, part, sample)
    cells = hit_cells(hits, {hit.key for hit in hits if is_file(hit.key)}, first)
    with NamedTemporaryFile(suffix=".png") as file:
        save(sheet([[leading, *cells]], call.index.settings.reading), file.name)
        return file.read()
