"""Several indexes as one source, each of them open on a Dask worker."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from grainseek.errors import GrainseekError, ShardError, UsageError
from grainseek.runtime.scheduler import connect
from grainseek.search.local import Follower
from grainseek.search.several import Several
from grainseek_store import layout
from grainseek_store.store import Store

_held: dict[tuple[str, str], Follower] = {}  # on a worker, by client and path


class Remote(Several):
    def __init__(self, paths: Sequence[str], scheduler: Any, timeout: float) -> None:
        self.names, self._timeout, self._me = paths, timeout, secrets.token_hex(8)
        self._own = isinstance(scheduler, str)
        self._client = connect(scheduler, timeout) if self._own else scheduler
        self._workers: list[str] | None = None
        try:
            self.common = self.survey()
        except BaseException:
            self.close()
            raise

    def ask[T](self, question: Callable[..., T], /, *args: object, long: bool = False) -> list[T]:
        workers = self._workers = self._workers or self._place()
        pinned = {"pure": False, "allow_other_workers": False}
        futures = [
            self._client.submit(_ask, self._me, path, question, _Opaque(args), workers=at, **pinned)
            for path, at in zip(self.names, workers, strict=True)
        ]
        deadline = time.monotonic() + self._timeout
        jobs = zip(futures, self.names, workers, strict=True)
        try:
            return [self._await(*job, deadline) for job in jobs]
        except ShardError:
            self._workers = None  # the next search looks for workers again
            raise

    def _await(self, future: Any, path: str, worker: str, deadline: float) -> Any:
        """A task pinned to a dead worker would wait for ever, so look for the worker meanwhile."""
        while (left := deadline - time.monotonic()) > 0:
            try:
                with suppress(TimeoutError):
                    return future.result(min(left, 1))
                if worker not in self._client.nthreads():
                    raise ShardError(f"{path}: its worker {worker} has gone. Search again.")
            except GrainseekError:
                raise
            except Exception as error:
                raise ShardError(f"{path}: no answer from {worker}: {error!r}") from error
        raise ShardError(f"{path}: no answer from {worker} in {self._timeout:g} s")

    def _place(self) -> list[str]:
        """Give each index to a worker that can read it, as evenly as that allows."""
        try:
            seen = self._client.run(_identities, self.names, callback_timeout=self._timeout)
        except (OSError, ImportError) as error:
            raise ShardError(f"a worker did not say which indexes it has: {error!r}") from error
        able = [{at: ids[i] for at, ids in seen.items() if ids[i]} for i in range(len(self.names))]
        load, workers = Counter[str](), [""] * len(able)
        for i in sorted(range(len(able)), key=lambda i: len(able[i])):
            if not able[i]:
                raise ShardError(f"{self.names[i]}: none of {len(seen)} workers has this index")
            if len(set(able[i].values())) > 1:
                raise UsageError(
                    f"{self.names[i]}: workers have different indexes at this path. "
                    "Give each shard a path of its own."
                )
            workers[i] = min(sorted(able[i]), key=load.__getitem__)
            load[workers[i]] += 1
        return workers

    def close(self) -> None:
        if self._workers:
            with suppress(OSError):
                self._client.run(_release, self._me, on_error="ignore", callback_timeout=5)
        if self._own:
            self._client.close()


class _Opaque:
    """Dask would look through a task's arguments for keys and futures."""

    def __init__(self, args: tuple[Any, ...]) -> None:
        self.args = args


def _ask[T](client: str, path: str, question: Callable[..., T], given: _Opaque) -> T:
    if (client, path) not in _held:
        _held[client, path] = Follower(Store(path))
    return _held[client, path].current().read(question, *given.args)


def _identities(paths: Sequence[str]) -> list[str | None]:
    return [Store(path).generation.id if layout.is_index(Path(path)) else None for path in paths]


def _release(client: str) -> None:
    for key in [key for key in _held if key[0] == client]:
        del _held[key]
