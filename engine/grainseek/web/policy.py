"""Who may ask the server for what. Importing this needs no web library."""

import ipaddress
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
lazy from secrets import token_urlsafe

from grainseek.errors import UsageError

MEGABYTES, MEGAPIXELS = 32.0, 50.0
_SHORTEST_TOKEN = 12
_SITE = re.compile(r"(?:([a-z][a-z0-9+.-]*)://)?(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::([0-9]{1,5}))?/?")
_USUAL_PORTS = frozendict(http=80, https=443)


class Site(NamedTuple):
    """The parts of a `Host` or an `Origin`. Text that is neither has no name."""

    scheme: str = ""
    name: str = ""
    port: int | None = None

    @classmethod
    def of(cls, text: str) -> Site:
        if not (match := _SITE.fullmatch(text.lower())):
            return cls()
        scheme, name, port = match.groups("")
        return cls(scheme, name, int(port) if port else _USUAL_PORTS.get(scheme))

    def __str__(self) -> str:
        """As a browser writes an origin."""
        usual = self.port == _USUAL_PORTS.get(self.scheme)
        return f"{self.scheme}://{self.name}" + ("" if usual else f":{self.port}")


@dataclass(frozen=True)
class Policy:
    host: str = "127.0.0.1"
    """The address that the server listens on."""
    token: str | None = None
    """With one, every client must send it. With none, the server's own user need send nothing."""
    allowed_hosts: tuple[str, ...] = ()
    """Names by which a reverse proxy is reached, with or without a port."""
    megabytes: float = MEGABYTES
    """The largest request body."""
    megapixels: float = MEGAPIXELS
    """The largest uploaded image."""
    workers: int | None = None
    """Searches at once. By default, one a core."""
    queue: int | None = None
    """Requests that may wait for a worker. By default, eight a worker."""
    upload_seconds: float = 60.0
    allowed_origins: tuple[str, ...] = ()
    """Sites whose pages may call the server. With any, search is public."""
    public_fields: tuple[str, ...] = ()
    """The metadata that the public sees."""
    secret: str = field(default_factory=lambda: token_urlsafe(24), repr=False)
    """Stands in for a token that was not given, for those who have the server's link."""

    def __post_init__(self) -> None:
        if self.token is None and (self.allowed_hosts or not is_loopback(self.host)):
            name = self.allowed_hosts[0] if is_loopback(self.host) else self.host
            raise UsageError(
                f"{name}: other machines can reach this address, so it needs a token. "
                "Set GRAINSEEK_TOKEN, or give --token."
            )
        if self.token is not None and not (
            len(self.token) >= _SHORTEST_TOKEN and all("!" <= c <= "~" for c in self.token)
        ):
            raise UsageError(
                f"a token is at least {_SHORTEST_TOKEN} ASCII characters, with no spaces. "
                "`openssl rand -hex 16` makes one."
            )
        for name in self.allowed_hosts:
            if not Site.of(name).name:
                raise UsageError(f"--allow-host {name}: give a name such as search.example:8443")
        for origin in self.allowed_origins:
            if origin != "*" and not Site.of(origin).scheme:
                raise UsageError(
                    f"--allow-origin {origin}: give a site with no path, such as "
                    "https://shop.example, or * for all"
                )
        if self.public_fields and not self.allowed_origins:
            raise UsageError("--public-field needs --allow-origin, without which nothing is public")
        if not (self.megabytes > 0 and self.megapixels > 0):
            raise UsageError("the limits on uploads must be positive")
        if (self.workers is not None and self.workers < 1) or (self.queue or 0) < 0:
            raise UsageError("give at least 1 worker, and a queue of 0 or more")

    @property
    def origins(self) -> list[str]:
        """The allowed origins, as browsers write them."""
        return [one if one == "*" else str(Site.of(one)) for one in self.allowed_origins]


@lru_cache(16)
def is_loopback(host: str) -> bool:
    """By its spelling alone: what any other name resolves to is up to whoever owns it."""
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
