"""Keeps web pages from using the relay: a browser will send a page's requests to the loopback address too."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from draftscope.app.errors import BadInputError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
# No browser loads a page under these. They are listed, since some do under others: ipfs, file, an extension's.
_APP_SCHEMES = ("app", "capacitor", "capacitor-electron", "ionic", "tauri", "vscode-file", "vscode-webview", "wails")
# On Windows, where a web view has no schemes of its own. With a port, such a name is any local server's page.
_APP_ORIGINS = tuple(f"{scheme}://{name}.localhost" for scheme in ("http", "https") for name in ("tauri", "wails"))
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_AUTHORITY = r"(?:(?P<name>[a-z0-9._-]{1,253})|\[(?P<address>[0-9a-f:.]{2,45})\])(?P<port>:[1-9][0-9]{0,4})?"
_HOST = re.compile(_AUTHORITY)
_ORIGIN = re.compile(rf"(?P<scheme>[a-z][a-z0-9+.-]{{0,63}})://(?:{_AUTHORITY})?")


def _name_in(match: re.Match[str] | None) -> str:
    return (match["name"] or match["address"] or "") if match else ""


def _checked_origin(text: str) -> str:
    """The origin as a browser writes it."""
    origin = text.strip().lower()
    if origin == "null":
        raise BadInputError("--allow-origin can't take null, since any web page can send that.")
    match = _ORIGIN.fullmatch(origin) or _ORIGIN.fullmatch(origin.removesuffix("/"))
    if match is None or not (_name_in(match) or match["scheme"] == "file"):
        example = "such as https://chat.example.com, with no path or wildcard"
        raise BadInputError(f"--allow-origin takes one origin, {example}, and not {text!r}.")
    return match[0].removesuffix(_DEFAULT_PORTS.get(match["scheme"], ""))


def _checked_host(text: str) -> str:
    """The host's name. Its port is of no account, since a tunnel or a container may map it."""
    if name := _name_in(_HOST.fullmatch(text.strip().lower())):
        return name
    example = "such as host.docker.internal, with no scheme or wildcard"
    raise BadInputError(f"--allow-host takes one name, {example}, and not {text!r}.")


def _remedy(option: str, value: str) -> str:
    return (
        f"If the client is yours, run draftscope watch with {option} {value}. "
        "If you watch from the window, stop watching and run that command: its chats go to the same library."
    )


@dataclass(frozen=True)
class Allowed:
    """The origins and hosts that the user named, beside those that are always served."""

    origins: frozenset[str] = frozenset()
    hosts: frozenset[str] = frozenset()

    @classmethod
    def of(cls, origins: Iterable[str], hosts: Iterable[str]) -> "Allowed":
        return cls(frozenset(map(_checked_origin, origins)), frozenset(map(_checked_host, hosts)))

    def trusts(self, origin: str) -> bool:
        """Whether the origin is a desktop app's or was named. The relay then answers for it, and not the server."""
        match = _ORIGIN.fullmatch(origin.lower())
        return bool(match and (match["scheme"] in _APP_SCHEMES or match[0] in (*_APP_ORIGINS, *self.origins)))

    def refusal(self, headers: Mapping[str, str]) -> str:
        """Why the request may not pass, if it may not. It quotes only what is safe to paste into a shell."""
        return self._host_refusal(headers.get("Host", "")) or self._origin_refusal(headers)

    def _host_refusal(self, host: str) -> str:
        """A page whose own name was made to resolve to this machine is given away by its Host alone."""
        match = _HOST.fullmatch(host.lower())
        if _name_in(match) in (*LOOPBACK_NAMES, *self.hosts):
            return ""
        if match is None:
            return "The relay answers only at 127.0.0.1, localhost and the names given with --allow-host."
        name = match[0].removesuffix(match["port"] or "")
        return f"The relay answers at 127.0.0.1 and localhost, and not at {name}. {_remedy('--allow-host', name)}"

    def _origin_refusal(self, headers: Mapping[str, str]) -> str:
        origin = headers.get("Origin")
        if origin is None:
            return "The relay takes no requests from pages of other sites." if _is_embedded(headers) else ""
        match = _ORIGIN.fullmatch(origin.lower())
        if match is None:
            return (
                "The relay takes no requests whose origin is null or malformed, since any web page can hide its own. "
                "Serve your page from localhost, or give it an origin and name that with --allow-origin."
            )
        if self.trusts(origin) or is_same_origin(headers) or _name_in(match) in LOOPBACK_NAMES:
            return ""
        remedy = _remedy("--allow-origin", match[0])
        return f"The relay takes no requests from {match[0]}, which may be a web page. {remedy}"


def is_same_origin(headers: Mapping[str, str]) -> bool:
    """Whether the request comes from the server's own page, opened through the relay."""
    host = headers.get("Host", "").lower()
    return headers.get("Origin", "").lower() in (f"http://{host}", f"https://{host}")


def _is_embedded(headers: Mapping[str, str]) -> bool:
    """Whether a request without an Origin is another site's link, image or script.

    A page's request in CORS mode always has an Origin. Only an app whose web view has that check off leaves it out.
    """
    return headers.get("Sec-Fetch-Site") == "cross-site" and headers.get("Sec-Fetch-Mode") != "cors"
