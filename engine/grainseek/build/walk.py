"""Finding the image files below some folders."""

import errno
import os
import stat
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from grainseek.errors import ImageError
from grainseek.images.picture import SUFFIXES
from grainseek_store.layout import POINTER, WRITE_LOCK

_NEVER_IMAGES = {"@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "__MACOSX"}
_VAGUE = {"", ".bin", ".dat", ".img"}  # files with these extensions are judged by their header


class Found(NamedTuple):
    path: str
    size: int
    mtime_ns: int


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def _is_image(entry: os.DirEntry[str]) -> bool:
    from grainseek.images import size

    try:
        return entry.name[0] != "." and entry.is_file() and bool(size(entry.path))
    except ImageError:
        return False


class Walk:
    """Iterate over it once; its attributes then tell what else was met."""

    def __init__(self, roots: Sequence[str]) -> None:
        self.roots = roots
        self.inhabited: set[str] = set()
        """Folders with an image file at some depth."""
        self.unreadable: dict[str, str] = {}
        """Files and folders that could not be looked at, with the cause."""
        self.ignored: Counter[str] = Counter()

    def __iter__(self) -> Iterator[tuple[str, int, int]]:
        """The fields of `Found`, by name within each folder."""
        seen: set[tuple[int, int]] = set()
        # Links wait at the far end, so that a folder with two routes is known by its real one.
        waiting = deque(reversed(self.roots))
        while waiting:
            folder = waiting.pop()
            try:
                status = os.stat(folder)
                if (status.st_dev, status.st_ino) in seen and status.st_ino:
                    continue
                seen.add((status.st_dev, status.st_ino))
                with os.scandir(folder) as listing:
                    entries = {entry.name: entry for entry in listing}
            except OSError as error:
                self.unreadable[folder] = cause_of(error)
                continue
            if POINTER in entries or WRITE_LOCK in entries:
                continue
            inner: list[os.DirEntry[str]] = []
            yield from self._files(folder, entries, inner)
            waiting.extend(entry.path for entry in reversed(inner) if not entry.is_symlink())
            waiting.extendleft(e.path for e in inner if e.is_symlink() and not self._loops(e.path))

    def _files(
        self, folder: str, entries: dict[str, os.DirEntry[str]], inner: list[os.DirEntry[str]]
    ) -> Iterator[tuple[str, int, int]]:
        inhabited = False
        for name in sorted(entries):
            entry = entries.pop(name)  # it keeps its stat, which is large
            suffix = name[name.rfind(".") :].lower() if "." in name else ""
            try:
                if entry.is_dir():
                    if name[0] != "." and name not in _NEVER_IMAGES:
                        inner.append(entry)
                elif suffix not in SUFFIXES and not (suffix in _VAGUE and _is_image(entry)):
                    self.ignored[suffix] += name[0] != "."
                elif name[:2] != "._":
                    status = entry.stat()
                    if not stat.S_ISREG(status.st_mode):
                        raise OSError(errno.EINVAL, "not a regular file")
                    inhabited = True
                    yield entry.path, status.st_size, status.st_mtime_ns
            except OSError as error:
                self.unreadable[entry.path] = cause_of(error)
        while inhabited and folder not in self.inhabited:
            self.inhabited.add(folder)
            folder = os.path.dirname(folder)

    def _loops(self, link: str) -> bool:
        """Whether a link leads back up, from where the walk would spill into other folders."""
        target = os.path.realpath(link)
        return is_within(os.path.realpath(os.path.dirname(link)), target)
