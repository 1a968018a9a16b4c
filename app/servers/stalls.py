"""Times how long a reply has got no further. Keep-alives show only that a connection is open, so they don't count."""

import asyncio
from time import monotonic
from typing import Any

import aiohttp
from msgspec import Struct

from draftscope.app.servers.chunks import Chunk
from draftscope.app.servers.faults import ServerError, stalled
from draftscope.app.servers.loading_notes import LoadingNotes
from draftscope.app.servers.sse import PING_NAMES
from draftscope.app.settings.prompts.json_values import field_at

_LOADING_FACTOR = 10  # of stalls; after that, notes on a model's loading are keep-alives like any other
_IDLE_EVENTS = (*PING_NAMES, "response.in_progress", "response.queued")
_LABELS = ("role", "type", "index")  # a delta with no more than these is empty


class _Fields(Struct):
    type: Any = None
    delta: Any = None
    choices: list[dict[str, Any]] | None = None
    timings: Any = None
    prompt_progress: Any = None


def _count(part: Any, name: str) -> int:
    count = field_at(part, name)
    return count if isinstance(count, int) else 0


def _is_filled(delta: Any) -> bool:
    return any(value for name, value in delta.items() if name not in _LABELS) if isinstance(delta, dict) else False


def _holds_more(fields: _Fields) -> bool:
    """Whether a chunk without text has something else for a client: a sound, a refusal, a block's start."""
    if isinstance(fields.type, str) and not fields.type.endswith("delta"):
        return fields.type not in _IDLE_EVENTS
    choices = fields.choices or ()
    return _is_filled(fields.delta) or any(_is_filled(each.get("delta")) for each in choices)


class StallTimer:
    """Reads one answer, and gives up when it has got no further for too long."""

    def __init__(self, stall_seconds: float) -> None:
        self.has_tokens = False
        self._notes = LoadingNotes()
        self._loading_seconds = _LOADING_FACTOR * stall_seconds
        self._counted: tuple[int, ...] = (0, 0, 0)
        self._since = monotonic()
        self._pinged = False

    @property
    def waited(self) -> float:
        return monotonic() - self._since

    def restart(self) -> None:
        self._since = monotonic()
        self._pinged = False

    def notice(self, chunk: Chunk) -> None:
        """Restarts if the chunk takes the reply further."""
        if not self._notes.without(chunk):
            advances = chunk.arrived < self._loading_seconds
        elif chunk.text or chunk.ids or chunk.pieces:
            self.has_tokens = True
            advances = True
        else:
            fields = chunk.read(_Fields)
            holds_more = chunk.stop is not None or chunk.has_other_answers or _holds_more(fields)
            advances = self._counts_further(chunk, fields) or holds_more
        if advances:
            self.restart()

    async def read(self, response: aiohttp.ClientResponse, patience: float) -> bytes:
        """The next bytes, or none at the end. They don't restart the timer."""
        try:
            async with asyncio.timeout(patience - self.waited):
                data = await response.content.readany()
        except TimeoutError:
            raise self.fault(patience) from None
        self._pinged = True
        return data

    def fault(self, seconds: float) -> ServerError:
        return stalled(seconds, self._pinged)

    def _counts_further(self, chunk: Chunk, fields: _Fields) -> bool:
        """Whether more was prefilled or decoded, though a parser may hold the text back."""
        told = (
            chunk.token_count or 0,
            _count(fields.timings, "predicted_n"),
            _count(fields.prompt_progress, "processed"),
        )
        before = self._counted
        self._counted = tuple(map(max, before, told))
        return self._counted != before
