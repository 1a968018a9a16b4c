"""The part of the migration that restores a chat. Before format 3, a message had only a role and a text.

A watched tool call was written into that text as its name and then its arguments, and the last message was the
`prompt` whatever its role.
"""

import json
import re
from itertools import islice
from typing import Any

from msgspec.structs import replace

from draftscope.app.settings.messages import INSTRUCTING_ROLES, Message
from draftscope.app.settings.prompts import Prompt, chat_as_sent
from draftscope.app.settings.schema import Settings

# Not after a space or a backslash, where it is more likely the end of some code.
_CALL = re.compile(r'(?<![\w \\-])[\w-]{1,128}(?=\{\s*["}])')
_MOST_ATTEMPTS = 100


def _calls_from(text: str, start: int) -> list[dict[str, str]]:
    """The calls that fill the text from there to its end, if they do."""
    calls = []
    while name := _CALL.match(text, start):
        try:
            start = json.JSONDecoder().raw_decode(text, name.end())[1]
        except (ValueError, RecursionError):
            return []
        calls.append({"type": "function_call", "name": name[0], "arguments": text[name.end() : start]})
    return calls if start == len(text) else []


def _answer_items(text: str) -> list[dict[str, str]]:
    for name in islice(_CALL.finditer(text), _MOST_ATTEMPTS):
        if calls := _calls_from(text, name.start()):
            said = text[: name.start()]
            return [{"role": "assistant", "content": said}, *calls] if said else calls
    return [{"role": "assistant", "content": text}]


def _with_calls(settings: Settings) -> Settings:
    history = settings.history
    items = list[dict[str, Any]]()
    unanswered = 0
    for message, following in zip(history, [*history[1:], None], strict=False):
        may_call = message.role == "assistant" and (following is None or following.role != "user")
        new = _answer_items(message.content) if may_call else [message.as_openai()]
        items += new
        calls = sum("arguments" in item for item in new)
        unanswered = unanswered + calls if calls else unanswered - 1 if message.role == "tool" else 0
    ends_in_result = unanswered > 0 and any(message.role == "user" for message in history)
    items.append({"role": "tool" if ends_in_result else "user", "content": settings.prompt})
    return Prompt.of(chat_as_sent(items, {})).applied_to(settings)


def restored_chat(settings: Settings) -> Settings:
    if settings.server and settings.history:
        settings = _with_calls(settings)
    if settings.system and settings.history and settings.history[0].role in INSTRUCTING_ROLES:
        # Both were sent, and today `system` would replace the other.
        return replace(settings, system="", history=(Message("system", settings.system), *settings.history))
    return settings
