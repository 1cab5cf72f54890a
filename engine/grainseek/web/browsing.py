"""The work of the routes that tell what the index holds."""

import base64
import json
import os
from collections import Counter
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from grainseek.analysis.glow import STOPS
from grainseek.errors import UsageError
from grainseek.metadata.conditions import Filter
from grainseek.query import checks, keys
from grainseek.search.survey import Record, Survey
from grainseek.web.call import Answer, Call
from grainseek.web.parameters import Browse, Folder, Named, Parameters

_MOST_FOLDERS = 1000


class _Bookmark(NamedTuple):
    """Where a listing stopped. A compaction keeps the images' order, but renumbers their rows."""

    generation: str
    row: int
    last: str
    """The keys on either side of the stop, by which to find it again."""
    next: str


_BOOKMARK = TypeAdapter(_Bookmark)


def info(asked: Parameters, call: Call) -> Answer:
    index, policy = call.index, call.policy
    return {
        "stamp": index.stamp,  # taken first, so that a commit meanwhile is noticed later
        **index.info(),
        "weighs": index.method.metric_for is not None,
        "heat_scale": STOPS,
        "writable": index.writable,
        "max_megabytes": policy.megabytes,
        "max_megapixels": policy.megapixels,
    }


def list_images(asked: Browse, call: Call) -> Answer:
    source, passing = call.index.source, Filter.of(asked.under or None, asked.where)
    survey, generation = Survey(source), str(source.generation.id)
    row, total = 0, None
    if asked.start == "0":
        total = _count(survey, passing) if asked.under or asked.where else len(call.index)
    elif (mark := _unpacked(asked.start)).generation == generation:
        row = mark.row
    else:  # a row can only have moved forward; and it is better listed twice than never
        found = source.read(keys.find, [mark.last, mark.next]).items()
        rows = [one.first + one.count * (key == mark.last) for key, one in found]
        row = min((row for row in rows if row <= mark.row), default=0)
    records, following = survey.images(passing, row, asked.limit + 1), None
    if len(records) > asked.limit:
        after = records.pop()
        following = _packed(_Bookmark(generation, after.first, records[-1].key, after.key))
    notes = call.index.unknown_fields(asked.where)
    return {"images": [*map(_listed, records)], "next": following, "total": total, "notes": notes}


def _count(survey: Survey, passing: Filter) -> int:
    rows = survey.rows(passing)
    return int(np.count_nonzero(survey.places(rows)[:, 0] == rows))


def _packed(mark: _Bookmark) -> str:
    return base64.urlsafe_b64encode(json.dumps(mark).encode()).decode().rstrip("=")


def _unpacked(start: str) -> _Bookmark:
    try:
        mark = _BOOKMARK.validate_python(json.loads(base64.urlsafe_b64decode(start + "==")))
        checks.whole(0)("row", mark.row), checks.texts("key", [mark.last, mark.next])
    except ValueError, RecursionError:
        raise UsageError("start: give the `next` of the page before") from None
    return mark


def _listed(record: Record) -> Answer:
    return {"key": record.key, "meta": record.meta, "file": record.file is not None}


def describe(asked: Named, call: Call) -> Answer:
    source = call.index.source
    (record,) = source.read(keys.require, [checks.text("key", asked.key)])
    ends = Survey(source).places(np.array([record.first, record.first + record.count - 1]))
    return {**_listed(record), "tile": int(ends[:, 3:].max()) or None}


def fields(asked: Parameters, call: Call) -> Answer:
    return {"fields": [{"name": n, **asdict(one)} for n, one in call.index.fields().items()]}


def folders(asked: Folder, call: Call) -> Answer:
    held = call.index.folders()
    if asked.under is None and not held:
        return {"path": None, "folders": []}
    top = os.path.commonpath(held) if asked.under is None else os.path.normpath(asked.under)
    below, counts = os.path.join(top, ""), Counter[str]()
    for folder, count in held.items():
        if folder.startswith(below) and folder != top:
            counts[below + folder[len(below) :].partition(os.sep)[0]] += count
    listed = sorted(counts.items())[:_MOST_FOLDERS]
    return {"path": top, "folders": [{"path": path, "images": count} for path, count in listed]}
