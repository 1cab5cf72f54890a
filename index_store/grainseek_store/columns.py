"""Columns: a field's values for all images, in arrays, so that a filter reads no records.

A column is stored in chunks by image id. Entries of removed images stay until compaction.
"""

import json
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from grainseek_store.records import Record, id_bytes, stamp, token

CHUNK = 512  # ids

_IMAGE = [("first", "<u4"), ("count", "<u4")]
META = np.dtype([*_IMAGE, ("token", "<u8"), ("number", "<f8")])
FILES = np.dtype([*_IMAGE, *((name, "<u8") for name in ("folder", "stamp", "content", "size"))])

FILES_COLUMN = bytes(8)


def meta_column(field: str) -> bytes:
    return id_bytes(token(field))


def dtype_of(column: bytes) -> np.dtype[np.void]:
    return FILES if column[:8] == FILES_COLUMN else META


def entries(record: Record) -> Iterator[tuple[bytes, tuple[Any, ...]]]:
    """(chunk's key, entry) for all that a record puts in columns. A list gives one an item."""
    chunk, image = id_bytes(record.first // CHUNK), (record.first, record.count)
    if file := record.file:
        state = 0 if file.resume else stamp(record.key, file.size, file.mtime_ns)
        facts = token(folder_of(record)), state, file.content, file.size
        yield FILES_COLUMN + chunk, (*image, *facts)
    for field, value in record.meta.items():
        for item in value if isinstance(value, list) else [value]:
            is_number = isinstance(item, int | float) and not isinstance(item, bool)
            text = number_text(item) if is_number else value_text(item)
            yield meta_column(field) + chunk, (*image, token(text), as_number(item))


def folder_of(record: Record) -> str:
    return record.key.rpartition(os.sep)[0] or os.sep


def value_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def number_text(number: float) -> str:
    """Marked, so that the number 123 can equal "0123" while the text "123" does not."""
    return f"\0{int(number) if number % 1 == 0 else number}"


def as_number(value: Any) -> float:
    """What a range compares: a number, or text that spells one. Otherwise NaN."""
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan
