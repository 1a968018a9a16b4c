"""What a client asked the relay for, as a run's settings."""

import json
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from draftscope.app.errors import BadInputError
from draftscope.app.servers.chunks import Body, text_in
from draftscope.app.settings.messages import INSTRUCTING_ROLES, Conversation
from draftscope.app.settings.prompts import Prompt, chat_as_sent
from draftscope.app.settings.prompts.json_values import field_at
from draftscope.app.settings.schema import DECLARED, MAX_NEW_TOKENS, Settings
from draftscope.app.trace.events import Detail

_GENERATING = ("/completions", "/completion", "/responses", "/messages")
_API_TEMPERATURE = 1.0  # where a request gives none
_THINKING_ON = ("enabled", "adaptive", "low", "medium", "high")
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


def _chat_in(body: Body) -> Conversation:
    turns = body.get("messages") or body.get("input") or []
    chat = chat_as_sent(turns if isinstance(turns, list) else [turns], body)
    valid = json.dumps(msgspec.to_builtins(chat), ensure_ascii=False).encode(errors="replace")
    return msgspec.json.decode(valid, type=Conversation)


def _with_chat(settings: Settings, chat: Conversation) -> Settings:
    if any(message.role == "user" for message in chat.messages):
        settings = Prompt.of(chat).applied_to(settings)
    else:
        settings = replace(settings, history=chat.messages, tools=chat.tools)
    # `system` replaces a leading instruction, so only one that stands alone can move there.
    roles = [message.role for message in settings.history[:2]]
    if roles[:1] == ["system"] and settings.history[0].content and not set(roles[1:]) & {*INSTRUCTING_ROLES}:
        return replace(settings, system=settings.history[0].content, history=settings.history[1:])
    return settings


def _thinking_in(body: Body) -> str:
    """The switch, as llama-server, vLLM, Ollama, OpenAI or Anthropic take it."""
    if "none" in (body.get("reasoning_effort"), field_at(body, "reasoning", "effort")):
        return "off"
    switches = (
        field_at(body, "chat_template_kwargs", "enable_thinking"),
        field_at(body, "chat_template_kwargs", "thinking"),
    )
    for switch in (*switches, body.get("think"), field_at(body, "thinking", "type")):
        if switch is True or switch in _THINKING_ON:
            return "on"
        if switch is False or switch == "disabled":
            return "off"
    return "default"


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
    values: dict[str, Any] = {"max_new_tokens": MAX_NEW_TOKENS, "temperature": _API_TEMPERATURE}
    values |= defaults | values_in(body)
    settings = Settings(server=server, target=_text(body.get("model")), **values)
    if body.get("messages") or body.get("input"):
        return _with_chat(replace(settings, prompt="", thinking=_thinking_in(body)), _chat_in(body))
    return replace(settings, prompt=_text(body.get("prompt")), raw=True)
