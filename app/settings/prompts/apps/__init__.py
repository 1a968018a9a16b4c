"""Chats as apps export them. Each app's file turns the branch on its screen into messages that `chats` reads."""

from collections.abc import Iterator
from typing import Any

from draftscope.app.settings.prompts.apps.ai_studio import AI_STUDIO
from draftscope.app.settings.prompts.apps.app import LINES, App
from draftscope.app.settings.prompts.apps.chatgpt import CHATGPT
from draftscope.app.settings.prompts.apps.claude import CLAUDE
from draftscope.app.settings.prompts.apps.llama_cpp import LLAMA_CPP
from draftscope.app.settings.prompts.apps.lm_studio import LM_STUDIO
from draftscope.app.settings.prompts.apps.open_webui import OPEN_WEBUI
from draftscope.app.settings.prompts.apps.sillytavern import SILLYTAVERN
from draftscope.app.settings.prompts.json_values import MAX_ITEMS, LineError, Object, as_object, as_text, first_of

_APPS = (LLAMA_CPP, OPEN_WEBUI, CHATGPT, CLAUDE, LM_STUDIO, AI_STUDIO, SILLYTAVERN)
_IN_LINES = tuple(app.is_header for app in _APPS if app.is_header)


def app_of(record: Any) -> App | None:
    return next((app for app in _APPS if app.recognizes(record)), None) if isinstance(record, dict) else None


def title_of(chat: Object) -> str:
    return as_text(first_of(as_object(chat.get("conv")) or chat, "title", "name"))


def chats_joined(values: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """The same JSON values, except that a chat's header takes in the lines that follow it."""
    chat: tuple[int, Object] | None = None
    for line, value in values:
        if isinstance(value, dict) and any(is_header(value) for is_header in _IN_LINES):
            if chat:
                yield chat
            chat = (line, value | {LINES: []})
        elif not chat:
            yield line, value
        elif len(chat[1][LINES]) < MAX_ITEMS:
            chat[1][LINES].append(value)
        else:
            raise LineError(chat[0], f"its chat has more than {MAX_ITEMS:,} messages")
    if chat:
        yield chat
