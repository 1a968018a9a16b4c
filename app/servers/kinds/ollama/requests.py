"""A run as a request to Ollama's own API."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial

from draftscope.app.errors import BadInputError
from draftscope.app.servers.chunks import Body, Chunk
from draftscope.app.servers.client import Client
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.kind import ServerRequest
from draftscope.app.servers.kinds.ollama.lines import Counts, as_openai
from draftscope.app.servers.kinds.ollama.models import (
    RUNS_LLAMA_SERVER,
    Details,
    details_of,
    loaded_context,
    version_of,
)
from draftscope.app.servers.llama_fields import penalty_window
from draftscope.app.servers.ndjson import NdjsonClient
from draftscope.app.settings.effects import unswitched_notes
from draftscope.app.settings.messages import Conversation, Message, ToolCall
from draftscope.app.settings.schema import Settings

_TAKES_TRUNCATE = (0, 12, 6)
_ALWAYS_THINKING = ("gptoss", "gpt-oss")


def _tool_call(call: ToolCall) -> Body:
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments or "{}"), dict):
            return {"function": {"name": call.name, "arguments": arguments}} | ({"id": call.id} if call.id else {})
    raise BadInputError(f"Ollama takes a tool call's arguments only as a JSON object, and {call.name[:40]!r} has none.")


def _message(message: Message, called: dict[str, str]) -> Body:
    optional = {
        "thinking": message.reasoning,
        "tool_calls": [_tool_call(call) for call in message.tool_calls],
        "tool_name": message.role == "tool" and (message.name or called.get(message.tool_call_id)),
        "tool_call_id": message.tool_call_id,
    }
    return {"role": message.role, "content": message.content} | {key: value for key, value in optional.items() if value}


def _chat_fields(conversation: Conversation) -> Body:
    called: dict[str, str] = {}  # by id, which an agent may use again in a later turn
    messages = []
    for message in conversation.without_developer().messages:
        called |= {call.id: call.name for call in message.tool_calls}
        messages.append(_message(message, called))
    return conversation.as_openai() | {"messages": messages}


def _options(settings: Settings, context: int) -> Body:
    """All of the sampling, since a Modelfile has defaults of its own. None of these makes Ollama reload the model."""
    window = penalty_window(settings)
    return {
        "num_predict": settings.max_new_tokens,
        "temperature": settings.temperature,
        "top_k": settings.top_k,
        "top_p": settings.top_p,
        "min_p": settings.min_p,
        "seed": settings.seed,
        "repeat_penalty": settings.repetition_penalty,
        "repeat_last_n": min(window, context or window),
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "typical_p": 1.0,
    }


def _context_option(context: int, details: Details, is_old: bool) -> Body:
    """The context that the model is loaded with, which another client may have chosen. Any other would reload it.

    Older versions list a longer one as the model's limit, and then reload if they are asked for that limit.
    """
    return {"num_ctx": context} if context and not (is_old and context == details.trained_context) else {}


def _thinking(settings: Settings, details: Details) -> bool | None:
    if settings.raw or "thinking" not in (details.capabilities or ()):
        return None
    return details.architecture in _ALWAYS_THINKING or settings.thinking_switch is not False


def _notes(settings: Settings, details: Details, version: tuple[int, ...] | None) -> list[str]:
    notes = []
    if version and version < _TAKES_TRUNCATE:
        notes.append("This Ollama cuts a prompt that is longer than its context, and doesn't tell.")
    if version and version < RUNS_LLAMA_SERVER and settings.repetition_penalty != 1:
        notes.append("Before 0.30, Ollama ignores the repeat penalty for Gemma 3, Qwen3, gpt-oss and other families.")
    if settings.temperature not in (0, 1) and (settings.top_p < 1 or settings.min_p > 0):
        notes.append("Ollama may apply top-p and min-p before the temperature, where our decoder applies them after.")
    has_calls = any(message.tool_calls or message.role == "tool" for message in settings.conversation.messages)
    if has_calls and not settings.raw and details.lacks("tools"):
        notes.append("The model's template has no place for tools, so Ollama may have left out calls and results.")
    return notes


async def _overflow_note(model: str, client: Client, last: Chunk) -> str:
    """Ollama can be told to stop at the context's end, but newer versions reload the model for that."""
    context = 0
    with suppress(ServerError):  # the reply is whole without
        context = await loaded_context(client, model)
    counts = last.read(Counts)
    if not context or counts.prompt_eval_count + (counts.eval_count or 0) <= context + 1:  # the last isn't read
        return ""
    return f"The text outgrew Ollama's context of {context:,} tokens, so the model lost some of its start."


def _chunks(client: Client, path: str, body: Body) -> AsyncGenerator[Chunk, None]:
    return NdjsonClient(client, as_openai).chunks(path, body)


async def native_request(client: Client, settings: Settings) -> ServerRequest | None:
    details = await details_of(client, settings.target)
    if details is None:
        return None
    version = await version_of(client)
    context = await loaded_context(client, settings.target)
    is_old = version is not None and version < RUNS_LLAMA_SERVER
    options = _options(settings, context) | _context_option(context, details, is_old)
    body: Body = {"model": settings.target, "stream": True, "truncate": False, "options": options}
    thinking = _thinking(settings, details)
    notes = _notes(settings, details, version)
    if settings.raw:
        # Its parser would take the marks of reasoning out of the text.
        body |= {"prompt": settings.raw_prompt, "raw": True, "think": False}
    else:
        body |= _chat_fields(settings.conversation) | ({} if thinking is None else {"think": thinking})
        notes += unswitched_notes(settings, thinking)
    return ServerRequest(
        "/api/generate" if settings.raw else "/api/chat",
        body,
        notes=tuple(notes),
        thinking=thinking,
        chunks=_chunks,
        closing_note=partial(_overflow_note, settings.target),
    )
