"""From the names that people give to images, to their records and their files."""

import os
from collections.abc import Sequence
from functools import lru_cache

from grainseek.errors import MissingKeyError
from grainseek.query.view import View
from grainseek.runtime.files import content_of
from grainseek_store.records import Record


def spellings(name: str) -> tuple[str, ...]:
    """The keys that a name may stand for, in order: itself, or a file's path however spelled."""
    try:
        path = os.path.abspath(name)
        folder, file = os.path.split(path)
        return name, path, os.path.join(os.path.realpath(folder), file), os.path.realpath(path)
    except OSError, ValueError:  # no path at all
        return (name,)


def find(view: View, names: Sequence[str]) -> dict[str, Record]:
    """By name, the records of those that are there."""
    found = view.records(names)
    if others := {name: spellings(name)[1:] for name in names if name not in found}:
        known = view.records([key for keys in others.values() for key in keys])
        for name, keys in others.items():
            if record := next(filter(None, map(known.get, keys)), None):
                found[name] = record
    return found


def require(view: View, names: Sequence[str]) -> list[Record]:
    found = find(view, names)
    try:
        return [found[name] for name in names]
    except KeyError as error:
        raise MissingKeyError(f"{view.name}: no image has the key {error.args[0]!r}") from None


def path_of(record: Record) -> str:
    """The file that was indexed, and not whatever has taken its name since.

    Only here does a key become a path.
    """
    if record.file is None:
        raise MissingKeyError(f"{record.key}: added without a file, so its pixels are not kept")
    try:
        now = os.stat(record.key)
        same = now.st_size == record.file.size and (
            now.st_ctime_ns == record.file.ctime_ns
            or _content(record.key, now.st_ino, now.st_ctime_ns) == record.file.content
        )
    except OSError as error:
        raise MissingKeyError(f"{record.key}: {error.strerror}") from None
    if not same:
        raise MissingKeyError(f"{record.key}: changed since it was indexed. Index it again.")
    return record.key


@lru_cache(1024)
def _content(path: str, inode: int, changed: int) -> int:
    """A viewer asks for one slide many times, and hashing it takes seconds."""
    return content_of(path)
