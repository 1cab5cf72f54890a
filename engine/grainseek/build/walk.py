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
lazy from grainseek.images import size

_NEVER_IMAGES = {
    *("@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "__MACOSX"),
    *("#recycle", "@Recycle", "#snapshot", "@Recently-Snapshot", "~snapshot", "@sharesnap"),
    *("Network Trash Folder", "@__thumb"),
}
_VAGUE = {"", ".bin", ".dat", ".img"}  # files with these extensions are judged by their header


class ImageFile(NamedTuple):
    path: str
    size: int
    mtime_ns: int


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def _is_image(path: str) -> bool:

    try:
        return os.path.isfile(path) and bool(size(path))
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
        """The fields of `ImageFile`, by name within each folder."""
        seen: set[tuple[int, int]] = set()
        # Links wait at the far end, so that a folder with two routes is known by its real one.
        waiting = deque(reversed(self.roots))
        while waiting:
            folder = waiting.pop()
            inner: list[tuple[str, bool]] = []
            try:
                # Through the folder's descriptor, a stat need not resolve the whole path again.
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                try:
                    status = os.fstat(descriptor)
                    if (status.st_dev, status.st_ino) in seen and status.st_ino:
                        continue
                    seen.add((status.st_dev, status.st_ino))
                    entries = {entry.name: entry for entry in os.scandir(descriptor)}
                    if POINTER not in entries and WRITE_LOCK not in entries:
                        yield from self._files(folder, entries, inner)
                finally:
                    os.close(descriptor)
            except OSError as error:
                self.unreadable[folder] = cause_of(error)
            waiting.extend(path for path, is_link in reversed(inner) if not is_link)
            waiting.extendleft(path for path, is_link in inner if is_link and not _loops(path))

    def paths(self) -> Iterator[str]:
        return (file[0] for file in self)

    def _files(
        self, folder: str, entries: dict[str, os.DirEntry[str]], inner: list[tuple[str, bool]]
    ) -> Iterator[tuple[str, int, int]]:
        inhabited, below = False, os.path.join(folder, "")
        for name in sorted(entries):
            entry, path = entries.pop(name), below + name  # an entry keeps its stat, which is large
            suffix = name[name.rfind(".") :].lower() if "." in name else ""
            try:
                if entry.is_dir():
                    if name[0] != "." and name not in _NEVER_IMAGES:
                        inner.append((path, entry.is_symlink()))
                elif suffix not in SUFFIXES and not (suffix in _VAGUE and _is_image(path)):
                    self.ignored[suffix] += name[0] != "."
                elif name[:2] != "._":
                    status = entry.stat()
                    if not stat.S_ISREG(status.st_mode):
                        raise OSError(errno.EINVAL, "not a regular file")
                    inhabited = True
                    yield path, status.st_size, status.st_mtime_ns
            except OSError as error:
                self.unreadable[path] = cause_of(error)
        while inhabited and folder not in self.inhabited:
            self.inhabited.add(folder)
            folder = os.path.dirname(folder)


def _loops(link: str) -> bool:
    """Whether a link leads back up, from where the walk would spill into other folders."""
    return is_within(os.path.realpath(os.path.dirname(link)), os.path.realpath(link))
