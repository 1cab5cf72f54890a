"""Serving on one process, or on several that are dealt the connections in turn.

Processes that share a listener do not share its load: the first to wake takes all that wait, and
kept-alive connections then stay with it.
"""

import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from typing import Any

import uvicorn
from starlette.types import ASGIApp


def serve(start: Callable[[], ASGIApp], listener: socket.socket, processes: int) -> None:
    """Run until interrupted. Each process calls `start` for its application."""
    if processes == 1:
        return _run(start(), listener)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    children: list[_Child] = []
    try:
        for _ in range(processes):
            children.append(_Child(start, [listener, *(child.channel for child in children)]))
        for turn in cycle(range(processes)):
            with suppress(ConnectionError), listener.accept()[0] as connection:
                if not children[turn].process.is_alive():
                    held = [listener, connection, *(child.channel for child in children)]
                    children[turn].channel.close()
                    children[turn] = _Child(start, held)
                socket.send_fds(children[turn].channel, [b"."], [connection.fileno()])
    finally:
        for child in children:
            child.channel.close()
        for child in children:
            child.process.join()


def _run(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app, loop="asyncio", log_level="warning", ws="none", proxy_headers=False
    )
    uvicorn.Server(config).run([listener])


class _Child:
    """It is forked, so as to inherit the compiled kernels. It ends when its channel is closed."""

    def __init__(self, start: Callable[[], ASGIApp], not_its_own: list[socket.socket]) -> None:
        self.channel, other_end = socket.socketpair()

        def main() -> None:
            for inherited in (self.channel, *not_its_own):
                inherited.close()
            with suppress(KeyboardInterrupt):
                _run(start(), _Dealt(fileno=other_end.detach()))

        self.process = multiprocessing.get_context("fork").Process(target=main)
        self.process.start()
        other_end.close()


class _Dealt(socket.socket):
    """The end of a channel, which passes for a listener."""

    _ended = False

    def listen(self, backlog: int = 0, /) -> None:
        pass

    def accept(self) -> tuple[socket.socket, Any]:
        message, descriptors, _, _ = socket.recv_fds(self, 1, 1)
        if not message and not self._ended:
            self._ended = True
            os.kill(os.getpid(), signal.SIGTERM)
        if not descriptors:
            raise BlockingIOError
        return socket.socket(fileno=descriptors[0]), None
