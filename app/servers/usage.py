"""Asking a server to count a streamed reply's tokens, and hiding that from a client that didn't ask."""

from typing import Any

from draftscope.app.servers.client import LLAMA_SERVER, SGLANG, VLLM

_Json = dict[str, Any]
_FINAL, _RUNNING = "include_usage", "continuous_usage_stats"


def usage_options(engine: str) -> _Json:
    """The `stream_options` to ask for. vLLM's ids and llama-server's timings count each chunk's tokens already."""
    return {_FINAL: True, _RUNNING: True} if engine == SGLANG else {_FINAL: True}


class AddedUsage:
    """The `stream_options` that the relay adds to one request."""

    def __init__(self, body: _Json, engine: str) -> None:
        self._engine = engine
        own = body.get("stream_options") or {}
        can_ask = body.get("stream") and isinstance(own, dict) and engine != LLAMA_SERVER
        self._added = {name: True for name in usage_options(engine) if not own.get(name)} if can_ask else {}
        self.fields: _Json = {"stream_options": own | self._added} if self._added else {}

    def is_own_chunk(self, chunk: _Json) -> bool:
        """Whether the server sent this chunk only because we asked. Clients that read `choices[0]` would fail on it."""
        return _FINAL in self._added and bool(chunk.get("usage")) and not chunk.get("choices")

    def remove_from(self, chunk: _Json) -> bool:
        """Says whether that changed the chunk. Usage beside a reply's end stays, since some servers always send it."""
        if not (self._added and chunk.get("choices") and "usage" in chunk):
            return False
        if self._engine == SGLANG:
            return self._remove_running(chunk)
        if self._engine != VLLM and chunk["usage"]:
            return False
        del chunk["usage"]
        return True

    def _remove_running(self, chunk: _Json) -> bool:
        if _RUNNING not in self._added or not chunk["usage"]:
            return False
        calls_tool = any("tool_calls" in (choice.get("delta") or ()) for choice in chunk["choices"])
        if calls_tool or chunk.get("object") == "text_completion":  # SGLang sends these with a null when not asked
            chunk["usage"] = None
        else:
            del chunk["usage"]
        return True
