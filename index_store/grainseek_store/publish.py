"""Copying an index while it is in use: a frozen copy to share, or a backup."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from grainseek_store import layout
from grainseek_store.check import Progress, check
from grainseek_store.database import connect, refuse_network
from grainseek_store.errors import DamagedError, StoreError
from grainseek_store.store import Generation, Store, claim

_DRAFT, _DISCARDED = "draft", "discarded-"


def publish(source: Store, path: str | os.PathLike[str], frozen: bool, progress: Progress) -> None:
    """Copy the current commit, verify the copy, and only then switch the target to it."""
    target = Store(path, writable=True)
    folder = target.folder
    if not frozen:
        refuse_network(folder)
    claim(folder)
    with target.exclusive():
        previous = layout.current(folder) if (folder / layout.POINTER).exists() else None
        generations = list(folder.glob(f"{layout.GENERATION}*"))
        if not all(map(layout.is_frozen, generations)) or folder.samefile(source.folder):
            raise StoreError(f"{path}: an index that is not a published copy. Give a new path.")
        if generations and not frozen:
            raise StoreError(f"{path}: a published copy. Give the writable copy a new path.")
        new = layout.following(previous or folder / f"{layout.GENERATION}0")
        draft = folder / _DRAFT
        _discard(folder, [draft, new])  # left by a writer that was killed
        try:
            _copy(source.generation, draft)
            try:
                check(Generation(connect(draft)), progress)
            except DamagedError as error:
                raise DamagedError(source.folder, error.args[1]) from None
            if not frozen:
                (draft / layout.FROZEN).unlink()
            draft.rename(new)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        layout.point_to(new)
        # Other machines cannot hold a deleted file open, so the last copy stays for one turn.
        _discard(folder, set(generations) - {previous, new})


def _discard(folder: Path, paths: Iterable[Path]) -> None:
    """Rename, then delete: half a generation, without its mark, would pass for a live index."""
    for path in paths:
        with suppress(FileNotFoundError):
            path.rename(folder / f"{_DISCARDED}{secrets.token_hex(4)}")
    for path in folder.glob(f"{_DISCARDED}*"):
        shutil.rmtree(path, ignore_errors=True)


def _copy(generation: Generation, draft: Path) -> None:
    draft.mkdir()
    (draft / layout.FROZEN).touch()
    # Derived files first: they may lag behind the database, but never run ahead of it.
    with suppress(FileNotFoundError):
        for file in generation.path.glob("*.faiss"):
            shutil.copyfile(file, draft / file.name)
    with (draft / "data.mdb").open("wb") as data:
        generation.database.handles[0].copyfd(data.fileno(), compact=True)
    for file in draft.iterdir():
        with file.open("rb") as copied:
            os.fsync(copied.fileno())
