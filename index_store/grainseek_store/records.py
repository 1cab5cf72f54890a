"""What is known of an image besides its signatures, and how that is stored."""

import struct
from dataclasses import dataclass

from xxhash import xxh3_64_intdigest, xxh3_128_digest

from grainseek_store.errors import StoreError
from grainseek_store.values import Meta as Meta
from grainseek_store.values import decode, encode

SHELF = b"shelf:"  # in the header table, before the hash of a shelved image's key
NOTE = b"note:"  # there too, before a note's kind and the hash of its name

_HEAD = struct.Struct("<I?I")  # rows, is a file, bytes of key
_FILE = struct.Struct("<qqQI")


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

    @property
    def stamp(self) -> int:
        """What the files column knows a file by; 0 until all of it is stored."""
        file = self.file
        return stamp(self.key, file.size, file.mtime_ns) if file and not file.resume else 0

    def pack(self) -> bytes:
        key, file = key_bytes(self.key), self.file
        facts = _FILE.pack(file.size, file.mtime_ns, file.content, file.resume) if file else b""
        return _HEAD.pack(self.count, file is not None, len(key)) + key + facts + encode(self.meta)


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
    return key, decode(meta)


def pack_shelved(record: Record) -> bytes:
    return id_bytes(record.first) + record.pack()


def unpack_shelved(payload: bytes) -> Record:
    return unpack(int.from_bytes(payload[:8], "big"), payload[8:])


def note_key(name: str) -> bytes:
    """A name is `KIND:ANYTHING`. Notes of one kind lie together."""
    return note_kind(name) + key_hash(name)


def note_kind(name: str) -> bytes:
    return NOTE + key_bytes(name[: name.find(":") + 1])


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
