"""Tells a chunk's reasoning, content and tool calls apart, whichever API it came by."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from draftscope.app.servers.chunks import Body, Chunk, text_in
from draftscope.app.settings.prompts.json_values import as_text

_CALL_TYPES = ("tool_use", "function_call", "custom_tool_call")
_ARGUMENT_EVENTS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")


@dataclass(frozen=True)
class Reasoning:
    text: str


@dataclass(frozen=True)
class Content:
    text: str


@dataclass(frozen=True)
class CallPart:
    """A tool call, or a fragment of one."""

    index: int | None  # shared by the fragments of a call, where the server numbers them
    id: str = ""
    name: str = ""
    arguments: str = ""
    repeats: bool = False  # it is the whole of a call whose fragments may have come before


Part = Reasoning | Content | CallPart


class _Fields(Struct):
    choices: Any = None
    message: Any = None
    type: Any = None
    delta: Any = None
    # /v1/messages
    content: Any = None
    content_block: Any = None
    index: Any = None
    # /v1/responses
    output: Any = None
    item: Any = None
    output_index: Any = None


def _objects(value: Any) -> list[Body]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _index(value: Any) -> int | None:
    return value if isinstance(value, int) else None


def _call(index: Any, call_id: Any, function: Body, repeats: bool = False) -> CallPart:
    arguments = function.get("arguments") or function.get("input") or ""
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return CallPart(_index(index), as_text(call_id), as_text(function.get("name")), arguments, repeats)


def _in_blocks(blocks: Any, index: Any = None) -> Iterator[Part]:
    """The parts of a content, which is a text or has typed blocks. An item of /v1/responses is such a block."""
    yield Content(as_text(blocks))
    for block in _objects(blocks):
        kind = block.get("type")
        if kind in _CALL_TYPES:
            yield _call(index, block.get("call_id") or block.get("id"), block)
        elif kind == "input_json_delta":
            yield CallPart(_index(index), arguments=as_text(block.get("partial_json")))
        elif kind in ("thinking", "thinking_delta", "reasoning"):
            yield Reasoning(text_in(block) or text_in(block.get("summary")))
        else:
            yield Content(text_in([block.get("text"), block.get("content")]))


def _in_message(message: Body, whole: bool) -> Iterator[Part]:
    yield Reasoning(text_in(message.get("reasoning_content") or message.get("reasoning") or message.get("thinking")))
    yield from _in_blocks(message.get("content"))
    for call in _objects(message.get("tool_calls")):
        for function in _objects(call.get("function")):
            yield _call(None if whole else call.get("index"), call.get("id"), function)
    for function in _objects(message.get("function_call")):
        yield _call(None, None, function)


def _in_response_event(kind: str, fields: _Fields) -> Iterator[Part]:
    if kind.startswith("response.reasoning"):
        yield Reasoning(as_text(fields.delta))
    elif kind in _ARGUMENT_EVENTS:
        yield CallPart(_index(fields.output_index), arguments=as_text(fields.delta))
    else:
        yield Content(as_text(fields.delta))
    for item in _objects(fields.item):
        if item.get("type") in _CALL_TYPES:
            yield _call(fields.output_index, item.get("call_id"), item, repeats=kind.endswith(".done"))


def _all_parts(fields: _Fields) -> Iterator[Part]:
    kind = as_text(fields.type)
    if kind.startswith("response."):
        yield from _in_response_event(kind, fields)
        return
    for choice in _objects(fields.choices):
        if not choice.get("index"):  # only the first answer is recorded
            yield Content(as_text(choice.get("text")))
            for delta in _objects(choice.get("delta")):
                yield from _in_message(delta, whole=False)
            for message in _objects(choice.get("message")):
                yield from _in_message(message, whole=True)
    for message in _objects(fields.message):
        yield from _in_message(message, whole=True)
    yield from _in_blocks(fields.content)
    yield from _in_blocks(fields.output)
    yield from _in_blocks(fields.content_block or fields.delta, fields.index)


def parts_in(chunk: Chunk) -> list[Part]:
    """The parts that hold anything, in the order in which they were written."""
    parts = _all_parts(chunk.read(_Fields))
    return [part for part in parts if (part.name or part.arguments if isinstance(part, CallPart) else part.text)]


def _place(part: Part) -> tuple[type, int | None, bool]:
    return (CallPart, part.index, bool(part.name)) if isinstance(part, CallPart) else (type(part), None, False)


def begins_a_part(before: Chunk, chunk: Chunk) -> bool:
    """Whether the chunk turns from reasoning to content, to a call, or from a call's name to its arguments."""
    return [_place(part) for part in parts_in(before)[-1:]] != [_place(part) for part in parts_in(chunk)[:1]]
