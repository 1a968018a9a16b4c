"""Asking a server to count a streamed reply's tokens, and hiding that from a client that didn't ask."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from draftscope.app.servers.chunks import Body

FINAL_USAGE = "include_usage"


def _remove_if_null(chunk: Body, added: Collection[str]) -> bool:
    """Removes an empty usage, and says whether it did. Counts stay, since some servers always send them."""
    if chunk["usage"]:
        return False
    del chunk["usage"]
    return True


@dataclass(frozen=True)
class UsageOptions:
    """How a kind of server is asked to count."""

    names: tuple[str, ...] = (FINAL_USAGE,)  # of `stream_options`
    # Takes `usage` out of a chunk with choices, given the options that the relay added. Says whether it did.
    remove: Callable[[Body, Collection[str]], bool] = _remove_if_null


class AddedUsage:
    """The `stream_options` that the relay adds to one request."""

    def __init__(self, path: str, body: Body, options: UsageOptions) -> None:
        self._remove = options.remove
        own = body.get("stream_options") or {}
        takes_options = path.rstrip("/").endswith("/completions") and body.get("stream") and isinstance(own, dict)
        wanted = options.names if takes_options else ()
        self._added = {name: True for name in wanted if not own.get(name)}
        self.fields: Body = {"stream_options": own | self._added} if self._added else {}

    def is_own_chunk(self, chunk: Body) -> bool:
        """Whether the server sent this chunk only because we asked. Clients that read `choices[0]` would fail on it."""
        return FINAL_USAGE in self._added and bool(chunk.get("usage")) and not chunk.get("choices")

    def remove_from(self, chunk: Body) -> bool:
        """Takes out the usage that we asked for, and says whether that changed the chunk."""
        return bool(self._added and chunk.get("choices") and "usage" in chunk) and self._remove(chunk, self._added)
