"""A model's own chat template. What form of message it takes is learned by trying it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from functools import cached_property
from typing import Any

from draftscope.app.errors import BadInputError, first_line
from draftscope.app.settings.messages import Conversation, Message, Tool, ToolCall
from draftscope.app.templates.dialects import Turn, dialect_of
from draftscope.app.templates.inspection import inspected
from draftscope.app.templates.sandbox import compiled
from draftscope.app.templates.template import ChatTemplate, Rendered

_MARK = "Zq7mark"
_QUESTION = Message("user", "Why?")
_CALLING = Conversation(
    (
        _QUESTION,
        Message("assistant", "", tool_calls=(ToolCall("look_up", json.dumps({"word": _MARK}), "call00001"),)),
        Message("tool", "Found.", tool_call_id="call00001"),
        Message("assistant", "Because."),
        _QUESTION,
    ),
    (
        Tool(
            "look_up",
            "Looks a word up.",
            '{"type": "object", "properties": {"word": {"type": "string", "description": "A word."}}, '
            '"required": ["word"]}',
        ),
    ),
)
# Earlier reasoning stays wherever a template can keep it, as in llama-server. Each family has its own name for that.
_KEEP_REASONING = {
    "preserve_reasoning": True,
    "preserve_thinking": True,
    "clear_thinking": False,
    "truncate_history_thinking": False,
    "drop_thinking": False,
}


def _with_parts(turns: list[Turn]) -> list[Turn]:
    return [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in turns]


def _with_parsed_arguments(turns: list[Turn]) -> list[Turn]:
    for call in (call["function"] for turn in turns for call in turn.get("tool_calls", ())):
        try:
            call["arguments"] = json.loads(call["arguments"].strip() or "{}")
        except ValueError as error:
            raise ValueError(f"the arguments of a call of {call['name'][:40]!r} aren't valid JSON") from error
    return turns


def _without_system(turns: list[Turn]) -> list[Turn]:
    if len(turns) < 2 or turns[0]["role"] != "system":
        return turns
    system, first, *rest = turns
    return [first | {"content": f"{system['content']}\n{first['content']}"}, *rest]


def is_jinja(source: str) -> bool:
    return "{{" in source or "{%" in source


class _Program:
    """One template's source, and the form of message that it takes."""

    def __init__(self, name: str, source: str, tokens: Mapping[str, Any]) -> None:
        self._name = name
        self._source = source
        self._tokens = tokens
        self.dialect = dialect_of(source)

    def _run(self, turns: list[Turn], tools: tuple[Tool, ...], thinking: bool | None = None) -> str:
        variables = {**self._tokens, **_KEEP_REASONING, "datetime": date.today().strftime("%b %d %Y")}
        if tools:
            variables["tools"] = [tool.as_openai() for tool in tools]
        if thinking is not None:
            variables["enable_thinking"] = thinking
        return compiled(self._source).render(variables, messages=self.dialect.turns(turns), add_generation_prompt=True)

    def _tried(self, turns: list[Turn], tools: tuple[Tool, ...] = ()) -> str:
        with suppress(Exception):
            return self._run(turns, tools)
        return ""

    @cached_property
    def _needs_parts(self) -> bool:
        turns = [Message("user", _MARK).as_openai()]
        return _MARK not in self._tried(list(map(dict, turns))) and _MARK in self._tried(_with_parts(turns))

    def _shaped(self, turns: list[Turn]) -> list[Turn]:
        return _with_parts(turns) if self._needs_parts else turns

    @cached_property
    def _takes_system(self) -> bool:
        return _MARK in self._tried(self._shaped([Message("system", _MARK).as_openai(), _QUESTION.as_openai()]))

    @cached_property
    def _takes_parsed_arguments(self) -> bool:
        turns = _with_parsed_arguments(_CALLING.as_openai()["messages"])
        text = self._tried(self._shaped(turns), _CALLING.tools)
        return _MARK in text and repr({"word": _MARK}) not in text

    def _turns(self, conversation: Conversation) -> list[Turn]:
        if not self.dialect.has_developer_role:
            conversation = conversation.without_developer()
        turns = [self.dialect.message(message).as_openai() for message in conversation.messages]
        if any(turn["role"] == "system" for turn in turns) and not self._takes_system:
            turns = _without_system(turns)
        if any("tool_calls" in turn for turn in turns) and self._takes_parsed_arguments:
            turns = _with_parsed_arguments(turns)
        return self._shaped(turns)

    def text(self, conversation: Conversation, thinking: bool | None) -> str:
        if not is_jinja(self._source):
            raise BadInputError(f"The chat template of {self._name} is only the text {self._source[:40]!r}.")
        try:
            return self.dialect.prompt(self._run(self._turns(conversation), conversation.tools, thinking))
        except Exception as error:  # a template is a program, and can fail as any does
            raise BadInputError(
                f"The chat template of {self._name} refuses this prompt: {first_line(error)}"
            ) from error


class JinjaTemplate(ChatTemplate):
    """Renders as llama-server does. `tokens` has the special tokens by their variables' names, such as `bos_token`."""

    def __init__(
        self, name: str, source: str, tokens: Mapping[str, Any], tool_source: str = "", thinks_by_default: bool = False
    ) -> None:
        self._program = _Program(name, source, tokens)
        self._tool_program = _Program(name, tool_source, tokens) if tool_source else self._program
        self._default = thinks_by_default or None  # otherwise the template decides

    def render(self, conversation: Conversation, thinking: bool | None) -> Rendered:
        program = self._tool_program if conversation.tools else self._program
        rendered = inspected(program.text, conversation, self._default if thinking is None else thinking)
        return rendered._replace(notes=(*rendered.notes, *program.dialect.notes))
