"""What is known of an image besides its signatures, and how that is stored."""

import json
import struct
from dataclasses import dataclass
from typing import Any

from xxhash import xxh3_64_intdigest, xxh3_128_digest

from grainseek_store.errors import StoreError

Meta = dict[str, Any]

SHELF = b"shelf:"  # in the header table, before the hash of a shelved image's key
NOTE = b"note:"  # there too, before the hash of a note's name

_HEAD = struct.Struct("<I?I")  # rows, is a file, bytes of key
_FILE = struct.Struct("<qqQI")
_JSON = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class File:
    """What a sync needs to tell that a file is unchanged, moved or half done."""

    size: int
    mtime_ns: int
    content: int
    """A 64-bit hash of the file's bytes."""
    resume: int = 0
    """0 once the file is complete; until then, how many of its pieces are stored."""


@dataclass(frozen=True, slots=True)
class Record:
    """An image. It owns rows `first` to `first + count - 1`, and `first` is its id."""

    key: str
    first: int
    count: int
    meta: Meta
    file: File | None = None

    def pack(self) -> bytes:
        key, file = key_bytes(self.key), self.file
        facts = _FILE.pack(file.size, file.mtime_ns, file.content, file.resume) if file else b""
        meta = json.dumps(self.meta, separators=(",", ":")).encode() if self.meta else b""
        return _HEAD.pack(self.count, file is not None, len(key)) + key + facts + meta


def unpack(first: int, payload: bytes) -> Record:
    count, is_file, length = _HEAD.unpack_from(payload)
    file = File(*_FILE.unpack_from(payload, _HEAD.size + length)) if is_file else None
    key, meta = label(payload)
    return Record(key, first, count, meta, file)


def label(payload: bytes) -> tuple[str, Meta]:
    """A packed record's key and metadata, which is all that a hit shows of it."""
    _, is_file, length = _HEAD.unpack_from(payload)
    end = _HEAD.size + length
    meta = payload[end + is_file * _FILE.size :]
    key = payload[_HEAD.size : end].decode("utf-8", "surrogateescape")
    return key, _JSON.raw_decode(meta.decode())[0] if meta else {}


def pack_shelved(record: Record) -> bytes:
    return id_bytes(record.first) + record.pack()


def unpack_shelved(payload: bytes) -> Record:
    return unpack(int.from_bytes(payload[:8], "big"), payload[8:])


def pack_note(name: str, payload: bytes) -> bytes:
    text = key_bytes(name)
    return id_bytes(len(text)) + text + payload


def unpack_note(packed: bytes) -> tuple[str, bytes]:
    end = 8 + int.from_bytes(packed[:8], "big")
    return packed[8:end].decode("utf-8", "surrogateescape"), packed[end:]


def key_bytes(key: str) -> bytes:
    """A key as stored. A file name that is not UTF-8 gets its own bytes back."""
    try:
        return key.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise StoreError(f"{key!r} is not valid text") from None


def key_hash(key: str) -> bytes:
    """Keys are looked up by hash, since LMDB's own hold 511 bytes at most."""
    return xxh3_128_digest(key_bytes(key))


def token(text: str) -> int:
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"))


def stamp(path: str, size: int, mtime_ns: int) -> int:
    """One number that stays the same while a file does."""
    return token(f"{size} {mtime_ns} {path}")


def id_bytes(number: int) -> bytes:
    return number.to_bytes(8, "big")
