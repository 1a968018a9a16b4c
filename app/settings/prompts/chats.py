"""The one reader of messages, as the APIs of OpenAI, Anthropic, Ollama and Gemini and as ShareGPT have them."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, dropwhile
from typing import Any

from draftscope.app.settings.messages import Conversation, Message, Tool, ToolCall
from draftscope.app.settings.prompts.json_values import (
    Object,
    as_object,
    as_text,
    check_length,
    decoded,
    encoded,
    first_of,
)
from draftscope.app.settings.prompts.tools import tools_in

_ROLES = {
    "human": "user",
    "gpt": "assistant",
    "chatgpt": "assistant",
    "model": "assistant",
    "bot": "assistant",
    "function": "tool",
    "function_response": "tool",
    "observation": "tool",
    "tool_response": "tool",
}
_CALLING_ROLES = ("function_call", "tool_call")  # ShareGPT's, whose text is the call
_CALL_ITEMS = ("function_call", "custom_tool_call")  # of the Responses API, which have no role
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output")
_GEMINI_MEDIA = ("inlineData", "inline_data", "fileData", "file_data")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SYSTEM_FIELDS = ("system", "system_prompt", "instructions", "systeminstruction", "system_instruction")


def lowered(record: Object) -> Object:
    """The fields that aren't null, with their names in lower case."""
    return {name.strip().lower(): value for name, value in record.items() if value is not None}


def is_message(value: Any) -> bool:
    fields = lowered(as_object(value))
    return "role" in fields or "from" in fields or fields.keys() == {"parts"}


def _parts(content: Any) -> list[Any]:
    parts = content if isinstance(content, list) else [] if content is None else [content]
    check_length(len(parts), "parts")
    return parts


def _part_text(part: Any, holder: str) -> str:
    text = first_of(part, "text", "content", "refusal") if isinstance(part, dict) else part
    if isinstance(text, dict):  # OpenAI's threads
        text = text.get("value")
    if isinstance(text, str):
        return text
    fields = as_object(part)
    kind = as_text(fields.get("type")) or next((name for name in _GEMINI_MEDIA if fields.get(name)), "")
    if kind.endswith("text"):
        raise ValueError(f"{holder} has a text part with no `text`")
    if kind:
        raise ValueError(f"{holder} has a part of type {kind[:40]!r}, and only text can be used")
    raise ValueError(f"{holder} isn't text")


def _joined(texts: Iterable[str], separator: str) -> str:
    """As llama-server joins parts, with no separator before the first text."""
    return separator.join(dropwhile(lambda text: not text, texts))


def text_of(content: Any, holder: str) -> str:
    """A string, or a list of text parts. `holder` names it in an error."""
    return _joined((_part_text(part, holder) for part in _parts(content)), "\n")


@dataclass
class _Turn:
    """A message that later items may still add to."""

    role: str
    name: str = ""
    tool_call_id: str = ""
    separator: str = "\n"
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    problem: str = ""  # why a part of it was left out

    def add_texts(self, content: Any, to: list[str], holder: str = "a message") -> None:
        for part in _parts(content):
            try:
                to.append(_part_text(part, holder))
            except ValueError as error:
                self.problem = self.problem or str(error)

    @property
    def is_empty(self) -> bool:
        return not (any(self.texts) or any(self.thoughts) or self.calls or self.problem)

    @property
    def has_plain_labels(self) -> bool:
        """JSON can hold half a surrogate pair. `check_prompt` looks for one in the texts."""
        labels = (self.role, self.name, self.tool_call_id, *(call.id for call in self.calls))
        return not _SURROGATE.search("".join(labels))

    @property
    def message(self) -> Message:
        content = _joined(self.texts, self.separator)
        return Message(self.role, content, "".join(self.thoughts), tuple(self.calls), self.tool_call_id, self.name)


def _is_data(content: Any) -> bool:
    """Whether a tool's result is a JSON value, and not a list of parts."""
    if isinstance(content, list):
        return not all("type" in as_object(part) for part in content)
    return content is not None and as_object(content).keys() != {"type", "text"}


class _Reader:
    def __init__(self) -> None:
        self.turns = list[_Turn]()
        self._call_numbers = count(1)
        self._unanswered = deque[str]()  # the ids that were made up here

    def _begin(self, role: str, name: str = "") -> _Turn:
        if role == "assistant":
            self._unanswered.clear()
        self.turns.append(_Turn(role, name))
        return self.turns[-1]

    def _continued(self, role: str) -> _Turn:
        return self.turns[-1] if self.turns and self.turns[-1].role == role else self._begin(role)

    def _new_id(self) -> str:
        """For formats without ids, which servers and some templates need. Mistral's want nine letters and digits."""
        self._unanswered.append(f"call{next(self._call_numbers):05}")
        return self._unanswered[-1]

    def _add_call(self, function: Object, call_id: Any, needs_id: bool = True) -> None:
        turn = self._continued("assistant")
        if not (name := as_text(function.get("name"))):
            turn.problem = "a tool call has no `name`"
            return
        arguments = first_of(function, "arguments", "args", "input", "parameters")
        if isinstance(function.get("input"), str):  # a custom tool takes any text
            arguments = {"input": function["input"]}
        call_id = as_text(call_id) or (self._new_id() if needs_id else "")
        turn.calls.append(ToolCall(name, encoded(arguments or {}), call_id))

    def _add_result(self, content: Any, call_id: Any, name: Any = "", separator: str = "\n") -> None:
        turn = self._begin("tool", as_text(name))
        turn.separator = separator
        turn.tool_call_id = as_text(call_id) or (self._unanswered.popleft() if self._unanswered else "")
        turn.add_texts(encoded(content) if _is_data(content) else content, turn.texts, "a tool's result")

    def _add_part(self, part: Any, role: str) -> None:
        fields = as_object(part)
        kind = fields.get("type")
        if kind == "tool_result":
            self._add_result(fields.get("content"), fields.get("tool_use_id"), separator="")
        elif result := as_object(first_of(fields, "functionResponse", "function_response")):
            self._add_result(encoded(result.get("response", "")), result.get("id"), result.get("name"))
        elif kind == "tool_use":
            self._add_call(fields, fields.get("id"))
        elif call := as_object(first_of(fields, "functionCall", "function_call")):
            self._add_call(call, call.get("id"))
        elif kind in ("thinking", "reasoning") or fields.get("thought") is True:
            turn = self._continued(role)
            turn.add_texts(first_of(fields, "thinking", "text"), turn.thoughts)
        elif kind != "redacted_thinking":
            turn = self._continued(role)
            turn.add_texts([part], turn.texts)

    def _add_item(self, kind: str, item: Object) -> None:
        if kind in _RESULT_ITEMS:
            self._add_result(item.get("output"), item.get("call_id"))
        elif kind in _CALL_ITEMS:
            self._add_call(item, item.get("call_id"))
        elif kind == "reasoning":
            turn = self._continued("assistant")
            turn.add_texts(item.get("content") or item.get("summary"), turn.thoughts)
        else:
            self._continued("assistant").problem = f"it has an item of type {kind[:40]!r}, which can't be used"

    def _add_written_calls(self, content: Any) -> None:
        calls = decoded(content)
        if isinstance(calls, str):
            self._continued("assistant").problem = "a tool call isn't valid JSON"
            return
        for call in map(as_object, _parts(calls)):
            self._add_call(as_object(call.get("function")) or call, call.get("id"))

    def _answer_goes_on(self, fields: Object) -> bool:
        """The Responses API gives one answer as several items, of which the first may be its reasoning."""
        if not self.turns or (last := self.turns[-1]).role != "assistant":
            return False
        return fields.get("type") == "message" or not (last.texts or last.calls)

    def _add_spoken(self, role: str, content: Any, fields: Object) -> None:
        """A message of the system, the user or the assistant, whose parts may hold calls and results."""
        goes_on = role == "assistant" and self._answer_goes_on(fields)
        turn = self._continued(role) if goes_on else self._begin(role, as_text(fields.get("name")))
        start = len(self.turns) - 1
        turn.thoughts.append(as_text(first_of(fields, "reasoning_content", "reasoning", "thinking")))
        for part in _parts(content):
            self._add_part(part, role)
        for call in map(as_object, _parts(decoded(fields.get("tool_calls") or None))):
            function = as_object(first_of(call, "function", "custom")) or call
            self._add_call(function, call.get("id"), needs_id=False)  # they run as they were sent
        if call := as_object(decoded(fields.get("function_call"))):
            self._add_call(call, "")
        if fields.get("images"):
            turn.problem = "a message has `images`, and only text can be used"
        if turn.is_empty and len(self.turns) > start + 1:  # it only carried the results
            del self.turns[start]
        elif turn.is_empty and content is None:
            turn.problem = "a message has no `content`"

    def _add(self, item: Any) -> None:
        fields = lowered(as_object(item))
        role = as_text(first_of(fields, "role", "from") or ("user" if "parts" in fields else "")).strip().lower()
        role = _ROLES.get(role, role)
        content = first_of(fields, "content", "value", "text", "parts", "refusal")
        if not role and (kind := as_text(fields.get("type"))) and kind != "message":
            self._add_item(kind, fields)
        elif not role:
            turn = self._begin("user")
            turn.problem = "a message has no `role`"
            turn.add_texts(item, turn.texts)
        elif role in _CALLING_ROLES:
            self._add_written_calls(content)
        elif role == "tool" and "parts" not in fields:
            self._add_result(content, fields.get("tool_call_id"), first_of(fields, "name", "tool_name"))
        else:
            self._add_spoken(role, content, fields)

    def _add_system(self, request: Object) -> None:
        system = next(filter(None, (request.get(name) for name in _SYSTEM_FIELDS)), None)
        if isinstance(system, dict):  # Gemini
            system = first_of(system, "parts", "text")
        if system and isinstance(system, str | list):
            turn = self._begin("system")
            if isinstance(system, list) and "type" in as_object(system[0]):
                turn.separator = ""  # as llama-server joins Anthropic's blocks
            turn.add_texts(system, turn.texts, "`system`")

    def _attempt(self, add: Callable[[Any], None], value: Any) -> None:
        try:
            add(value)
        except ValueError as error:
            (self.turns[-1] if self.turns else self._begin("user")).problem = str(error)

    def read(self, items: list[Any], request: Object) -> list[_Turn]:
        self._attempt(self._add_system, request)
        for item in items:
            self._attempt(self._add, item)
        return self.turns


def _tools(request: Object) -> tuple[Tool, ...]:
    return tools_in(request.get("tools") or request.get("functions"))


def chat_as_sent(items: list[Any], request: Object) -> Conversation:
    """All that can be read of the messages, with the request's system message and tools. It never fails."""
    tools: tuple[Tool, ...] = ()
    with suppress(ValueError):
        tools = _tools(request)
    return Conversation(tuple(turn.message for turn in _Reader().read(items, request)), tools)


def length_before_answer(roles: list[str]) -> int:
    """A model answers the user or a tool. Data sets and exports often include that answer."""
    return max((number for number, role in enumerate(roles, 1) if role in ("user", "tool")), default=0)


def chat_to_answer(items: list[Any], request: Object) -> Conversation:
    """The chat without its last answer. Raises ValueError if any of that can't be used."""
    check_length(len(items))
    check_length(sum(len(_parts(first_of(as_object(item), "content", "parts"))) for item in items), "parts")
    turns = _Reader().read(items, request)
    turns = turns[: length_before_answer([turn.role for turn in turns])]
    if problem := next((turn.problem for turn in turns if turn.problem), ""):
        raise ValueError(problem)
    if not all(turn.has_plain_labels for turn in turns):
        raise ValueError("a message's role, name or id isn't valid text")
    return Conversation(tuple(turn.message for turn in turns), _tools(request))
