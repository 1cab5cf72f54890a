"""Who may ask the server for what. Importing this needs no web library."""

import ipaddress
from dataclasses import dataclass

from grainseek.errors import UsageError

MEGABYTES, MEGAPIXELS = 32.0, 50.0
_SHORTEST_TOKEN = 12


@dataclass(frozen=True)
class Policy:
    host: str = "127.0.0.1"
    """The address that the server listens on."""
    token: str | None = None
    allowed_hosts: tuple[str, ...] = ()
    """Names by which a reverse proxy is reached."""
    megabytes: float = MEGABYTES
    """The largest request body."""
    megapixels: float = MEGAPIXELS
    """The largest uploaded image."""
    workers: int | None = None
    """Searches at once. By default, one a core."""
    queue: int | None = None
    """Requests that may wait for a worker. By default, eight a worker."""
    upload_seconds: float = 60.0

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
        if not (self.megabytes > 0 and self.megapixels > 0):
            raise UsageError("the limits on uploads must be positive")
        if (self.workers is not None and self.workers < 1) or (self.queue or 0) < 0:
            raise UsageError("give at least 1 worker, and a queue of 0 or more")


def is_loopback(host: str) -> bool:
    """By its spelling alone: what any other name resolves to is up to whoever owns it."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
