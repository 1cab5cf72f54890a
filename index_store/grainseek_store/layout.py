"""An index's folder: numbered generations of the database, and a pointer to the current one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from grainseek_store.errors import DamagedError, StoreError

POINTER = "GRAINSEEK"
WRITE_LOCK = "GRAINSEEK.lock"
GENERATION = "generation-"
FROZEN = "FROZEN"  # in a generation that will never change, and so is read without locks


def folder_of(path: str | os.PathLike[str]) -> Path:
    """Where the index lies that a user names."""
    return Path(os.path.expanduser(path)).absolute()


def is_index(folder: str | Path) -> bool:
    """Whether a folder is an index, even a damaged one, and so never a folder of images."""
    folder = os.path.expanduser(folder)
    return any(os.path.isfile(os.path.join(folder, name)) for name in (POINTER, WRITE_LOCK))


def is_frozen(generation: Path) -> bool:
    return os.path.exists(generation / FROZEN)


def current(folder: Path) -> Path:
    """The generation that holds the index now."""
    try:
        number = int((folder / POINTER).read_bytes())
    except FileNotFoundError, NotADirectoryError:
        if any(folder.glob(f"{GENERATION}*/data.mdb")) and not (folder / POINTER).exists():
            raise StoreError(
                f"{folder}: its file {POINTER} is missing. If its first build was stopped, run "
                "that again; otherwise restore a backup."
            ) from None
        cause = "not a Grainseek index" if folder.exists() else "no such index"
        raise StoreError(f"{folder}: {cause}. Build one with `grainseek index`.") from None
    except ValueError:
        raise DamagedError(folder, f"its file {POINTER} is not a generation's number") from None
    return folder / f"{GENERATION}{number}"


def following(generation: Path) -> Path:
    return generation.with_name(f"{GENERATION}{int(generation.name[len(GENERATION) :]) + 1}")


def point_to(generation: Path) -> None:
    _sync_folder(generation)
    with replacing(generation.parent / POINTER) as file:
        file.write(f"{generation.name[len(GENERATION) :]}\n".encode())


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all. The caller holds the write lock."""
    draft = path.with_name(path.name + ".new")
    try:
        with draft.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def identity(path: str) -> tuple[int, int, int] | None:
    """Something that changes whenever the file is replaced; None if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
