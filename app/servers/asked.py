"""What a client asked the relay for, and what the relay asks for on top of it and takes out again."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from app.errors import BadInputError
from app.servers import sse
from app.servers.chunks import text_in
from app.servers.client import VLLM
from app.servers.faults import ServerError
from app.servers.requests import Body
from app.settings.schema import DECLARED, MAX_NEW_TOKENS, Message, Settings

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


def settings_in(body: Body, server: str, default_temperature: float | None) -> Settings:
    turns = body.get("messages") or body.get("input") or []
    history = [_turn(turn) for turn in (turns if isinstance(turns, list) else [turns])]
    system = _text(body.get("system") or body.get("instructions"))
    if not system and len(history) > 1 and history[0].role in ("system", "developer"):
        system = history.pop(0).content
    values: dict[str, Any] = {
        "max_new_tokens": MAX_NEW_TOKENS,
        "temperature": _API_TEMPERATURE if default_temperature is None else default_temperature,
    }
    for name, keys in _SETTING_OF.items():
        for key in keys:
            with suppress(KeyError, msgspec.ValidationError, BadInputError):
                value = msgspec.convert(body[key], type(DECLARED[name].default))
                DECLARED[name].check(value)
                values[name] = value
    return Settings(
        server=server,
        target=_text(body.get("model")),
        prompt=history[-1].content if history else _text(body.get("prompt")),
        history=tuple(history[:-1]),
        system=system,
        raw=not history,
        **values,
    )


@dataclass(frozen=True)
class Extras:
    """Fields that make a server tell its rounds. Only those that the client didn't ask for itself."""

    fields: Body

    @classmethod
    def for_request(cls, path: str, body: Body, engine: str) -> "Extras":
        if body.get("n") not in (None, 1):
            return cls({})
        if engine != VLLM:
            wanted: Body = {"timings_per_token": True} if body.get("stream") else {}
        elif path.rstrip("/").endswith("/completions") and not body.get("echo"):
            wanted = {"return_token_ids": True, "logprobs": True if "messages" in body else 0}
        else:
            return cls({})
        fields = {name: value for name, value in wanted.items() if body.get(name) is None or body[name] is False}
        options = body.get("stream_options") or {}
        if engine == VLLM and body.get("stream") and isinstance(options, dict) and not options.get("include_usage"):
            fields["stream_options"] = {"include_usage": True}
        return cls(fields)

    def taken_from_event(self, event: bytes) -> bytes:
        """Whatever can't be read passes as it is."""
        try:
            data = sse.payload(event) if self.fields else b""
        except ServerError:
            return event
        if not data or (stripped := self.taken_from(data)) is data:
            return event
        others = [line for line in event.splitlines(keepends=True) if line.strip() and not line.startswith(b"data:")]
        return b"".join([*others, b"data: ", stripped, event[len(event.rstrip(b"\r\n")) :]]) if stripped else b""

    def taken_from(self, data: bytes) -> bytes:
        """Empty if the server would have sent no such chunk."""
        try:
            chunk = json.loads(data)
            changes = [_REMOVERS[name](chunk) for name in self.fields]
            if not any(changes):
                return data
            if "timings_per_token" not in self.fields and _is_empty(chunk):
                return b""
            return json.dumps(chunk, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
        except (ValueError, RecursionError, AttributeError, TypeError):
            return data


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


def _remove_usage(chunk: Body) -> bool:
    had = "usage" in chunk
    chunk.pop("usage", None)
    return had


_REMOVERS: dict[str, Callable[[Body], bool]] = {
    "timings_per_token": _remove_timings,
    "return_token_ids": _blanking("token_ids", "prompt_token_ids"),
    "logprobs": _blanking("logprobs"),
    "stream_options": _remove_usage,
}
