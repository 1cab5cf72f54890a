"""An image's metadata as bytes: JSON, then what its sheet cells stand for, if it has any."""

import json
from collections.abc import Callable
from typing import Any, Self

type Meta = dict[str, Any]

_read: Callable[..., tuple[Meta, int]] = json.JSONDecoder().raw_decode
_write = json.JSONEncoder(separators=(",", ":")).encode


class Cell(str):
    """Text as it was typed in a sheet, which carries the number or date that it stands for.

    Only the rest of a sheet tells what `1.250` means, so that is worked out once and kept.
    """

    __slots__ = ("meaning",)
    meaning: str
    """Such as `1250` or `2024-01-31`. Empty if the sheet left it ambiguous."""

    def __new__(cls, text: str, meaning: str = "") -> Self:
        cell = super().__new__(cls, text)
        cell.meaning = meaning
        return cell


def encode(meta: Meta) -> bytes:
    if not meta:
        return b""
    meanings = {field: value.meaning for field, value in meta.items() if type(value) is Cell}
    return (_write(meta) + _write(meanings) if meanings else _write(meta)).encode()


def decode(stored: bytes) -> Meta:
    if not stored:
        return {}
    meta, end = _read(text := stored.decode())
    if end < len(text):
        for field, meaning in _read(text, end)[0].items():
            meta[field] = Cell(meta[field], meaning)
    return meta
