"""What one chunk of a reply tells, whichever API it came by. A reply that isn't streamed is one chunk."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, TypeVar, cast

import msgspec
from msgspec import Meta, Struct

from draftscope.app.servers.failures import failure_in
from draftscope.app.servers.faults import ProtocolError
from draftscope.app.trace.events import Stop
from draftscope.app.trace.ids import OWN_IDS

T = TypeVar("T")
Body = dict[str, Any]  # a request or a chunk, as JSON
Count = Annotated[int, Meta(ge=0, le=10_000_000)]
_Id = Annotated[int, Meta(ge=0, lt=OWN_IDS)]
_TEXT_KEYS = ("reasoning_content", "reasoning", "thinking", "content", "text", "partial_json", "name", "arguments")
_NESTED_KEYS = ("tool_calls", "function", "function_call")
_LENGTH_REASONS = ("length", "limit", "max_tokens", "incomplete")
_RESPONSE_ENDS = ("response.completed", "response.incomplete")
_ONE_WORD = re.compile(r"\s*\S{0,16}\s*")


class Piece(NamedTuple):
    """A token of the reply. A blank one was counted by the server, but never sent by itself."""

    text: bytes = b""
    id: int | None = None
    special: bool = False


class _Logprob(Struct):
    token: str = ""
    bytes: list[Annotated[int, Meta(ge=0, le=255)]] | None = None


class _Logprobs(Struct):
    content: list[_Logprob] | None = None
    tokens: list[str] | None = None


class _Choice(Struct):
    index: int = 0
    text: str | None = None
    delta: dict[str, Any] | None = None
    message: dict[str, Any] | None = None
    finish_reason: str | None = None
    token_ids: list[_Id] | None = None
    logprobs: _Logprobs | None = None


class _Usage(Struct):
    completion_tokens: Count | None = None
    output_tokens: Count | None = None


class _Response(Struct):
    usage: _Usage | None = None


class _Wire(Struct):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    # /completion
    tokens: list[int] | None = None
    stop: Any = None
    tokens_predicted: Count | None = None
    stop_type: str | None = None
    truncated: bool = False
    # /v1/messages and /v1/responses
    type: str = ""
    content: Any = None
    delta: Any = None
    output: Any = None
    stop_reason: str | None = None
    status: Any = None
    response: _Response | str | None = None


@dataclass(frozen=True)
class Chunk:
    """What the APIs have in common. A kind of server takes its own fields with `read`."""

    arrived: float = 0.0  # seconds after the request was sent
    text: str = ""
    ids: tuple[int, ...] = ()
    pieces: tuple[bytes, ...] = ()  # token by token, where log-probabilities give them
    stop: Stop | None = None
    token_count: int | None = None  # of the reply so far
    model: str = ""
    has_other_answers: bool = False  # to the same request; usage then counts them all
    data: bytes = b"{}"  # as it was sent
    _read: dict[type, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def read(self, shape: type[T]) -> T:
        """The fields that `shape` declares. Raises ProtocolError if they don't fit it."""
        if shape not in self._read:  # recognizing it, its totals and its rounds all ask
            self._read[shape] = _decoded(self.data, shape)
        return cast(T, self._read[shape])


def may_be_one_token(text: str) -> bool:
    return _ONE_WORD.fullmatch(text) is not None


def tokens_in(chunk: Chunk) -> list[Piece]:
    """A chunk's tokens, by its ids and log-probabilities. Without their texts, the last carries the chunk's."""
    if len(chunk.pieces) == len(chunk.ids) > 0:
        tokens = [Piece(text, token) for text, token in zip(chunk.pieces, chunk.ids, strict=True)]
        last = tokens[-1].text
        may_be_special = chunk.stop == "eos" or (not chunk.text and last.startswith((b"<", b"[")) and len(last) > 2)
        return [*tokens[:-1], tokens[-1]._replace(special=may_be_special and not chunk.text.encode().endswith(last))]
    if chunk.pieces and not chunk.ids:
        return [Piece(text) for text in chunk.pieces]
    if len(chunk.ids) > 1:
        return [*(Piece(b"", token) for token in chunk.ids[:-1]), Piece(chunk.text.encode(), chunk.ids[-1])]
    return [Piece(chunk.text.encode(), next(iter(chunk.ids), None))] if chunk.text or chunk.ids else []


def _decoded(data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.ValidationError as error:
        raise ProtocolError(f"JSON of an unknown shape ({str(error)[:100]})") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ProtocolError("something that isn't valid JSON") from error


def text_in(part: Any) -> str:
    """All that the model wrote in a message or a part of one: reasoning, text and tool calls."""
    if isinstance(part, list):
        return "".join(map(text_in, part))
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    twice = "reasoning" if part.get("reasoning_content") else None  # some servers send it under both names
    return "".join(text_in(part.get(key)) for key in (*_TEXT_KEYS, *_NESTED_KEYS) if key != twice)


def _pieces(logprobs: _Logprobs | None) -> tuple[bytes, ...]:
    if logprobs and logprobs.content:
        return tuple(bytes(each.bytes) if each.bytes else each.token.encode() for each in logprobs.content)
    return tuple(token.encode() for token in logprobs.tokens or ()) if logprobs else ()


def _stop_reason(wire: _Wire, choice: _Choice) -> str | None:
    if wire.stop is True:
        return wire.stop_type or "stop"
    if wire.type in _RESPONSE_ENDS:
        return wire.type.partition(".")[2]
    if wire.output is not None:
        return str(wire.status)
    within = wire.delta.get("stop_reason") if isinstance(wire.delta, dict) else None
    return choice.finish_reason or wire.stop_reason or within


def _token_count(wire: _Wire) -> int | None:
    if wire.stop is True:
        return wire.tokens_predicted
    usage = wire.response.usage if isinstance(wire.response, _Response) else wire.usage
    return (usage.completion_tokens or usage.output_tokens) if usage else None


def parse_chunk(data: bytes, arrived: float) -> Chunk:
    if failure := failure_in(data):
        raise failure
    wire = _decoded(data, _Wire)
    choice = next((each for each in wire.choices or () if each.index == 0), _Choice())
    if wire.choices and all(each.index for each in wire.choices):
        return Chunk(arrived, has_other_answers=True)  # only the first is recorded
    has_other_answers = any(each.index for each in wire.choices or ())
    parts = [choice.text, choice.delta, choice.message, wire.content, wire.delta, wire.output]
    reason = _stop_reason(wire, choice)
    stop: Stop = "eos" if reason not in _LENGTH_REASONS else "context" if wire.truncated else "length"
    return Chunk(
        arrived,
        text=text_in(parts),
        ids=tuple(choice.token_ids or [token for token in wire.tokens or () if 0 <= token < OWN_IDS]),
        pieces=_pieces(choice.logprobs),
        stop=stop if reason else None,
        token_count=None if has_other_answers else _token_count(wire),
        model=wire.model or "",
        has_other_answers=has_other_answers,
        data=data,
    )
