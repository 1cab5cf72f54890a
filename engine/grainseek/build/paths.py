"""Paths as keys: a name's bytes read as UTF-8, so that an index is the same in every locale."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from grainseek.errors import UsageError
from grainseek.query import checks

UTF_8 = sys.getfilesystemencoding() == "utf-8"


def checked_path(name: str, value: object) -> str:
    """A caller's path, with `~` for the home folder."""
    path = checks.text(name, os.fsdecode(value) if isinstance(value, bytes) else value)
    if "\0" in path:
        raise UsageError(f"{name} {path!r:.80}: a path holds no NUL")
    return os.path.expanduser(path)


def checked_paths(name: str, values: Iterable[Any]) -> list[str]:
    """Each value is a path, or several. An empty list is refused, lest it be taken for "all"."""
    paths = []
    for value in values:
        if not (some := [checked_path(name, one) for one in checks.several(value)]):
            raise UsageError(f"the list is empty; give at least one {name}")
        paths += some
    return paths


def key_of(path: str | bytes | os.PathLike[str]) -> str:
    return os.fsencode(path).decode("utf-8", "surrogateescape")


def on_disk(key: str) -> str:
    """The spelling that the system takes."""
    return key if UTF_8 else os.fsdecode(key.encode("utf-8", "surrogateescape"))


def real(key: str) -> str:
    return key_of(os.path.realpath(on_disk(key)))


def is_folder(key: str) -> bool:
    return os.path.isdir(on_disk(key))


def inode_of(key: str, follow_links: bool = True) -> int | None:
    """None if nothing can be seen there."""
    try:
        return os.stat(on_disk(key), follow_symlinks=follow_links).st_ino
    except OSError:
        return None


def is_within(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(os.path.join(folder, "")) for folder in folders)
