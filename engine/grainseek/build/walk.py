"""Finding the image files below some folders."""

import errno
import os
import stat
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from grainseek.build.paths import UTF_8, is_within, key_of, on_disk, real
from grainseek.images import SUFFIXES, UNSUPPORTED, is_image
from grainseek_store.layout import POINTER, WRITE_LOCK
from grainseek_store.records import File

_NEVER_IMAGES = {
    *("@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "__MACOSX"),
    *("#recycle", "@Recycle", "#snapshot", "@Recently-Snapshot", "~snapshot", "@sharesnap"),
    *("Network Trash Folder", "@__thumb", "$Recycle.Bin", "RECYCLER"),
}
# Some folders have one of these beside each image, and opening them all would double a sync's time.
_SIDECARS = {".txt", ".json", ".xml", ".xmp", ".csv", ".yaml", ".npy", ".aae", ".tfw", ".prj"}
_NOT_OPENED = {*_SIDECARS, *UNSUPPORTED}
# An editor that renames a file to one of these does not mean its metadata to go along.
_BACKUPS = ("~", ".bak", ".orig", "_original", ".tmp", ".part", ".crdownload")

type Listed = tuple[str, int, int, int, int]


class ImageFile(NamedTuple):
    path: str
    """As a key; see `paths.on_disk`."""
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int
    """Of a link, its own."""

    @classmethod
    def recorded(cls, path: str, file: File) -> ImageFile:
        return cls(path, file.size, file.mtime_ns, file.ctime_ns, file.inode)

    def facts(self, content: int, resume: int = 0) -> File:
        return File(self.size, self.mtime_ns, content, resume, self.ctime_ns, self.inode)


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def _holds_image(name: str, suffix: str, path: str) -> bool:
    """For a file without an image's extension. Its header decides, unless its name does."""
    passing = name[0] == "." or name.endswith(_BACKUPS)
    return not (passing or suffix in _NOT_OPENED) and is_image(on_disk(path))


class Walk:
    """Iterate over it once; its attributes then tell what else was met."""

    def __init__(self, roots: Sequence[str], elsewhere: Sequence[str] = ()) -> None:
        """Links into `elsewhere` are not followed: another walk takes those folders."""
        self.roots, self.elsewhere = roots, elsewhere
        self.inhabited: set[str] = set()
        """Folders with an image file at some depth."""
        self.entrances: dict[str, int] = {}
        """The inodes of roots, links and mount points, where another drive may begin."""
        self.unreadable: dict[str, str] = {}
        """Files and folders that could not be looked at, with the cause."""
        self.ignored: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Listed]:
        """The fields of `ImageFile`, by name within each folder."""
        seen: set[tuple[int, int]] = set()
        # Links wait at the far end, so that a folder with two routes is known by its real one.
        waiting = deque[tuple[str, int | None]]((root, None) for root in reversed(self.roots))
        while waiting:
            folder, device = waiting.pop()
            inner: list[tuple[str, bool]] = []
            try:
                # Through the folder's descriptor, a stat need not resolve the whole path again.
                descriptor = os.open(on_disk(folder), os.O_RDONLY | os.O_DIRECTORY)
                try:
                    status = os.fstat(descriptor)
                    if (status.st_dev, status.st_ino) in seen and status.st_ino:
                        continue
                    seen.add((status.st_dev, status.st_ino))
                    if device != (device := status.st_dev):
                        self.entrances[folder] = status.st_ino
                    entries = {entry.name: entry for entry in os.scandir(descriptor)}
                    if not UTF_8:
                        entries = {key_of(name): entry for name, entry in entries.items()}
                    if POINTER not in entries and WRITE_LOCK not in entries:
                        yield from self._files(folder, entries, inner)
                finally:
                    os.close(descriptor)
            except OSError as error:
                self.unreadable[folder] = cause_of(error)
            waiting.extend((path, device) for path, is_link in reversed(inner) if not is_link)
            waiting.extendleft((path, None) for path, link in inner if link and self._follows(path))

    def paths(self) -> Iterator[str]:
        return (on_disk(file[0]) for file in self)

    def _files(
        self, folder: str, entries: dict[str, os.DirEntry[str]], inner: list[tuple[str, bool]]
    ) -> Iterator[Listed]:
        inhabited, below = False, os.path.join(folder, "")
        for name in sorted(entries):
            entry, path = entries.pop(name), below + name  # an entry keeps its stat, which is large
            _, dot, ending = name.rpartition(".")
            suffix = dot and dot + ending.lower()
            try:
                if entry.is_dir():
                    if name[0] != "." and name not in _NEVER_IMAGES:
                        inner.append((path, entry.is_symlink()))
                elif suffix not in SUFFIXES and not _holds_image(name, suffix, path):
                    self.ignored[suffix] += name[0] != "."
                elif name[:2] != "._":
                    status = entry.stat()
                    if not stat.S_ISREG(status.st_mode):
                        raise OSError(errno.EINVAL, "not a regular file")
                    inhabited = True
                    own = entry.stat(follow_symlinks=False) if entry.is_symlink() else status
                    yield path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, own.st_ino
            except OSError as error:
                self.unreadable[path] = cause_of(error)
        while inhabited and folder not in self.inhabited:
            self.inhabited.add(folder)
            folder = os.path.dirname(folder)

    def _follows(self, link: str) -> bool:
        """Not a link that leads back up, from where the walk would spill into other folders."""
        target = real(link)
        leads_up = is_within(real(os.path.dirname(link)), target)
        return not (leads_up or is_within(target, *self.elsewhere))
