"""The index of a plain folder, kept in the user's cache directory."""

import os
import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path

from xxhash import xxh3_64_hexdigest
lazy import platformdirs

from grainseek import methods
from grainseek.build.report import Report
from grainseek.build.sync import sync
from grainseek.build.walk import Walk
from grainseek.errors import GrainseekError
from grainseek.runtime.progress import Progress
from grainseek.settings import Settings, header_for, method_of
from grainseek_store import layout
from grainseek_store.errors import DamagedError, StoreError
from grainseek_store.locking import Waiting
from grainseek_store.store import Header, Store

VARIABLE = "GRAINSEEK_CACHE"
_SAMPLE = 32  # files that tell whether a folder is a known collection in a new place


def cache_folder() -> Path:
    return layout.folder_of(os.environ.get(VARIABLE) or platformdirs.user_cache_dir("grainseek"))


def refreshed(
    folder: str | os.PathLike[str], method: str, progress: Progress
) -> tuple[Store, Report]:
    """A folder's index, up to date. One that turns out damaged is built again."""
    root = os.path.realpath(os.path.expanduser(folder))
    header = header_for(Settings(method), methods.method(method))
    # Nothing here is precious, so a release with other weights starts afresh.
    kind = xxh3_64_hexdigest(str(header.settings).encode() + header.weights)[:8]
    path = cache_folder() / f"{method}-{kind}-{xxh3_64_hexdigest(os.fsencode(root))}"

    def waiting(seconds: float) -> None:
        progress("Waiting for another search to index this folder", int(seconds), None)

    def attempt() -> tuple[Store, Report]:
        store = _cached_store(path, root, header, waiting)
        with store.locked():
            own = method_of(store.generation.header, str(store.folder))  # it may have learned
            return store, sync(store, own, Settings(method), [root], "hide", progress)

    try:
        return attempt()
    except DamagedError:
        shutil.rmtree(path, ignore_errors=True)
    return attempt()


def _cached_store(path: Path, root: str, header: Header, waiting: Waiting) -> Store:
    """The index as it was left, perhaps under the folder's former path; or else a new one."""
    if not (path / layout.POINTER).exists():
        if next(iter(Walk([root])), None) is None:
            raise GrainseekError(f"{root}: not an index, and there are no images in it.")
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            for other in path.parent.glob(path.name.rpartition("-")[0] + "-*"):
                with suppress(StoreError, OSError):
                    if _has_moved_to(other, root):
                        other.rename(path)
                        return Store(path, writable=True, waiting=waiting)
            return Store.create(path, header, waiting)
        except DamagedError:
            raise
        except (OSError, StoreError) as error:
            if not (path / layout.POINTER).exists():  # or another process was first
                raise GrainseekError(
                    f"cannot keep this folder's index: {str(error).rstrip('.')}. "
                    f"Set {VARIABLE} to a writable folder on a local disk."
                ) from None
    return Store(path, writable=True, waiting=waiting)


def is_wasteful(store: Store) -> bool:
    """Whether most rows are dead, not counting those of hidden images."""
    with store.generation.snapshot() as snapshot:
        counts = snapshot.counts
        excess = counts.rows - 2 * counts.live_rows - 10_000
        return excess > 0 and excess > 2 * sum(record.count for record in snapshot.shelf())


def _has_moved_to(index: Path, root: str) -> bool:
    """Whether most of a sample of an index's files have left their places for ones under `root`."""
    with Store(index).generation.snapshot() as snapshot:
        sample = [*islice(snapshot.records(), _SAMPLE)] or [*islice(snapshot.shelf(), _SAMPLE)]
        roots = snapshot.roots()
    moved = 0
    for record in sample:
        for old in (old for old in roots if record.key.startswith(old)):
            with suppress(OSError):
                size = os.stat(os.path.join(root, os.path.relpath(record.key, old))).st_size
                moved += bool(record.file and record.file.size == size) > os.path.exists(record.key)
    return 2 * moved > len(sample)
