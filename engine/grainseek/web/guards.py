"""What every request passes before a route sees it: access, size and load."""

import asyncio
import re
import time
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from grainseek.web.access import Access
from grainseek.web.metrics import Metrics
from grainseek.web.policy import Policy
from grainseek.web.responses import refusal

_OPEN = re.compile(r"/(|docs/?|openapi\.json|health/?|static/.*)")  # none tells of the index
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    ),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class Guards:
    """ASGI middleware. It runs on the event loop alone, so its count needs no lock.

    It tells a route, as `scope["visitor"]`, whether to give only the public view.
    """

    def __init__(
        self, app: ASGIApp, policy: Policy, slots: int, public: Collection[str], metrics: Metrics
    ) -> None:
        self.app, self.policy, self.slots, self.busy = app, policy, slots, 0
        self.access, self.public, self.metrics = Access(policy), public, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), 500
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        weight = path.startswith("/api/")

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                readers = b"cross-origin" if scope.get("visitor") else b"same-origin"
                embedding = b"cross-origin-resource-policy", readers
                message["headers"] = [*message["headers"], *_HEADERS, embedding]
                if not path.startswith("/static/"):  # a picture may be kept, but is checked
                    message["headers"].append((b"cache-control", b"private, no-cache"))
            await send(message)

        try:
            self._admit(scope, path, weight)
        except HTTPException as error:
            await refusal(error)(scope, receive, sending)
        else:
            # A slot is taken before the body is read, so that uploads cannot pile up in memory.
            self._count(weight)
            try:
                await self.app(scope, self._bounded(receive), sending)
            finally:
                self._count(-weight)
        finally:
            route = getattr(scope.get("route"), "name", "none")
            self.metrics.answered(route, status, time.perf_counter() - began)

    def _admit(self, scope: Scope, path: str, weight: int) -> None:
        headers = Headers(scope=scope)
        self.access.check_sites(headers)
        if not _OPEN.fullmatch(path):
            scope["visitor"] = self.access.is_visitor(scope, headers, path in self.public)
        length = headers.get("content-length", "")
        if length.isdecimal() and float(length) > self.policy.megabytes * 1e6:
            raise self._too_large()
        if weight and self.busy >= self.slots:
            raise HTTPException(503, "busy. Try again shortly.", {"Retry-After": "1"})

    def _count(self, change: int) -> None:
        self.busy += change
        self.metrics.in_progress.set(self.busy)

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"an upload may have {self.policy.megabytes:g} MB at most")

    def _bounded(self, receive: Receive) -> Receive:
        """A body need not declare its length, and a stalled one must not keep its slot."""
        room, seconds = self.policy.megabytes * 1e6, self.policy.upload_seconds
        deadline: float | None = asyncio.get_running_loop().time() + seconds

        async def receiving() -> Message:
            nonlocal room, deadline
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"an upload may take {seconds:g} s at most") from None
            if (room := room - len(message.get("body", b""))) < 0:
                raise self._too_large()
            if not message.get("more_body"):
                deadline = None
            return message

        return receiving
