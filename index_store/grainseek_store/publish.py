"""Copying an index while it is in use: a frozen copy to share, or a backup."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import lmdb

from grainseek_store import layout
from grainseek_store.check import Progress, check
from grainseek_store.database import DATA, connect, refuse_network, reserve_lock
from grainseek_store.errors import DamagedError, StoreError
from grainseek_store.store import Generation, Store, claim

_DRAFT, _DISCARDED = "draft", "discarded-"


def publish(
    source: Store,
    path: str | os.PathLike[str],
    frozen: bool,
    progress: Progress,
    overwrite: bool = False,
) -> None:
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
        if not overwrite:
            for copy in [previous] if previous else generations:
                _check_same_index(source, copy)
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
                reserve_lock(draft)
                (draft / layout.FROZEN).unlink()
            draft.rename(new)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        layout.point_to(new)
        # Other machines cannot hold a deleted file open, so the last copy stays for one turn.
        _discard(folder, set(generations) - {previous, new})


def _check_same_index(source: Store, copy: Path) -> None:
    """A backup may be all that is left of another index, so doubt is a refusal too."""
    try:
        earlier = Generation(connect(copy))
    except StoreError, lmdb.Error:
        what = "a copy that cannot be read, perhaps of another index"
    else:
        if earlier.index_id == source.generation.index_id:
            return
        what = "a copy of another index"
        if earlier.format == 1:
            what += ", or of this one before a compaction by an older release"
    raise StoreError(f"{copy.parent}: {what}. Give a new path, or --overwrite to replace it.")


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
    with (draft / DATA).open("wb") as data, generation.database.begin():
        generation.database.handles[0].copyfd(data.fileno(), compact=True)
    for file in draft.iterdir():
        with file.open("rb") as copied:
            os.fsync(copied.fileno())
