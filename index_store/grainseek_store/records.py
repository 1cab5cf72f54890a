"""What is known of an image besides its signatures, and how that is stored."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from xxhash import xxh3_64_intdigest, xxh3_128_digest

from grainseek_store.errors import StoreError
from grainseek_store.values import Meta as Meta
from grainseek_store.values import decode, encode

SHELF = b"shelf:"  # in the header table, before the hash of a shelved image's key
NOTE = b"note:"  # there too, before a note's kind and the hash of its name

_HEAD = struct.Struct("<IBI")  # rows, flags, bytes of key
IS_FILE, HAS_INODE, REVISION_SHIFT = 1, 2, 2
# By those two flags. Format 1 had only the first, so its records are read like any other.
FACTS = [struct.Struct(layout) for layout in ("", "<qqQI", "", "<qqQIqQ")]


@dataclass(frozen=True, slots=True)
class File:
    """What a sync needs to tell that a file is unchanged, moved or half done."""

    size: int
    mtime_ns: int
    content: int
    """A 64-bit hash of the file's bytes."""
    resume: int = 0
    """0 once the file is complete; until then, how many of its pieces are stored."""
    ctime_ns: int = 0
    inode: int = 0
    """Both are 0 where they are not known."""


@dataclass(frozen=True, slots=True)
class Record:
    """An image. It owns rows `first` to `first + count - 1`, and `first` is its id."""

    key: str
    first: int
    count: int
    meta: Meta
    file: File | None = None
    revision: int = 1
    """Of the rules by which the image was read."""

    @property
    def stamp(self) -> int:
        """What the files column knows a file by; 0 until all of it is stored."""
        if (file := self.file) is None or file.resume:
            return 0
        state = stamp(self.key, file.size, file.mtime_ns, file.ctime_ns, file.inode)
        return state ^ (self.revision - 1)

    def pack(self) -> bytes:
        key, flags, facts = key_bytes(self.key), (self.revision - 1) << REVISION_SHIFT, b""
        if file := self.file:
            flags |= IS_FILE | HAS_INODE
            facts = FACTS[IS_FILE | HAS_INODE].pack(
                file.size, file.mtime_ns, file.content, file.resume, file.ctime_ns, file.inode
            )
        return _HEAD.pack(self.count, flags, len(key)) + key + facts + encode(self.meta)


class Shelved(NamedTuple):
    """A removed image that is remembered. Its rows can be read until the next compaction."""

    record: Record
    waiting: bool
    """For the next picture at its path. Otherwise only its own bytes bring it back."""

    @property
    def name(self) -> bytes:
        """Many files may have left one path, but only one waits there."""
        file = None if self.waiting else self.record.file
        which = id_bytes(file.content) + id_bytes(file.inode) if file else b""
        return shelf_name(self.record.key) + which

    def pack(self) -> bytes:
        return id_bytes(self.record.first) + self.record.pack()


def unpack(first: int, payload: bytes) -> Record:
    count, flags, length = _HEAD.unpack_from(payload)
    facts = FACTS[flags & (IS_FILE | HAS_INODE)].unpack_from(payload, _HEAD.size + length)
    key, meta = label(payload)
    revision = 1 + (flags >> REVISION_SHIFT)
    return Record(key, first, count, meta, File(*facts) if facts else None, revision)


def label(payload: bytes) -> tuple[str, Meta]:
    """A packed record's key and metadata, which is all that a hit shows of it."""
    _, flags, length = _HEAD.unpack_from(payload)
    end = _HEAD.size + length
    meta = payload[end + FACTS[flags & (IS_FILE | HAS_INODE)].size :]
    return payload[_HEAD.size : end].decode("utf-8", "surrogateescape"), decode(meta)


def shelf_name(key: str) -> bytes:
    return SHELF + key_hash(key)


def unpack_shelved(name: bytes, payload: bytes) -> Shelved:
    record = unpack(int.from_bytes(payload[:8], "big"), payload[8:])
    return Shelved(record, waiting=name == shelf_name(record.key))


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


def stamp(path: str, size: int, mtime_ns: int, ctime_ns: int, inode: int) -> int:
    """One number that stays the same while a file does."""
    text = f"{size} {mtime_ns} {path}".encode("utf-8", "surrogatepass")
    return xxh3_64_intdigest(text, ctime_ns ^ (inode << 24))


def id_bytes(number: int) -> bytes:
    return number.to_bytes(8, "big")
