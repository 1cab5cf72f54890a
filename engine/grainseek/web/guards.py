"""What every request passes before a route sees it: host, origin, token, size and load."""

import asyncio
import hmac
import json
import re
import time
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from grainseek.web.policy import Policy, is_loopback

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d+)?")
_PUBLIC = re.compile(r"/(|docs|openapi\.json|health|static/[\w.]+)")  # none tells of the index
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Json(Response):
    """In ASCII, so that a file name that is not UTF-8 can be sent too."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


def refusal(error: HTTPException) -> Response:
    return Json({"detail": error.detail}, error.status_code, error.headers)


class Guards:
    """ASGI middleware. It runs on the event loop alone, so its count needs no lock."""

    def __init__(
        self, app: ASGIApp, policy: Policy, slots: int, registry: CollectorRegistry
    ) -> None:
        self.app, self.policy, self.slots, self.busy = app, policy, slots, 0
        self.local = is_loopback(policy.host)
        self.names = {name.lower() for name in policy.allowed_hosts}
        ours: dict[str, Any] = {"namespace": "grainseek", "registry": registry}
        self.requests = Counter("requests", "Answers", ["route", "status"], **ours)
        self.seconds = Histogram(
            "request_seconds", "Time to answer", ["route"], buckets=_BUCKETS, **ours
        )
        busy = Gauge("requests_in_progress", "API requests running or waiting", **ours)
        busy.set_function(lambda: self.busy)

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
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            if error := self._objection(path, Headers(scope=scope), weight):
                return await refusal(error)(scope, receive, sending)
            # A slot is taken before the body is read, so that uploads cannot pile up in memory.
            self.busy += weight
            try:
                await self.app(scope, self._bounded(receive), sending)
            finally:
                self.busy -= weight
        finally:
            route = getattr(scope.get("route"), "name", "none")
            self.requests.labels(route, status).inc()
            self.seconds.labels(route).observe(time.perf_counter() - began)

    def _objection(self, path: str, headers: Headers, weight: int) -> HTTPException | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if self.local and not (is_loopback(_name(host)) or _name(host) in self.names):
            return HTTPException(403, "foreign Host header. Behind a proxy, give --allow-host.")
        if origin is not None:
            source = origin.lower().partition("://")[2]
            if not source or (source != host and _name(source) not in self.names):
                return HTTPException(403, "foreign Origin header: only this server's page may ask")
        if not _PUBLIC.fullmatch(path):
            # Another site's <img> sends no Origin.
            if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
                return HTTPException(403, "another site's page may not ask")
            if not self._authorized(headers.get("authorization", "")):
                challenge = {"WWW-Authenticate": "Bearer"}
                return HTTPException(401, "send the token as `Authorization: Bearer`", challenge)
        length = headers.get("content-length", "")
        if length.isdecimal() and float(length) > self.policy.megabytes * 1e6:
            return self._too_large()
        if weight and self.busy >= self.slots:
            return HTTPException(503, "busy. Try again shortly.", {"Retry-After": "1"})
        return None

    def _authorized(self, header: str) -> bool:
        if self.policy.token is None:
            return True
        scheme, _, given = header.partition(" ")
        same = hmac.compare_digest(given.encode(), self.policy.token.encode())
        return same and scheme.lower() == "bearer"

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"an upload may have {self.policy.megabytes:g} MB at most")

    def _bounded(self, receive: Receive) -> Receive:
        """A body need not declare its length, and a stalled one must not keep its slot."""
        room, seconds = self.policy.megabytes * 1e6, self.policy.upload_seconds
        deadline = asyncio.get_running_loop().time() + seconds

        async def receiving() -> Message:
            nonlocal room
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"an upload may take {seconds:g} s at most") from None
            if (room := room - len(message.get("body", b""))) < 0:
                raise self._too_large()
            return message

        return receiving


def _name(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority)
    return match[1] or match[2] if match else ""
