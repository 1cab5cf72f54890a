"""An index on disk: creating and opening it, and its read and write transactions."""

import json
import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import lmdb
lazy from filelock import FileLock, Timeout

from grainseek_store import layout
from grainseek_store.database import FORMAT as FORMAT
from grainseek_store.database import Database, connect, explain, refuse_network
from grainseek_store.errors import DamagedError, StoreError
from grainseek_store.pages import extent
from grainseek_store.snapshot import Snapshot
from grainseek_store.state import Counts, State, advance
from grainseek_store.writer import Writer

PATIENCE = 30  # seconds that a writer waits for another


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
        with database.handles[0].begin() as txn:
            about = json.loads(database.get_header(txn, "about"))
            weights = database.get_header(txn, "weights")
        self.header = Header(about["width"], about["settings"], weights)
        self.id: str = about["id"]
        self._state = State()

    @classmethod
    def create(cls, path: Path, header: Header) -> Generation:
        shutil.rmtree(path, ignore_errors=True)  # left by a writer that was killed
        database = connect(path, create=True)
        about = {"id": secrets.token_hex(8), "width": header.width, "settings": header.settings}
        with database.handles[0].begin(write=True) as txn:
            database.put_header(txn, "format", FORMAT)
            database.put_header(txn, "about", about)
            database.put_header(txn, "weights", header.weights)
            database.put_header(txn, "counts", asdict(Counts()))
        return cls(database)

    def disk_bytes(self) -> int:
        with suppress(FileNotFoundError):  # a writer may replace files meanwhile
            return sum(file.stat().st_size for file in self.path.iterdir())
        return extent(self.database.handles[0])

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        try:
            with self.database.handles[0].begin(buffers=True) as txn:
                state = self._state
                if state.commit != txn.id() or state.process != os.getpid():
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
        env = self.database.handles[0]
        with env.begin(write=True) as txn:
            writer = Writer(self.database, txn, self.header.width)
            yield writer
            writer.finish()
        # LMDB need not write a free page at the end, but a short file is how damage shows.
        if (self.path / "data.mdb").stat().st_size < extent(env):
            os.truncate(self.path / "data.mdb", extent(env))


class Store:
    """An index's folder. Many threads may share one; it follows the folder's pointer."""

    def __init__(self, folder: str | os.PathLike[str], writable: bool = False) -> None:
        self.folder, self.writable = Path(folder).absolute(), writable
        self._pointer = str(self.folder / layout.POINTER)
        self._opened: tuple[object, Generation] | None = None
        self._closed = False
        self._lock_holder: tuple[int, int] | None = None

    @classmethod
    def create(cls, folder: str | os.PathLike[str], header: Header) -> Store:
        store = cls(folder, writable=True)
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
        """The current generation, which a compaction in any process may have replaced."""
        if self._closed:
            raise StoreError(f"{self.folder}: this index has been closed")
        opened, seen = self._opened, layout.identity(self._pointer)
        while opened is None or opened[0] != seen:
            try:
                with self._explained():
                    opened = self._opened = seen, Generation(connect(layout.current(self.folder)))
            except StoreError:
                tried, seen = seen, layout.identity(self._pointer)
                if tried == seen:  # otherwise a compaction took it away meanwhile
                    raise
        return opened[1]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer, among all threads and processes. Calls may nest."""
        if not self.writable:
            raise StoreError(f"{self.folder}: opened read-only. Open it with writable=True.")
        database = self.generation.database
        if database.frozen or database.unguarded:
            raise StoreError(
                f"{self.folder}: {'a frozen copy' if database.frozen else 'read-only'}. Change the "
                "original, or make a copy to change with `grainseek publish --writable`."
            )
        del database  # or a compaction could not let go of its files
        with self.exclusive():
            yield

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold the folder's lock, whether or not it has a generation that can be written."""

        me = os.getpid(), threading.get_ident()
        if self._lock_holder == me:
            yield
            return
        lock = FileLock(self.folder / layout.WRITE_LOCK)
        with self._explained():
            try:
                lock.acquire(PATIENCE, poll_interval=0.005)
            except Timeout:
                raise StoreError(
                    f"{self.folder}: another writer has held it for {PATIENCE} s. "
                    "Try again when that has finished."
                ) from None
            self._lock_holder = me
            try:
                yield
            finally:
                self._lock_holder = None
                lock.release()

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
        if (folder.is_file() or (folder.is_dir() and os.listdir(folder))) and not layout.is_index(
            folder
        ):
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
