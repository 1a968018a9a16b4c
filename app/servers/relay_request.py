"""What a client asked the relay for, and what the relay asks for on top of it and takes out again."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from draftscope.app.errors import BadInputError
from draftscope.app.servers import sse
from draftscope.app.servers.chunks import text_in
from draftscope.app.servers.client import SGLANG, VLLM
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.requests import Body
from draftscope.app.servers.usage import AddedUsage
from draftscope.app.settings.schema import DECLARED, MAX_NEW_TOKENS, SAMPLING_FIELDS, Message, Settings
from draftscope.app.trace.events import Detail

_GENERATING = ("/completions", "/completion", "/responses", "/messages")
_API_TEMPERATURE = 1.0  # where a request gives none
_SETTING_OF = {
    "max_new_tokens": ("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict"),
    "temperature": ("temperature",),
    "top_k": ("top_k",),
    "top_p": ("top_p",),
    "min_p": ("min_p",),
    "repetition_penalty": ("repetition_penalty", "repeat_penalty"),
    "seed": ("seed",),
}


def generating_body(method: str, path: str, data: bytes) -> Body | None:
    """The request, if it asks a model to write."""
    if method == "POST" and path.rstrip("/").endswith(_GENERATING):
        with suppress(ValueError, RecursionError):
            body = json.loads(data)
            return body if isinstance(body, dict) else None
    return None


def _text(part: Any) -> str:
    return text_in(part).encode(errors="replace").decode()  # JSON can hold half a surrogate pair


def _turn(turn: Any) -> Message:
    if not isinstance(turn, dict):
        return Message("user", _text(turn))
    role = turn.get("role") or ("tool" if "output" in turn else "assistant")
    return Message(_text(role), _text([turn.get("content"), turn.get("tool_calls"), turn.get("output")]) or _text(turn))


def _values_in(body: Body) -> dict[str, Any]:
    values = {}
    for name, keys in _SETTING_OF.items():
        for key in keys:
            with suppress(KeyError, msgspec.ValidationError, BadInputError):
                value = msgspec.convert(body[key], type(DECLARED[name].default))
                DECLARED[name].check(value)
                values[name] = value
    return values


def sampling_in(params: Body) -> Body:
    """Of llama-server's defaults, which it holds as 32-bit floats."""
    return {name: round(value, 4) for name, value in _values_in(params).items() if name in SAMPLING_FIELDS}


def unset_in(body: Body, defaults: Body) -> tuple[Detail, ...]:
    """The settings for which `settings_in` has only a stand-in."""
    values = defaults | _values_in(body)
    settings: tuple[Detail, ...] = ("temperature", "seed")
    return tuple(name for name in settings if name not in values)


def settings_in(body: Body, server: str, defaults: Body) -> Settings:
    turns = body.get("messages") or body.get("input") or []
    history = [_turn(turn) for turn in (turns if isinstance(turns, list) else [turns])]
    system = _text(body.get("system") or body.get("instructions"))
    if not system and len(history) > 1 and history[0].role in ("system", "developer"):
        system = history.pop(0).content
    values: dict[str, Any] = {"max_new_tokens": MAX_NEW_TOKENS, "temperature": _API_TEMPERATURE}
    values |= defaults | _values_in(body)
    return Settings(
        server=server,
        target=_text(body.get("model")),
        prompt=history[-1].content if history else _text(body.get("prompt")),
        history=tuple(history[:-1]),
        system=system,
        raw=not history,
        **values,
    )


def _round_fields(path: str, body: Body, engine: str) -> Body:
    wanted: Body = {}
    if engine == VLLM:
        if path.rstrip("/").endswith("/completions") and not body.get("echo"):
            wanted = {"return_token_ids": True, "logprobs": True if "messages" in body else 0}
    elif engine != SGLANG and body.get("stream"):
        wanted = {"timings_per_token": True}
    return {name: value for name, value in wanted.items() if body.get(name) is None or body[name] is False}


def extras_for(path: str, body: Body, engine: str) -> list["Extras"]:
    """In the order in which to try them: a server that refuses the fields for rounds may still count its tokens."""
    if body.get("n") not in (None, 1):
        return []
    rounds = _round_fields(path, body, engine)
    usage = AddedUsage(body, engine) if path.rstrip("/").endswith("/completions") else None
    attempts = [Extras(rounds, usage)] if rounds else []
    if usage and usage.fields:
        attempts.append(Extras({}, usage))
    return attempts


class Extras:
    """Fields that make a server tell its rounds and count its tokens, for one request that didn't ask for them."""

    def __init__(self, round_fields: Body, usage: AddedUsage | None = None) -> None:
        self._round_fields = round_fields
        self._usage = usage
        self.fields = round_fields | (usage.fields if usage else {})
        self._has_timings = False
        self._held: tuple[bytes, Body] | None = None  # the event that ends the reply, and its chunk

    def taken_from_event(self, event: bytes) -> bytes:
        """Whatever can't be read passes as it is."""
        try:
            data = sse.payload(event) if self.fields else b""
        except ServerError:
            data = b""
        chunk = _parsed(data)
        passed = self._release(chunk)
        self._has_timings = self._has_timings or "timings" in chunk
        if self._awaits_timings(chunk):
            self._held = event, chunk
            return passed
        stripped = self._taken_from(chunk, data)
        return passed + (event if stripped is data else _with_payload(event, stripped))

    def rest(self) -> bytes:
        """What was still held back when the stream ended."""
        return self._release({})

    def taken_from(self, data: bytes) -> bytes:
        return self._taken_from(_parsed(data), data)

    def _awaits_timings(self, chunk: Body) -> bool:
        """A llama-server that a proxy disguises moves its last timings to the chunk with the usage."""
        asked = self._has_timings and "stream_options" in self.fields
        with suppress(AttributeError, TypeError):
            return (
                asked and "timings" not in chunk and any(each.get("finish_reason") for each in chunk.get("choices", ()))
            )
        return False

    def _release(self, following: Body) -> bytes:
        if self._held is None:
            return b""
        event, chunk = self._held
        self._held = None
        if "timings" not in following or following.get("choices"):
            return event
        return _with_payload(event, _encoded(chunk | {"timings": following["timings"]}))

    def _taken_from(self, chunk: Body, data: bytes) -> bytes:
        """Empty if the server would have sent no such chunk."""
        try:
            if self._usage and self._usage.is_own_chunk(chunk):
                return b""
            changes = [_REMOVERS[name](chunk) for name in self._round_fields]
            if self._usage:
                changes.append(self._usage.remove_from(chunk))
            if not any(changes):
                return data
            if "timings_per_token" not in self.fields and _is_empty(chunk):
                return b""
            return _encoded(chunk)
        except (ValueError, RecursionError, AttributeError, TypeError):
            return data


def _parsed(data: bytes) -> Body:
    """Empty for what is no chunk."""
    try:
        chunk = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return chunk if isinstance(chunk, dict) else {}


def _encoded(chunk: Body) -> bytes:
    return json.dumps(chunk, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _with_payload(event: bytes, data: bytes) -> bytes:
    others = [line for line in event.splitlines(keepends=True) if line.strip() and not line.startswith(b"data:")]
    return b"".join([*others, b"data: ", data, event[len(event.rstrip(b"\r\n")) :]]) if data else b""


def _is_empty(chunk: Body) -> bool:
    choices = chunk.get("choices")
    silent = [
        each.get("delta") == {} and not (each.get("finish_reason") or each.get("logprobs")) for each in choices or ()
    ]
    return choices is not None and all(silent) and not chunk.get("usage")


def _remove_timings(chunk: Body) -> bool:
    """The last chunk has them anyway."""
    choices = chunk.get("choices")
    finishes = choices is not None and (not choices or any(choice.get("finish_reason") for choice in choices))
    last = finishes or chunk.get("stop") is True or chunk.get("type") in ("response.completed", "response.incomplete")
    return not last and chunk.pop("timings", None) is not None


def _blanking(*names: str) -> Callable[[Body], bool]:
    """vLLM sends null for what wasn't asked for."""

    def blank(chunk: Body) -> bool:
        found = [(part, name) for part in (chunk, *(chunk.get("choices") or ())) for name in names if part.get(name)]
        for part, name in found:
            part[name] = None
        return bool(found)

    return blank


_REMOVERS: dict[str, Callable[[Body], bool]] = {
    "timings_per_token": _remove_timings,
    "return_token_ids": _blanking("token_ids", "prompt_token_ids"),
    "logprobs": _blanking("logprobs"),
}
