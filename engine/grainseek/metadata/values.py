"""Callers' values, as metadata holds them."""

import json
import os
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any
lazy from uuid import UUID

lazy import numpy as np

from grainseek.errors import UsageError
from grainseek_store.values import Cell, Meta


def checked_meta(meta: Mapping[str, Any] | None) -> Meta:
    """Metadata as it will read back: JSON, with dates as ISO text."""
    if meta is None:
        return {}
    if not isinstance(meta, Mapping) or not all(isinstance(name, str) for name in meta):
        raise UsageError(f"metadata is a dict with text for keys, not {meta!r:.80}")
    plain: Meta = as_json(dict(meta), "metadata")
    for field, value in meta.items():
        if type(value) is Cell:
            plain[field] = value
    return plain


def as_json(value: object, what: str) -> Any:
    try:
        return json.loads(_ENCODER.encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{what} must be expressible as JSON: {error}") from None


def _plain(value: object) -> object:
    match value:
        case date() | time():
            return value.isoformat()
        case os.PathLike():
            return os.fsdecode(value)
        case Mapping():
            return dict(value)
        case Decimal() | UUID() | np.datetime64():
            return str(value)
        case np.ndarray() if value.dtype.kind == "M":
            return value.astype(str).tolist()
        case np.floating():
            return float(str(value))  # float32(0.1) is 0.1, not 0.10000000149
        case np.ndarray() if value.dtype.kind == "f":
            return list(value) if value.ndim else value[()]
        case np.generic() | np.ndarray():
            return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


_ENCODER = json.JSONEncoder(allow_nan=False, default=_plain)
