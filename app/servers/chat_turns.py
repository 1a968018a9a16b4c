"""Ties a watched request to the chat that it goes on with, by the earlier replies in its history.

Clients change much of what they send back: the system message, the reasoning, white space, the ids and layout of tool
calls, and how many old turns they keep. So only an answer and the question before it are compared.
"""

import json
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from draftscope.app.settings.messages import INSTRUCTING_ROLES, Message, ToolCall
from draftscope.app.settings.schema import Settings
from draftscope.app.templates.reasoning import THOUGHT
from draftscope.app.trace.events import Chat
from draftscope.app.trace.trace import Trace

_MOST_KEYS = 10_000
_DISTINCT_CHARACTERS = 60  # a shorter answer, such as a greeting, may be in any chat
_LATEST_ANSWERS = 20  # that are looked for, in a history of any length

Key = TypeVar("Key")
Value = TypeVar("Value")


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


def _answer_keys(earlier: Sequence[Message], answer: Message) -> list[int]:
    """What an answer is known by, the surest first. A client may add to a question only while it is the latest."""
    question = next((message.content for message in reversed(earlier) if message.role == "user"), "")
    text = _answer_text(answer)
    alone = [hash(text)] if len(text) >= _DISTINCT_CHARACTERS and not answer.tool_calls else []
    return [hash((_squeezed(question), text)), *alone]


def _request_key(messages: Sequence[Message], label: str) -> int:
    return hash((label, *((message.role, _squeezed(message.content)) for message in messages)))


def _store(latest: dict[Key, Value], key: Key, value: Value) -> None:
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > _MOST_KEYS:
        del latest[next(iter(latest))]


class ChatTurns:
    def __init__(self) -> None:
        self._by_answer: dict[int, Chat] = {}
        self._by_request: dict[int, Chat] = {}
        self._last_request: dict[str, int] = {}  # of each chat

    def chat_of(self, settings: Settings, label: str) -> Chat | None:
        """A request's chat. As in the window, a turn is a user's message with all the tool calls that follow it."""
        if settings.raw:
            return None
        messages = _spoken(settings)
        answers = [place for place, message in enumerate(messages) if message.role == "assistant"]
        for place in reversed(answers[-_LATEST_ANSWERS:]):
            earlier = messages[:place]
            # The client may hold only a part of an answer that it stopped, or its user may have edited it.
            if chat := self._with_answer(earlier, messages[place]) or self._ending_with(earlier, label):
                return Chat(chat.id, chat.turn + _questions(messages[place:]))
        regenerated = self._ending_with(messages, label)
        return regenerated or Chat(uuid.uuid4().hex[:12], _questions(messages))

    def remember(self, trace: Trace) -> None:
        header = trace.header
        if header.chat is None or trace.end is None:
            return
        messages = _spoken(header.settings)
        for key in _answer_keys(messages, trace.end.reply or Message("assistant", trace.text)):
            _store(self._by_answer, key, header.chat)
        request = _request_key(messages, header.label)
        _store(self._by_request, request, header.chat)
        _store(self._last_request, header.chat.id, request)

    def _with_answer(self, earlier: Sequence[Message], answer: Message) -> Chat | None:
        return next(filter(None, map(self._by_answer.get, _answer_keys(earlier, answer))), None)

    def _ending_with(self, messages: Sequence[Message], label: str) -> Chat | None:
        """The chat whose latest request this was."""
        request = _request_key(messages, label)
        chat = self._by_request.get(request)
        return chat if chat and self._last_request.get(chat.id) == request else None
