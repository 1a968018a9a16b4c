"""Keeps web pages from using the relay: a browser will send a page's requests to the loopback address too."""

from collections.abc import Mapping
from urllib.parse import urlsplit

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def _is_local(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.hostname in LOOPBACK_NAMES and parts.username is None and parts.port != 0
    except ValueError:
        return False


def refusal(headers: Mapping[str, str]) -> str:
    """Why the request may not pass, if it may not."""
    if not _is_local(f"//{headers.get('Host', '')}"):
        return "The relay answers only at 127.0.0.1 and localhost."
    origin = headers.get("Origin")
    foreign = headers.get("Sec-Fetch-Site") == "cross-site" if origin is None else not _is_local(origin)
    return "The relay takes no requests from pages of other sites." if foreign else ""
