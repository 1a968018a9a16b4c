"""What a template did with a conversation, which is learned by rendering it again in other ways."""

import re
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from draftscope.app.errors import BadInputError
from draftscope.app.settings.effects import joined_with_and
from draftscope.app.settings.messages import INSTRUCTING_ROLES, Conversation, Message
from draftscope.app.templates.reasoning import open_thought
from draftscope.app.templates.template import Rendered

Render = Callable[[Conversation, bool | None], str]

_NOUNS = dict.fromkeys(INSTRUCTING_ROLES, "a system message") | {
    "user": "a user's message",
    "assistant": "an answer",
    "tool": "a tool's result",
}


def _thinking(render: Render, conversation: Conversation, asked: bool | None, text: str) -> bool | None:
    switched = {}
    for value in (True, False):
        with suppress(BadInputError):
            switched[value] = text if value is asked else render(conversation, value)
    matching = [value for value, each in switched.items() if each == text]
    if len(switched) == 2 and len(matching) == 1:
        return matching[0]
    always_thinks = open_thought(text) or "Valid channels: analysis" in text
    return True if always_thinks else None


def _left_out(render: Render, conversation: Conversation, thinking: bool | None) -> list[str]:
    """The kinds of text that don't reach the prompt. Earlier reasoning isn't one, as most templates drop it."""
    nouns: dict[str, str] = {}

    def marked(text: str, noun: str) -> str:
        mark = f"Zq{len(nouns)}mark"
        nouns[mark] = noun
        return text + mark

    def marked_message(message: Message) -> Message:
        noun = _NOUNS.get(message.role, f"a message of the role {message.role[:40]!r}")
        calls = tuple(replace(call, name=marked(call.name, "a tool call")) for call in message.tool_calls)
        return replace(message, content=message.content and marked(message.content, noun), tool_calls=calls)

    tools = tuple(replace(tool, name=marked(tool.name, "the tools")) for tool in conversation.tools)
    try:
        text = render(Conversation(tuple(map(marked_message, conversation.messages)), tools), thinking)
    except BadInputError:  # it reads the texts themselves, so it has a place for them
        return []
    found = set(re.findall(r"Zq\d+mark", text))
    return list(dict.fromkeys(noun for mark, noun in nouns.items() if mark not in found))


def inspected(render: Render, conversation: Conversation, thinking: bool | None) -> Rendered:
    """The prompt, with whether it has the model think, and a note on what it lacks."""
    text = render(conversation, thinking)
    notes: tuple[str, ...] = ()
    if left_out := _left_out(render, conversation, thinking):
        notes = (f"The model saw only part of the chat. Its template left out {joined_with_and(left_out)}.",)
    return Rendered(text, _thinking(render, conversation, thinking, text), notes)
