"""Three things for which py-lmdb has no public way. Its version is bounded, and each has a test.

Where an environment is not laid out as below, as in py-lmdb's CFFI build, it is left alone.
"""

import ctypes
import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

_MOST_PIDS = 1 << 22  # no process has an id from here on


class _Library(ctypes.Structure):
    """The start of LMDB 0.9's `MDB_env`."""

    _fields_ = (
        ("data_file", ctypes.c_int),
        ("lock_file", ctypes.c_int),
        ("others", ctypes.c_int * 8),
        ("pid", ctypes.c_int),
    )


class _Binding(ctypes.Structure):
    """py-lmdb's `EnvObject`, from its list of weak references on."""

    _fields_ = (
        ("weak_references", ctypes.c_void_p),
        ("library", ctypes.POINTER(_Library)),
        ("others", ctypes.c_void_p * 2),
        ("readonly", ctypes.c_int),
        ("spare", ctypes.c_void_p),
        ("most_spares", ctypes.c_int),
        ("pid", ctypes.c_int),
    )


def _binding(env: Any) -> _Binding | None:
    start = type(env).__weakrefoffset__
    if not 0 < start <= type(env).__basicsize__ - ctypes.sizeof(_Binding):
        return None
    binding = _Binding.from_address(id(env) + start)
    return binding if binding.pid == os.getpid() else None


def take_alias(env: Any) -> None:
    """Read under a number that no other process has, in place of this one's id.

    LMDB marks a reader by its process id, and locks that byte of `lock.mdb` to show that it lives.
    Containers repeat ids: one would lock out the next, or keep a killed reader's mark alive.
    """
    if (binding := _binding(env)) and (library := binding.library.contents).pid == os.getpid():
        while library.pid < _MOST_PIDS:
            alias = _MOST_PIDS + secrets.randbelow(2**31 - _MOST_PIDS)
            with suppress(BlockingIOError, PermissionError):  # taken
                fcntl.lockf(library.lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, alias)
                library.pid = alias
        fcntl.lockf(library.lock_file, fcntl.LOCK_UN, 1, os.getpid())


@contextmanager
def only_reading(env: Any) -> Iterator[None]:
    """Open tables in a read transaction. py-lmdb would begin a write, and so wait for a writer."""
    binding = _binding(env) or _Binding()
    usual, binding.readonly = binding.readonly, 1
    try:
        yield
    finally:
        binding.readonly = usual


@contextmanager
def beside_earlier() -> Iterator[None]:
    """Open files that the process has open already, but holds no locks on.

    They are a forked parent's, or their lock file has been replaced. A thread in a transaction
    may keep the earlier environment for good, and py-lmdb refuses a second. The caller lets no
    other thread open one meanwhile.
    """
    identities, own = vars(import_module("lmdb._envid")), object()
    usual = identities["env_keys"]
    identities["env_keys"] = lambda *at: tuple((own, key) for key in usual(*at))
    try:
        yield
    finally:
        identities["env_keys"] = usual
