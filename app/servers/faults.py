"""What can go wrong with a server, in words."""

import json
import os
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import aiohttp

from draftscope.app.errors import BadInputError, DraftscopeError, describe, first_line
from draftscope.app.servers.address import KEY_VARIABLE, Address

CONNECTION_FAULTS = (aiohttp.ClientError, TimeoutError)
REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_MAX_QUOTE = 300
_COMPLAINT_KEYS = ("error", "message", "detail", "msg")


class ServerError(DraftscopeError):
    """A server can't be reached, or doesn't answer as it should."""


class RefusedError(ServerError, BadInputError):
    """The server works, and won't take this request."""


class ProtocolError(ServerError):
    """The server's answer isn't what its protocol prescribes."""

    def __init__(self, what: str) -> None:
        super().__init__(f"The server sent {what}. Check that the address is that of an OpenAI-compatible server.")


class StalledError(ServerError):
    """A server keeps the connection open, and gets no further."""


class ReportedError(ServerError):
    """An error that the server sent in a reply's place, or in its midst."""

    def __init__(self, complaint: str, status: int | None) -> None:
        super().__init__(f"The server reported an error: {complaint}")
        self.status = status  # that it would have answered with, if it says


def cut_off() -> ServerError:
    return ServerError("The server hung up before the reply was finished. It may have crashed: see its log.")


def stalled(seconds: float, pinged: bool = False) -> ServerError:
    sent = "nothing but keep-alives" if pinged else "nothing"
    return StalledError(f"The server has stalled: it sent {sent} for {seconds:g} seconds.")


def complaint_in(error: Any) -> str:
    """The message of an error object, in any of the shapes that servers use."""
    if isinstance(error, list):
        return "; ".join(map(complaint_in, error))
    if isinstance(error, dict) and (keys := [key for key in _COMPLAINT_KEYS if error.get(key)]):
        return complaint_in(error[keys[0]])
    return " ".join(str(error or "").split())


def error_in(text: bytes) -> Any:
    """An error as a server wrote it: JSON, or else plain words."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text.decode(errors="replace").strip()


def _said_in(body: bytes) -> str:
    with suppress(RecursionError):
        said = complaint_in(error_in(body)).encode(errors="replace").decode()  # JSON can hold half a surrogate pair
        if not (said.startswith("<") or "\N{REPLACEMENT CHARACTER}" in said):  # a page, or no text at all
            return said.rpartition("Jinja Exception: ")[2]  # llama-server puts the template's source first
    return ""


def in_words(address: Address, error: BaseException, *more_secrets: str) -> str:
    """A short message for the error. Secrets go before the cut, which could leave half of one."""
    return address.redacted(describe(error), *more_secrets)[: 2 * _MAX_QUOTE]


def status_fault(address: Address, status: int, body: bytes, *more_secrets: str) -> ServerError:
    said = address.redacted(_said_in(body), *more_secrets)[:_MAX_QUOTE].rstrip(".")
    server = f"The server at {address.public}"
    quote = f": {said}" if said else ""
    if status == HTTPStatus.FORBIDDEN and said:  # it may as well be about an origin or a model
        return ServerError(f"{server} forbids the request{quote}. If it needs an API key, put that in {KEY_VARIABLE}.")
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        problem = "refused the API key" if address.authorization else "asks for an API key"
        return ServerError(f"{server} {problem}. Put its key in {KEY_VARIABLE}.")
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        return ServerError(f"{server} is still loading or is busy{quote}. Try again in a moment.")
    if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
        return ServerError(f"{server} redirects to another address, which isn't followed. Give that address instead.")
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        return RefusedError(f"{server} has no such model or OpenAI-compatible endpoint (status {status}){quote}.")
    if status in REFUSALS:
        return RefusedError(f"{server} refused the request{quote}.")
    return ServerError(f"{server} failed with status {status}{quote}.")


def connection_fault(address: Address, error: BaseException, patience: float) -> ServerError:
    if isinstance(error, aiohttp.ClientSSLError):
        return ServerError(f"Can't make a secure connection to {address.public}. Check its certificate, or try http.")
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no answer"
        return ServerError(f"Can't connect to the server at {address.public} ({cause}). Is it running?")
    if isinstance(error, TimeoutError):
        return stalled(patience)
    if isinstance(error, aiohttp.ClientResponseError):
        return ProtocolError("something that isn't HTTP")
    if isinstance(error, aiohttp.InvalidURL):
        return RefusedError(f"{address.public} isn't a valid address.")
    if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ClientConnectionError):
        return cut_off()
    return ServerError(f"The connection to {address.public} failed: {address.redacted(first_line(error))}")
