"""Thousands of records at once. Unpacking them one by one costs several times more."""

from collections.abc import Iterator
from itertools import batched
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from grainseek_store import records
from grainseek_store.errors import DamagedError
from grainseek_store.rows import Ids
from grainseek_store.snapshot import Snapshot
from grainseek_store.values import Meta, decode_all

_RECORDS = 1024  # in a bundle

_HEAD = np.dtype([("seal", ">u8"), ("rows", "<u4"), ("flags", "u1"), ("key_bytes", "<u4")])
_FILE = np.dtype(
    {
        "names": ["size", "mtime_ns", "content", "resume", "ctime_ns", "inode"],
        "formats": ["<i8", "<i8", "<u8", "<u4", "<i8", "<u8"],
    }
)
_FACTS_BYTES = np.array([layout.size for layout in records.FACTS])


def bundles(snapshot: Snapshot) -> Iterator[Bundle]:
    """Every image, oldest first."""
    live, images = snapshot.live(), 0
    values = snapshot.txn.cursor(snapshot.database.handles[1]["records"]).iternext(keys=False)
    for some in batched(map(bytes, values), _RECORDS, strict=False):
        bundle = Bundle(some, live)
        if not bundle.is_sound():
            break
        live, images = live[bundle.counts.sum() :], images + len(some)
        yield bundle
    if len(live) or images != snapshot.counts.images:
        raise DamagedError(snapshot.database.path.parent, "an image's record is missing or altered")


def as_bytes(array: NDArray[Any]) -> list[bytes]:
    """Each item's bytes."""
    items: list[bytes] = array.view(f"V{array.itemsize}").tolist()
    return items


class Bundle:
    """Consecutive sealed records. Images own the live rows in turn, which gives their ids."""

    def __init__(self, sealed: tuple[bytes, ...], live: Ids) -> None:
        self._sealed, self._live = sealed, live
        self._bytes = np.frombuffer(b"".join([*sealed, bytes(_FILE.itemsize)]), np.uint8)
        lengths = np.fromiter(map(len, sealed), np.int64, len(sealed))
        self._starts = np.cumsum(lengths) - lengths
        self._heads = self._fields(_HEAD, self._starts)
        self._key_ends = self._heads["key_bytes"].astype(np.int64) + _HEAD.itemsize
        self._kinds = self._heads["flags"] & (records.IS_FILE | records.HAS_INODE)
        self.counts: Ids = self._heads["rows"].astype(np.int64)
        self.revisions = 1 + (self._heads["flags"] >> records.REVISION_SHIFT)
        self.is_file = self._kinds != 0

    @property
    def firsts(self) -> Ids:
        return self._live.take(np.cumsum(self.counts) - self.counts)

    def ids(self) -> list[bytes]:
        """As the tables hold them."""
        return as_bytes(self.firsts.astype(">u8"))

    def is_sound(self) -> bool:
        """Whether each seal fits its record and its id."""
        if not self.counts.all() or self.counts.sum() > len(self._live):
            return False
        pairs = zip(self.ids(), self._sealed, strict=True)
        seals: list[int] = self._heads["seal"].tolist()
        return seals == [xxh3_64_intdigest(key + value[8:]) for key, value in pairs]

    def keys(self) -> list[str]:
        pairs, start = zip(self._sealed, self._key_ends.tolist(), strict=True), _HEAD.itemsize
        return [value[start:end].decode("utf-8", "surrogateescape") for value, end in pairs]

    def metas(self) -> list[Meta]:
        starts = (self._key_ends + _FACTS_BYTES[self._kinds]).tolist()
        return decode_all([value[at:] for value, at in zip(self._sealed, starts, strict=True)])

    def files(self) -> NDArray[np.void]:
        """The fields of `File`, for the images that are files."""
        files = self._fields(_FILE, (self._starts + self._key_ends)[self.is_file])
        files[["ctime_ns", "inode"]][self._kinds[self.is_file] == records.IS_FILE] = 0
        return files

    def _fields(self, dtype: np.dtype[Any], places: Ids) -> NDArray[np.void]:
        return sliding_window_view(self._bytes, dtype.itemsize)[places].view(dtype)[:, 0]
