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
        _mark_cells(meta, _read(text, end)[0])
    return meta


def decode_all(stored: list[bytes]) -> list[Meta]:
    """The same for many images, in one call of the parser."""
    text = b"],[".join(stored)
    parts = json.loads(b"[[" + text.replace(b"}{", b"},{") + b"]]")
    with_cells = [part for part in parts if len(part) == 2]
    if len(with_cells) != text.count(b"}{"):  # some value's own text holds those braces
        return [*map(decode, stored)]
    for meta, meanings in with_cells:
        _mark_cells(meta, meanings)
    return [part[0] if part else {} for part in parts]


def _mark_cells(meta: Meta, meanings: dict[str, str]) -> None:
    for field, meaning in meanings.items():
        meta[field] = Cell(meta[field], meaning)
