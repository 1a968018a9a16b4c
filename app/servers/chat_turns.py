"""Ties a watched request to the chat that it goes on with, by the earlier replies in its history.

Clients change much of what they send back: the system message, the reasoning, white space, the ids and layout of tool
calls, and how many old turns they keep. So only an answer and the question before it are compared.
"""

import json
import uuid
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from draftscope.app.settings.messages import INSTRUCTING_ROLES, Message, ToolCall
from draftscope.app.settings.schema import Settings
from draftscope.app.templates.reasoning import THOUGHT
from draftscope.app.trace.events import Chat
from draftscope.app.trace.trace import Trace

_MOST_KEYS = 10_000
_DISTINCT_CHARACTERS = 60  # a shorter answer, such as a greeting, may be in any chat


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _call_text(call: ToolCall) -> str:
    with suppress(ValueError, RecursionError):
        return call.name + json.dumps(json.loads(call.arguments), sort_keys=True)
    return call.name + _squeezed(call.arguments)


def _answer_text(message: Message) -> str:
    if message.tool_calls:
        return "".join(map(_call_text, message.tool_calls))
    answer = THOUGHT.sub("", message.content).rpartition("</think>")[2]  # a template may have opened the thought
    return _squeezed(answer)


def _spoken(settings: Settings) -> list[Message]:
    return [message for message in settings.conversation.messages if message.role not in INSTRUCTING_ROLES]


def _questions(messages: Sequence[Message]) -> int:
    return sum(message.role == "user" for message in messages)


def _answer_keys(earlier: Sequence[Message], answer: Message) -> list[Hashable]:
    """What an answer is known by, the surest first. A client may add to a question only while it is the latest."""
    question = next((message.content for message in reversed(earlier) if message.role == "user"), "")
    text = _answer_text(answer)
    alone = [hash(text)] if len(text) >= _DISTINCT_CHARACTERS and not answer.tool_calls else []
    return [hash((_squeezed(question), text)), *alone]


def _request_key(messages: Sequence[Message]) -> Hashable:
    return hash(tuple((message.role, _squeezed(message.content)) for message in messages)), "request"


@dataclass
class _Known:
    chat: Chat
    label: str
    went_on: bool = False


class ChatTurns:
    def __init__(self) -> None:
        self._known: dict[Hashable, _Known] = {}

    def chat_of(self, settings: Settings, label: str) -> Chat | None:
        """A request's chat. As in the window, a turn is a user's message with all the tool calls that follow it."""
        if settings.raw:
            return None
        messages = _spoken(settings)
        answers = [place for place, message in enumerate(messages) if message.role == "assistant"]
        for place in reversed(answers):
            if known := self._find(_answer_keys(messages[:place], messages[place])):
                known.went_on = True
                return Chat(known.chat.id, known.chat.turn + _questions(messages[place:]))
        # The client may hold only a part of a reply that it stopped, or its user may have edited one.
        if answers and (first := self._last_turn(messages[: answers[0]], label)):
            first.went_on = True
            return Chat(first.chat.id, _questions(messages))
        if regenerated := self._last_turn(messages, label):
            return regenerated.chat
        return Chat(uuid.uuid4().hex[:12], _questions(messages))

    def remember(self, trace: Trace) -> None:
        header = trace.header
        if header.chat is None or trace.end is None:
            return
        messages = _spoken(header.settings)
        known = _Known(header.chat, header.label)
        answer = trace.end.reply or Message("assistant", trace.text)
        for key in (*_answer_keys(messages, answer), _request_key(messages)):
            self._known.pop(key, None)
            self._known[key] = known
        while len(self._known) > _MOST_KEYS:
            del self._known[next(iter(self._known))]

    def _find(self, keys: Sequence[Hashable]) -> _Known | None:
        return next((self._known[key] for key in keys if key in self._known), None)

    def _last_turn(self, messages: Sequence[Message], label: str) -> _Known | None:
        """The same request under the same label, unless its chat has gone on."""
        known = self._known.get(_request_key(messages))
        return known if known and known.label == label and not known.went_on else None
