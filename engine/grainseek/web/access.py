"""Who is asking: someone with full access, a member of the public, or nobody who may."""

import hmac
import os

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from grainseek.web.peers import user_at
from grainseek.web.policy import Policy, Site, is_loopback

_PROXIED = {"forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via"}


class Access:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._origins = policy, policy.origins
        self._local = is_loopback(policy.host)
        self._proxies = [*map(Site.of, policy.allowed_hosts)]

    def check_sites(self, headers: Headers) -> None:
        """Refuse a request for another host, or from a page of a site that is not allowed."""
        name, origin = Site.of(headers.get("host", "")).name, headers.get("origin")
        if self._local and not (is_loopback(name) or any(name == p.name for p in self._proxies)):
            raise HTTPException(403, "foreign Host header. Behind a proxy, give --allow-host.")
        if self._foreign_origin(headers) and not {origin, "*"}.intersection(self._origins):
            raise HTTPException(403, "foreign Origin header. To allow it, give --allow-origin.")

    def is_visitor(self, scope: Scope, headers: Headers, public: bool) -> bool:
        """Whether the request gets only the public view. Raises if it gets nothing.

        `public` says whether its route has such a view.
        """
        public = public and bool(self._origins)
        # Another site's <img> sends no Origin. Its page may well be open in the owner's browser.
        fetched_by = headers.get("sec-fetch-site", "none")
        if self._foreign_origin(headers) or fetched_by not in ("none", "same-origin"):
            if public:
                return True
            raise HTTPException(403, "another site's page may not ask")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        has_token, token = scheme.lower() == "bearer", self._policy.token or self._policy.secret
        if has_token and hmac.compare_digest(given.encode(), token.encode()):
            return False
        if self._policy.token is None and _is_own_user(scope, headers):
            return False
        if public and not has_token:
            return True
        advice = "send the token as `Authorization: Bearer`"
        if self._policy.token is None:
            advice += ". It ends the link that `grainseek serve` printed."
        cause = "the token is wrong" if has_token else advice
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})

    def _foreign_origin(self, headers: Headers) -> bool:
        origin = headers.get("origin")
        if origin is None or origin.lower().partition("://")[2] == headers.get("host", "").lower():
            return False
        site = Site.of(origin)
        return not any(p.name == site.name and p.port in (None, site.port) for p in self._proxies)


def _is_own_user(scope: Scope, headers: Headers) -> bool:
    """A proxy that this user runs speaks for others, and does not count."""
    client, server = scope.get("client"), scope.get("server")
    if not client or not server or _PROXIED.intersection(headers):
        return False
    in_process = client[0] == "testclient"  # Starlette's name for a caller with no socket
    return in_process or user_at(client, server) == os.geteuid()
