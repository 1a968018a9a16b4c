"""The lines of a reply from Ollama's own API."""

import json
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from draftscope.app.servers.chunks import Body, Chunk, Count
from draftscope.app.servers.failures import failure_in
from draftscope.app.trace.events import EngineTotals, Stop

_Nanoseconds = Annotated[int, Meta(ge=0, le=10**17)]


class Counts(Struct):
    """What a reply's last line tells."""

    eval_count: Count | None = None
    eval_duration: _Nanoseconds = 0
    prompt_eval_count: Count = 0
    prompt_eval_duration: _Nanoseconds = 0


class _Function(Struct):
    name: str = ""
    arguments: Any = None


class _Call(Struct):
    function: _Function
    id: str = ""


class _Message(Struct):
    content: str = ""
    thinking: str = ""
    tool_calls: list[_Call] | None = None


class _Line(Counts):
    model: str = ""
    message: _Message | None = None  # of /api/chat
    response: str = ""  # of /api/generate
    thinking: str = ""
    done: bool = False
    done_reason: str = ""


def _call(call: _Call) -> Body:
    arguments = json.dumps(call.function.arguments or {}, ensure_ascii=False)
    return {"id": call.id, "function": {"name": call.function.name, "arguments": arguments}}


def as_openai(data: bytes) -> bytes:
    """A line as a chat completion's chunk, with Ollama's counts beside it."""
    if failure := failure_in(data):
        raise failure
    line = Chunk(data=data).read(_Line)
    message = line.message or _Message(line.response, line.thinking)
    delta = {
        "reasoning_content": message.thinking,
        "content": message.content,
        "tool_calls": [_call(call) for call in message.tool_calls or ()],
    }
    chunk = {
        "model": line.model,
        "choices": [{"delta": delta, "finish_reason": (line.done_reason or "stop") if line.done else None}],
    }
    return msgspec.json.encode(chunk | {name: getattr(line, name) for name in Counts.__struct_fields__})


def read_totals(chunk: Chunk, stop: Stop | None) -> EngineTotals | None:
    counts = chunk.read(Counts)
    if not counts.eval_count:
        return None
    if not counts.eval_duration:  # a model that another machine runs
        return EngineTotals(counts.eval_count)
    return EngineTotals(
        counts.eval_count,
        timed_tokens=counts.eval_count - 1,
        seconds=round(counts.eval_duration / 1e9, 7),
        prefill_s=round(counts.prompt_eval_duration / 1e9, 7),
    )
