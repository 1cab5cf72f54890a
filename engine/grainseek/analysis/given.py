"""The collection that an analysis is given."""

import os
from contextlib import AbstractContextManager, nullcontext

from grainseek.build.paths import checked_path
from grainseek.errors import UsageError
from grainseek.index import Index, PathLike, is_index
from grainseek.runtime.progress import Progress, silent


def opened(given: Index | PathLike, progress: Progress = silent) -> AbstractContextManager[Index]:
    """An open index, which stays open; or the index at a path, or that of a plain folder."""
    if isinstance(given, Index):
        return nullcontext(given)
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"index {given!r:.80}: give one Index, or the path of an index or folder")
    path = checked_path("index", given)
    plain = os.path.isdir(path) and not is_index(path)
    return Index.of_folder(path, progress=progress) if plain else Index.open(path)
