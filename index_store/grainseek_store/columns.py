"""Columns: a field's values for all images, in arrays, so that a filter reads no records.

A column is stored in chunks by image id. Entries of removed images stay until compaction.
"""

import math
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from grainseek_store.measures import composed, measure
from grainseek_store.measures import value_text as value_text
from grainseek_store.records import Record, id_bytes, token

CHUNK = 512  # ids

_IMAGE = [("first", "<u4"), ("count", "<u4")]
_FACTS = [("token", "<u8"), ("number", "<f8"), ("kind", "u1")]
FACTS, META = np.dtype(_FACTS), np.dtype([*_IMAGE, *_FACTS])
FILES = np.dtype([*_IMAGE, *((name, "<u8") for name in ("folder", "stamp", "content", "size"))])

FILES_COLUMN = bytes(8)


def meta_column(field: str) -> bytes:
    return id_bytes(token(composed(field)))


def dtype_of(column: bytes) -> np.dtype[np.void]:
    return FILES if column[:8] == FILES_COLUMN else META


def entries(record: Record) -> Iterator[tuple[bytes, tuple[Any, ...]]]:
    """(chunk's key, entry) for all that a record puts in columns."""
    chunk, image = id_bytes(record.first // CHUNK), (record.first, record.count)
    if file := record.file:
        facts = token(folder_of(record.key)), record.stamp, file.content, file.size
        yield FILES_COLUMN + chunk, (*image, *facts)
    for field, value in record.meta.items():
        name = meta_column(field) + chunk
        for item in items_of(value):
            yield name, (*image, *facts_of(item))


def facts_of(item: object) -> tuple[int, float, int]:
    kind, exact = measure(item)
    return token(value_text(item)), math.nan if exact is None else float(exact), int(kind)


def items_of(value: object) -> Iterable[object]:
    """What filters see of a field's value: each item of a list, once."""
    if isinstance(value, list):
        return {(value_text(item), type(item)): item for item in value}.values()
    return (value,)


def folder_of(path: str) -> str:
    return path.rpartition(os.sep)[0] or os.sep
