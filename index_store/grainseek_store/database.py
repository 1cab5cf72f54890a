"""One generation's LMDB environment, shared by everything in the process that has it open."""

import json
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
lazy import resource

import lmdb
from xxhash import xxh3_64_digest

from grainseek_store import layout
from grainseek_store.errors import DamagedError, StoreError
from grainseek_store.mounts import network_type
from grainseek_store.pages import evident_fault

FORMAT = 2  # of new generations; every earlier one is read too
TABLES = ("header", "blocks", "records", "keys", "removed", "columns", "folders")

# Address space only. A map that never grows never moves, so kernels can hold addresses in it.
_MAP_SIZE = 1 << 40
_READERS = 1024


class Database:
    """Get one from `connect`. It closes when the last reference to it goes."""

    def __init__(self, path: Path, create: bool) -> None:
        self.path, self.frozen = path, layout.is_frozen(path)
        self.unguarded = not (create or self.frozen or _can_lock(path))
        """Read without locks though not frozen, so that a writer elsewhere would not see us."""
        self.format = FORMAT
        self._opening = threading.Lock()
        self._handles: tuple[Any, dict[str, Any]] | None = self._open(create)

    @property
    def handles(self) -> tuple[Any, dict[str, Any]]:
        """The environment and its tables. Keep neither: a fork must be able to drop them."""
        if self._handles is None:
            with self._opening, _beside_inherited():
                self._handles = self._handles or self._open(create=False)
        return self._handles

    def _open(self, create: bool) -> tuple[Any, dict[str, Any]]:
        data = self.path / "data.mdb"
        if not create and not (data.is_file() and data.stat().st_size):
            raise DamagedError(self.path.parent, f"{self.path.name}/data.mdb is missing or empty")
        if create:
            # LMDB would make it sparse and map it, which on a full disk ends in SIGBUS.
            (self.path / "lock.mdb").write_bytes(bytes(64 * (_READERS + 2)))
        env = lmdb.open(
            os.fsencode(self.path),
            map_size=_map_size(),
            max_dbs=len(TABLES),
            max_readers=_READERS,
            readonly=self.frozen or self.unguarded or not (create or os.access(data, os.W_OK)),
            lock=not (self.frozen or self.unguarded),
            readahead=False,  # a search reads a few hundred scattered rows
            create=create,
            mode=0o777,
            lib_version=0,
        )
        if not create and (fault := evident_fault(env, self.path)):
            raise DamagedError(self.path.parent, f"{self.path.name}/data.mdb is {fault}")
        env.reader_check()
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


def refuse_network(folder: Path) -> None:
    if kind := network_type(folder):
        raise StoreError(
            f"{folder}: on a network file system ({kind}), where locks cannot protect an index. "
            "Keep it on a local disk, and put a frozen copy here with `grainseek publish`."
        )


def _can_lock(path: Path) -> bool:
    """False where nobody can write through this path; an error where only we cannot."""
    refuse_network(path.parent)
    lock, data = path / "lock.mdb", path / "data.mdb"
    if os.access(lock if lock.exists() else path, os.W_OK) or not data.exists():
        return True
    if os.statvfs(path).f_flag & os.ST_RDONLY or not data.stat().st_mode & 0o222:
        return False
    raise StoreError(
        f"{path.parent}: another user may write to it, so a reader needs write access to "
        f"{path.name}/lock.mdb. Ask for that, or for a frozen copy from `grainseek publish`."
    )


def _map_size() -> int:

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _MAP_SIZE if limit < 0 else min(_MAP_SIZE, limit >> 22 << 20)  # a quarter of the limit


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
    return StoreError(f"{folder}: {error}. Check its permissions and the disk's free space.")


# LMDB allows one environment a path in a process.
_connected: weakref.WeakValueDictionary[object, Database] = weakref.WeakValueDictionary()
_connecting = threading.Lock()


def connect(path: Path, create: bool = False) -> Database:
    with _connecting:
        if create:
            path.mkdir()
        elif not path.is_dir():
            raise DamagedError(path.parent, f"{path.name} is missing")
        status = path.stat()
        key = status.st_dev, status.st_ino, path.name
        database = None if create else _connected.get(key)
        if database is None:
            _connected[key] = database = Database(path, create)
        return database


@contextmanager
def _beside_inherited() -> Iterator[None]:
    """Reopen in a forked child, although the parent's environment may still be there.

    A thread that was in a transaction at the fork never lets go of it, and it cannot be closed.
    py-lmdb would take it for a first open, though a child holds none of its parent's locks.
    """
    identities = import_module("lmdb._envid")
    with _connecting:
        usual = identities.env_keys
        vars(identities)["env_keys"] = lambda *at: tuple((os.getpid(), k) for k in usual(*at))
        try:
            yield
        finally:
            vars(identities)["env_keys"] = usual


def _after_fork() -> None:
    """Drop the parent's handles. Closing them would free the parent's reader slots."""
    global _connecting
    _connecting = threading.Lock()
    for database in _connected.values():
        database._opening, database._handles = threading.Lock(), None


os.register_at_fork(after_in_child=_after_fork)
