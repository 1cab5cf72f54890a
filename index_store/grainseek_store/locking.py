"""One writer at a time: a file lock for the process, and turns among its threads."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock, Timeout

from grainseek_store import layout
from grainseek_store.errors import StoreError

PATIENCE = 30  # seconds that a writer waits for another

type Waiting = Callable[[float], None]
"""Told now and then how many seconds a writer has waited. One that has this never gives up."""


class WriteLock:
    """Calls may nest. A forked child holds nothing, so it needs a new one."""

    def __init__(self, folder: Path, waiting: Waiting | None) -> None:
        self._folder, self._waiting = folder, waiting
        self._turn = threading.RLock()
        self._file = FileLock(folder / layout.WRITE_LOCK, thread_local=False)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep out other processes, and other threads too."""
        began = time.monotonic()
        self._wait(lambda seconds: self._turn.acquire(timeout=seconds), began)
        try:
            with self._held(began):
                yield
        finally:
            self._turn.release()

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Keep out other processes, while this one's threads go on taking turns."""
        with self.turn():
            self._file.acquire()
        try:
            yield
        finally:
            with self._turn:
                self._file.release()

    @contextmanager
    def _held(self, began: float) -> Iterator[None]:
        self._wait(self._try_file, began)
        try:
            yield
        finally:
            self._file.release()

    def _try_file(self, seconds: float) -> bool:
        with suppress(Timeout):
            return bool(self._file.acquire(seconds, poll_interval=0.005))
        return False

    def _wait(self, attempt: Callable[[float], bool], began: float) -> None:
        while not attempt(min(0.25, PATIENCE)):
            waited = time.monotonic() - began
            if self._waiting:
                self._waiting(waited)
            elif waited >= PATIENCE:
                raise StoreError(
                    f"{self._folder}: another writer has held it for {PATIENCE} s. "
                    "Try again when that has finished."
                )
