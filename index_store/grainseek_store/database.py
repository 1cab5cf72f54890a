"""One generation's LMDB environment, shared by everything in the process that has it open."""

import json
import os
import threading
import time
import weakref
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import lmdb
from xxhash import xxh3_64_digest

from grainseek_store import internals, layout, maps
from grainseek_store.errors import DamagedError, StoreError
from grainseek_store.mounts import network_type
from grainseek_store.pages import evident_fault, extent

FORMAT = 2  # of new generations; every earlier one is read too
TABLES = ("header", "blocks", "records", "keys", "removed", "columns", "folders")
DATA, LOCK = "data.mdb", "lock.mdb"

_READERS = 1024
_PATIENCE = 5  # seconds, for what other threads and processes should take moments to finish


class Files(NamedTuple):
    """Which files have a generation's names now. An open one keeps its number."""

    data: tuple[int, int] | None
    lock: tuple[int, int] | None

    @classmethod
    def at(cls, generation: str | Path) -> Files:
        return cls(_number(f"{generation}/{DATA}"), _number(f"{generation}/{LOCK}"))


def _number(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Database:
    """Get one from `connect`. It closes when the last reference to it goes."""

    def __init__(self, path: Path, create: bool) -> None:
        self.path, self.frozen = path, layout.is_frozen(path)
        self.unguarded = not (create or self.frozen or _can_lock(path))
        """Read without locks though not frozen, so that a writer elsewhere would not see us."""
        self.format = FORMAT
        self._start_afresh()
        self._handles: tuple[Any, dict[str, Any]] | None = self._open(create)

    def _start_afresh(self) -> None:
        self._handles, self._guard, self._transactions = None, threading.Lock(), 0
        self.mapping = object()
        """Another object whenever addresses in the map stop being good."""

    @property
    def handles(self) -> tuple[Any, dict[str, Any]]:
        """The environment and its tables. Keep neither: a fork must be able to drop them."""
        if self._handles is None:
            with _connecting, internals.beside_earlier():
                self._handles = self._handles or self._open(create=False)
        return self._handles

    def _open(self, create: bool) -> tuple[Any, dict[str, Any]]:
        data, locking = self.path / DATA, not (self.frozen or self.unguarded)
        size = data.stat().st_size if data.is_file() else 0
        if not (create or size):
            raise DamagedError(self.path.parent, f"{self.path.name}/{DATA} is missing or empty")
        if locking:
            reserve_lock(self.path)
        found = Files.at(self.path)  # before: files that are replaced meanwhile must show as such
        env = _environment(
            self.path,
            map_size=size + maps.room(writing=False),
            readonly=not (locking and (create or os.access(data, os.W_OK))),
            lock=locking,
            create=create,
        )
        self.files = Files.at(self.path) if create else found
        if locking:
            internals.take_alias(env)
        if not create and (fault := evident_fault(env, self.path)):
            raise DamagedError(self.path.parent, f"{self.path.name}/{DATA} is {fault}")
        env.reader_check()
        with nullcontext() if create else internals.only_reading(env):
            if not create:
                self.format = self._read_format(env)
            return env, {name: env.open_db(name.encode(), create=create) for name in TABLES}

    def _read_format(self, env: Any) -> int:
        header = env.open_db(b"header", create=False)
        with env.begin(header) as txn:
            version = int(self.unseal(b"format", txn.get(b"format"), "its format entry"))
        if version > FORMAT:
            raise StoreError(
                f"{self.path.parent}: written in format {version}, and this release reads "
                f"up to {FORMAT}. Upgrade Grainseek."
            )
        return version

    def begin(self, write: bool = False) -> _Transaction:
        """A transaction for a `with` block, during which the map stays where it is."""
        env = self.handles[0]
        if write:
            env.reader_check()  # or a killed reader would keep every later page from reuse
            self.make_room()
        return _Transaction(self, write)

    def _enter(self, write: bool) -> Any:
        env, deadline = self.handles[0], None
        while True:
            with self._guard:
                self._transactions += 1
            try:
                return env.begin(write=write, buffers=not write)
            except BaseException as error:
                self._leave()
                deadline = deadline or time.monotonic() + _PATIENCE
                if not isinstance(error, lmdb.MapResizedError) or time.monotonic() > deadline:
                    raise
            # Another process has outgrown our map. Nobody can begin, so open transactions run out.
            if not self._remap(maps.room(write)):
                time.sleep(0.005)

    def _leave(self) -> None:
        with self._guard:
            self._transactions -= 1

    def _spare(self) -> int:
        """How much of the map lies beyond the database's end."""
        with self._guard:
            if self._handles is None:
                return 0
            return int(self._handles[0].info()["map_size"]) - extent(self._handles[0])

    def make_room(self) -> None:
        """Before a write, see that the map can hold it."""
        if (spare := self._spare()) < maps.PLENTY // 2 and spare < maps.room(writing=True) // 2:
            with _connecting:
                others = [other for other in _connected.values() if other is not self]
            for other in others:  # space is scarce, so earlier writers give theirs back
                if other._spare() > 8 * (little := maps.room(writing=False)):
                    other._remap(little)
            self._remap(maps.room(writing=True))

    def _remap(self, room: int) -> bool:
        """Move the map, unless a transaction is open."""
        env = self.handles[0]
        with self._guard:
            size = extent(env) + room
            if self._transactions or not maps.fits(size - env.info()["map_size"]):
                return False
            self.mapping = object()
            env.set_mapsize(size)
        return True

    def seal(self, key: bytes, payload: bytes) -> bytes:
        """A value with a checksum, which also covers the key that it is stored under."""
        return xxh3_64_digest(key + payload) + payload

    def unseal(self, key: bytes, value: Any, what: str) -> bytes:
        sealed = b"" if value is None else bytes(value)
        payload = sealed[8:]
        if sealed[:8] != xxh3_64_digest(key + payload):
            raise DamagedError(self.path.parent, f"{what} is missing or altered")
        return payload

    def get_header(self, txn: Any, name: str) -> bytes:
        key = name.encode()
        return self.unseal(key, txn.get(key, db=self.handles[1]["header"]), f"its {name} entry")

    def put_header(self, txn: Any, name: str, value: object) -> None:
        key = name.encode()
        payload = value if isinstance(value, bytes) else json.dumps(value).encode()
        txn.put(key, self.seal(key, payload), db=self.handles[1]["header"])


class _Transaction:
    """Not a generator, which would add a microsecond to every search."""

    def __init__(self, database: Database, write: bool) -> None:
        self._database, self._write = database, write

    def __enter__(self) -> Any:
        self._txn = self._database._enter(self._write)
        return self._txn

    def __exit__(self, *outcome: object) -> None:
        try:
            self._txn.__exit__(*outcome)
        finally:
            self._database._leave()


def _environment(path: Path, **options: Any) -> Any:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return lmdb.open(
                os.fsencode(path),
                max_dbs=len(TABLES),
                max_readers=_READERS,
                readahead=False,  # a search reads a few hundred scattered rows
                mode=0o777,
                lib_version=0,
                **options,
            )
        except lmdb.LockError:  # a process with our id has yet to take its alias
            if time.monotonic() > deadline:
                raise StoreError(
                    f"{path.parent}: an older Grainseek has it open, in a container with the same "
                    "process id. Upgrade that one."
                ) from None
            time.sleep(0.01)


def reserve_lock(generation: Path) -> None:
    """Give the lock file its disk space. LMDB maps a sparse one: on a full disk, SIGBUS."""
    lock, size = generation / LOCK, 64 * (_READERS + 2)
    with suppress(FileNotFoundError):
        if 512 * lock.stat().st_blocks >= size:
            return
    with lock.open("ab") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)


def refuse_network(folder: Path) -> None:
    if kind := network_type(folder):
        raise StoreError(
            f"{folder}: on a network file system ({kind}), where locks cannot protect an index. "
            "Keep it on a local disk, and put a frozen copy here with `grainseek publish`."
        )


def _can_lock(path: Path) -> bool:
    """False where nobody can write through this path; an error where only we cannot."""
    refuse_network(path.parent)
    lock, data = path / LOCK, path / DATA
    if os.access(lock if lock.exists() else path, os.W_OK) or not data.exists():
        return True
    if os.statvfs(path).f_flag & os.ST_RDONLY or not data.stat().st_mode & 0o222:
        return False
    raise StoreError(
        f"{path.parent}: another user may write to it, so a reader needs write access to "
        f"{path.name}/{LOCK}. Ask for that, or for a frozen copy from `grainseek publish`."
    )


def explain(folder: Path, error: Exception) -> StoreError:
    """An LMDB or system error, as one that names the index."""
    damage = (
        lmdb.CorruptedError,
        lmdb.InvalidError,
        lmdb.PageNotFoundError,
        lmdb.NotFoundError,
        lmdb.IncompatibleError,
        lmdb.VersionMismatchError,
        lmdb.BadTxnError,
        lmdb.CursorFullError,
    )
    if isinstance(error, damage):
        return DamagedError(folder, f"LMDB says {error}")
    if isinstance(error, lmdb.MemoryError | lmdb.MapFullError | lmdb.MapResizedError):
        return StoreError(
            f"{folder}: too little address space is left to map it. Raise `ulimit -v`, close other "
            "indexes, or add fewer rows at once."
        )
    return StoreError(f"{folder}: {error}. Check its permissions and the disk's free space.")


# LMDB allows one environment a lock file in a process.
_connected: weakref.WeakValueDictionary[object, Database] = weakref.WeakValueDictionary()
_connecting = threading.Lock()


def connect(path: Path, create: bool = False) -> Database:
    with _connecting:
        if create:
            path.mkdir()
        elif not path.is_dir():
            raise DamagedError(path.parent, f"{path.name} is missing")
        files = Files.at(path)
        if database := _connected.get((path.name, files)):
            if Files.at(database.path) != files:  # its folder has been moved
                database.path = path
            return database
        earlier = [other.files for other in _connected.values()]
        if files.data and files.lock and any(files.lock == lock for _, lock in earlier):
            (path / LOCK).unlink()  # it counts the commits of a data file that has been replaced
        again = any(files.data == data for data, _ in earlier)
        with internals.beside_earlier() if again else nullcontext():
            database = Database(path, create)
        _connected[path.name, database.files] = database
        return database


def _after_fork() -> None:
    """Drop the parent's handles. Closing them would free the parent's reader slots."""
    global _connecting
    _connecting = threading.Lock()
    for database in _connected.values():
        database._start_afresh()


os.register_at_fork(after_in_child=_after_fork)
