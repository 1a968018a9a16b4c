"""Where a server is, kept apart from the secrets that reach it."""

import os
from base64 import b64encode
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from draftscope.app.errors import BadInputError

KEY_VARIABLE = "DRAFTSCOPE_API_KEY"  # not OPENAI_API_KEY, which would hand that key to whatever server is named
_ENDPOINTS = ("/chat/completions", "/completions", "/completion", "/models")
_SHORTEST_SECRET = 4  # hiding anything shorter would garble ordinary words


@dataclass(frozen=True)
class Address:
    root: str  # without secrets, and without a final /v1
    public: str  # as it was given, without secrets: for messages, traces and preferences
    authorization: str = field(default="", repr=False)
    query: str = field(default="", repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def url(self, path: str, query: str = "") -> str:
        both = "&".join(filter(None, (self.query, query)))
        return self.root + path + (f"?{both}" if both else "")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": self.authorization} if self.authorization else {}

    def redacted(self, text: str, *more_secrets: str) -> str:
        """The text without secrets, since some servers quote the key that they refuse."""
        for secret in sorted({*self.secrets, *more_secrets}, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "***")
        return text


def parse_address(url: str, api_key: str = "") -> Address:
    """The address in a URL. Its key is `api_key`, else the URL's own user and password, else the environment's."""
    refusal = BadInputError("The server's address must be an http or https URL, such as http://127.0.0.1:8080.")
    url = url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise refusal from None
    host = parts.netloc.rpartition("@")[2]
    # A password with a slash in it spills into what looks like the path.
    if not usable or not url.isprintable() or " " in host + parts.path or "@" in parts.path + parts.fragment:
        raise refusal
    path = parts.path.rstrip("/")
    path = next((path.removesuffix(endpoint) for endpoint in _ENDPOINTS if path.endswith(endpoint)), path)
    public = f"{parts.scheme}://{host}{path}"

    user = unquote(parts.username or "")
    password = unquote(parts.password or "")
    basic = b64encode(f"{user}:{password}".encode()).decode() if user or password else ""
    key = api_key.strip() or ("" if basic else os.environ.get(KEY_VARIABLE, "").strip())
    if not (key.isascii() and key.isprintable()):
        raise BadInputError("The API key holds characters that no key has. Copy it again.")
    authorization = f"Bearer {key}" if key else f"Basic {basic}" if basic else ""
    secrets = (key, basic, password or user, *(value for _, value in parse_qsl(parts.query)))
    return Address(public.removesuffix("/v1"), public, authorization, parts.query, secrets)


def public_address(url: str) -> str:
    """What may be stored of a URL that a user typed. Empty if it is no address."""
    try:
        return parse_address(url, api_key="unused").public
    except BadInputError:
        return ""
