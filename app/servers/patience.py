"""How long a run waits for what comes before the reply."""

from contextlib import suppress
from typing import TypeVar

from draftscope.app.servers.client import Client, stall_seconds
from draftscope.app.servers.faults import RefusedError, ServerError, StalledError

T = TypeVar("T")
_WAKING_FACTOR = 5  # of stalls; a server that has gone to sleep loads its model again before it answers
_LOADING_FACTOR = 30  # a large model on a slow disk, or one that is still being downloaded


async def fetch_patiently(client: Client, path: str, shape: type[T], body: object) -> T:
    return await client.fetch(path, shape, body, _WAKING_FACTOR * stall_seconds())


async def ask_patiently(client: Client, path: str, shape: type[T], body: object) -> T | None:
    """The answer of an endpoint that may be missing."""
    with suppress(RefusedError):
        return await fetch_patiently(client, path, shape, body)
    return None


async def wait_for_load(client: Client, path: str, body: object = None) -> None:
    await answer_once_loaded(client, path, body)


async def answer_once_loaded(client: Client, path: str, body: object) -> bytes:
    """Makes a request that is answered once its model is loaded. If it is refused, the run's own will say why."""
    seconds = _LOADING_FACTOR * stall_seconds()
    try:
        return await client.read(path, body, seconds)
    except RefusedError:
        return b""
    except StalledError:
        raise ServerError(f"The server hasn't loaded the model after {seconds:g} seconds. See its log.") from None
