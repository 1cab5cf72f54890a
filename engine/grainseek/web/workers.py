"""The threads that do the routes' work, and stop it when its client has gone."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Literal

from starlette.exceptions import HTTPException
from starlette.requests import Request

from grainseek.runtime.stopping import Stopped, until

type Kind = Literal["search", "picture", "write"]

_GONE = 499  # as nginx logs it; only the metrics see it
_PATIENCE = 0.02  # seconds before work is watched, which would slow the shortest searches


class Workers:
    """A search waits neither for a slide's overview, nor for a write that waits for a lock.

    The pools outlive a lifespan, which a host may run twice. Their threads end with the app.
    """

    def __init__(self, count: int) -> None:
        sizes = {"search": count, "picture": max(2, count), "write": 1}
        self._pools = {kind: ThreadPoolExecutor(n, "grainseek") for kind, n in sizes.items()}

    async def run[T](self, kind: Kind, work: Callable[[], T], request: Request) -> T:
        """Returns when the work has ended, so that abandoned work still counts as load."""
        loop, pool = asyncio.get_running_loop(), self._pools[kind]
        if kind == "write":
            return await loop.run_in_executor(pool, work)
        unwanted, watchers = Event(), []

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            unwanted.set()

        timer = loop.call_later(_PATIENCE, lambda: watchers.append(loop.create_task(watch())))
        try:
            return await loop.run_in_executor(pool, until, unwanted, work)
        except Stopped:
            raise HTTPException(_GONE, "the client has gone") from None
        finally:
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()
