"""What a client asked the relay for, as a run's settings."""

import json
from contextlib import suppress
from typing import Any

import msgspec

from draftscope.app.errors import BadInputError
from draftscope.app.servers.chunks import Body, text_in
from draftscope.app.settings.messages import Message
from draftscope.app.settings.schema import DECLARED, MAX_NEW_TOKENS, Settings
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


def values_in(body: Body) -> dict[str, Any]:
    """The valid settings in a request, by our names."""
    values = {}
    for name, keys in _SETTING_OF.items():
        for key in keys:
            with suppress(KeyError, msgspec.ValidationError, BadInputError):
                value = msgspec.convert(body[key], type(DECLARED[name].default))
                DECLARED[name].check(value)
                values[name] = value
    return values


def unset_in(body: Body, defaults: Body) -> tuple[Detail, ...]:
    """The settings for which `settings_in` has only a stand-in."""
    values = defaults | values_in(body)
    settings: tuple[Detail, ...] = ("temperature", "seed")
    return tuple(name for name in settings if name not in values)


def settings_in(body: Body, server: str, defaults: Body) -> Settings:
    turns = body.get("messages") or body.get("input") or []
    history = [_turn(turn) for turn in (turns if isinstance(turns, list) else [turns])]
    system = _text(body.get("system") or body.get("instructions"))
    if not system and len(history) > 1 and history[0].role in ("system", "developer"):
        system = history.pop(0).content
    values: dict[str, Any] = {"max_new_tokens": MAX_NEW_TOKENS, "temperature": _API_TEMPERATURE}
    values |= defaults | values_in(body)
    return Settings(
        server=server,
        target=_text(body.get("model")),
        prompt=history[-1].content if history else _text(body.get("prompt")),
        history=tuple(history[:-1]),
        system=system,
        raw=not history,
        **values,
    )
