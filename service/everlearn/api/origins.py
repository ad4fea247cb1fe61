"""Keeps other sites' pages from driving this one through their visitors' browsers."""

from collections.abc import Mapping

from everlearn.domain.errors import Forbidden
from everlearn.settings import Settings

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def check_origin(path: str, headers: Mapping[str, str], settings: Settings) -> None:
    host = headers.get("host", "").lower()
    allowed = [_name(allowed.lower()) for allowed in settings.allowed_hosts]
    # A page can point its own name at this machine. Off loopback, keys stop it instead.
    any_name = not allowed and not settings.on_loopback
    if not (any_name or _name(host) in (*LOOPBACK, settings.host, *allowed)):
        raise Forbidden(
            f"This service does not go by the name {host[:100]!r}. "
            "Use localhost, or add the name to EVERLEARN_ALLOWED_HOSTS.",
            code="bad_host",
        )
    origin = headers.get("origin", f"http://{host}").lower().partition("://")[2]
    foreign = origin != host and _name(origin) not in allowed
    # Images and links send no Origin.
    embedded = path.startswith("/v1/") and headers.get("sec-fetch-site", "").endswith("-site")
    if foreign or embedded:
        raise Forbidden(
            "Pages of other sites may not call this service. Call it from a server, "
            "or from its own dashboard.",
            code="bad_origin",
        )


def _name(host: str) -> str:
    """Without the port, or the brackets of an IPv6 address."""
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
