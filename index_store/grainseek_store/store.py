"""An index on disk: creating and opening it, and its read and write transactions."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import lmdb

from grainseek_store import layout
from grainseek_store.database import DATA, LOCK, Database, Files, connect, explain, refuse_network
from grainseek_store.database import FORMAT as FORMAT
from grainseek_store.errors import DamagedError, StoreError
from grainseek_store.locking import Waiting, WriteLock
from grainseek_store.pages import extent
from grainseek_store.snapshot import Snapshot
from grainseek_store.state import Counts, State, advance
from grainseek_store.writer import Writer

# What systems put on a volume that its owner would call empty.
_FURNITURE = {
    *("lost+found", ".snapshot", "@eaDir", "System Volume Information", "$RECYCLE.BIN"),
    *(".DS_Store", ".fseventsd", ".Spotlight-V100", ".Trashes"),
}


@dataclass(frozen=True)
class Header:
    """What is fixed for a generation."""

    width: int
    settings: dict[str, Any]
    """The engine's: the method, its version, and how images are read."""
    weights: bytes


class Generation:
    """One database of an index. Row ids mean something only within it."""

    def __init__(self, database: Database) -> None:
        self.database, self.path, self.format = database, database.path, database.format
        with database.begin() as txn:
            about = json.loads(database.get_header(txn, "about"))
            weights = database.get_header(txn, "weights")
        self.header = Header(about["width"], about["settings"], weights)
        self.id: str = about["id"]
        self.index_id: str = about.get("index", self.id)
        """The same in every generation and copy of an index; in format 1, only in copies."""
        self._state = State()

    @classmethod
    def create(cls, path: Path, header: Header) -> Generation:
        shutil.rmtree(path, ignore_errors=True)  # left by a writer that was killed
        database = connect(path, create=True)
        about = {"id": secrets.token_hex(8), "width": header.width, "settings": header.settings}
        if (path.parent / layout.POINTER).exists():
            about["index"] = Store(path.parent).generation.index_id
        with database.begin(write=True) as txn:
            database.put_header(txn, "format", FORMAT)
            database.put_header(txn, "about", about)
            database.put_header(txn, "weights", header.weights)
            database.put_header(txn, "counts", asdict(Counts()))
        return cls(database)

    def disk_bytes(self) -> int:
        with suppress(FileNotFoundError):  # a writer may replace files meanwhile
            return sum(file.stat().st_size for file in self.path.iterdir())
        with self.database.begin():
            return extent(self.database.handles[0])

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        try:
            with self.database.begin() as txn:
                state = self._state
                if state.commit != txn.id() or state.mapping is not self.database.mapping:
                    state = self._state = advance(state, self.database, txn, self.header.width)
                yield Snapshot(self.database, txn, state, self.header.width)
                if self.database.unguarded:
                    self._check_untouched(txn.id())
        except lmdb.Error as error:
            raise explain(self.path.parent, error) from None

    def _check_untouched(self, commit: int) -> None:
        """LMDB reuses a commit's pages only once two more have been made."""
        if self.database.handles[0].info()["last_txnid"] > commit + 1:
            raise StoreError(
                f"{self.path.parent}: changed while it was read from a read-only mount. Try again, "
                "and mount it writable or read a frozen copy from `grainseek publish`."
            )

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """One commit. The caller holds the index's write lock."""
        env, data = self.database.handles[0], self.path / DATA
        with self.database.begin(write=True) as txn:
            if txn.id() != env.info()["last_txnid"] + 1:
                # A process that had the earlier files open has kept their count in the lock file.
                (self.path / LOCK).unlink()
                raise self._replaced()
            writer = Writer(self.database, txn, self.header.width)
            yield writer
            writer.finish()
        if Files.at(self.path).data != self.database.files.data:
            raise self._replaced()
        # LMDB need not write a free page at the end, but a short file is how damage shows.
        with self.database.begin():
            if data.stat().st_size < extent(env):
                os.truncate(data, extent(env))

    def _replaced(self) -> StoreError:
        return StoreError(
            f"{self.path.parent}: its files were replaced while it was open, so this change was "
            "not saved. Try again."
        )


class Store:
    """An index's folder. Many threads may share one; it follows the folder's pointer."""

    def __init__(
        self, folder: str | os.PathLike[str], writable: bool = False, waiting: Waiting | None = None
    ) -> None:
        self.folder, self.writable, self._waiting = layout.folder_of(folder), writable, waiting
        self._pointer = str(self.folder / layout.POINTER)
        self._opened: tuple[object, str, Generation] | None = None
        self._closed = False
        self._locks: dict[int, WriteLock] = {}  # by process

    @classmethod
    def create(
        cls, folder: str | os.PathLike[str], header: Header, waiting: Waiting | None = None
    ) -> Store:
        store = cls(folder, writable=True, waiting=waiting)
        refuse_network(store.folder)
        claim(store.folder)
        with store.exclusive():
            if os.path.exists(store._pointer):
                raise StoreError(f"{folder}: there is an index here already. Open it instead.")
            # The pointer comes last, so that no reader meets a half-made database. A first
            # generation without one is a killed creation's only if it holds no images.
            first = store.folder / f"{layout.GENERATION}1"
            for found in store.folder.glob(f"{layout.GENERATION}*"):
                if found != first or _holds_rows(first):
                    raise DamagedError(folder, f"its file {layout.POINTER} is missing")
            Generation.create(first, header)
            layout.point_to(first)
        return store

    @property
    def generation(self) -> Generation:
        """The current generation. Any process may compact it, and `rsync` replace its files."""
        if self._closed:
            raise StoreError(f"{self.folder}: this index has been closed")
        opened, seen = self._opened, layout.identity(self._pointer)
        while not (
            opened and opened[0] == seen and opened[2].database.files == Files.at(opened[1])
        ):
            try:
                with self._explained():
                    path = layout.current(self.folder)
                    self._opened = seen, str(path), (generation := Generation(connect(path)))
                    return generation
            except StoreError:
                tried, seen = seen, layout.identity(self._pointer)
                if tried == seen:  # otherwise a compaction took it away meanwhile
                    raise
        return opened[2]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer, among all threads and processes. Calls may nest."""
        self._check_writable()
        with self.exclusive():
            self.generation.database.make_room()  # now, before the writer opens a snapshot
            yield

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Keep out every other writer, while this store's threads take turns in `locked`."""
        self._check_writable()
        with ExitStack() as stack:
            with self._explained():  # only the taking: errors in the block may be the caller's own
                stack.enter_context(self._lock.reserved())
            yield

    def _check_writable(self) -> None:
        if not self.writable:
            raise StoreError(f"{self.folder}: opened read-only. Open it with writable=True.")
        database = self.generation.database
        if database.frozen or database.unguarded:
            raise StoreError(
                f"{self.folder}: {'a frozen copy' if database.frozen else 'read-only'}. Change the "
                "original, or make a copy to change with `grainseek publish --writable`."
            )

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold the folder's lock, whether or not it has a generation that can be written."""
        with self._explained(), self._lock.turn():
            yield

    @property
    def _lock(self) -> WriteLock:
        return self._locks.get(pid := os.getpid()) or self._locks.setdefault(
            pid, WriteLock(self.folder, self._waiting)
        )

    @contextmanager
    def write(self) -> Iterator[Writer]:
        with self.locked(), self.generation.write() as writer:
            yield writer

    def close(self) -> None:
        """Searches under way finish first: they hold the generation themselves."""
        self._closed, self._opened = True, None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (lmdb.Error, OSError) as error:
            raise explain(self.folder, error) from None


def claim(folder: Path) -> None:
    """Mark a new or empty folder as an index's. One with anything else in it is refused."""
    try:
        used = folder.is_file() or (folder.is_dir() and {*os.listdir(folder)} - _FURNITURE)
        if used and not layout.is_index(folder):
            raise StoreError(
                f"{folder}: not an index, and not an empty folder. Give the index a new path."
            )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / layout.WRITE_LOCK).touch()
    except OSError as error:
        raise explain(folder, error) from None


def _holds_rows(path: Path) -> bool:
    try:
        with Generation(connect(path)).snapshot() as snapshot:
            return snapshot.counts.rows > 0
    except DamagedError, lmdb.Error:
        return False
