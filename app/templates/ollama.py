"""Ollama's chat templates, which are Go templates."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from draftscope.app.errors import BadInputError
from draftscope.app.settings.messages import INSTRUCTING_ROLES, Conversation, Message
from draftscope.app.templates.go.errors import GoTemplateError
from draftscope.app.templates.go.interpreter import Interpreter
from draftscope.app.templates.go.parser import Block, Node, Pipeline, Selector, Tree, parse
from draftscope.app.templates.inspection import inspected
from draftscope.app.templates.ollama_values import FUNCTIONS, messages_value, tools_value
from draftscope.app.templates.template import ChatTemplate, Rendered

_RESPONSE = Pipeline(((Selector(".", ("Response",)),),))


def _merged(messages: Sequence[Message]) -> list[Message]:
    """Joins neighbours of one role, except the results of tools."""
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1].role == message.role != "tool":
            last = merged.pop()
            calls = last.tool_calls + message.tool_calls
            merged.append(replace(last, content=f"{last.content}\n\n{message.content}", tool_calls=calls))
        else:
            merged.append(message)
    return merged


def _turns(messages: Sequence[Message]) -> Iterator[dict[str, str]]:
    """The chat for a template that knows only one exchange, and is run for each."""
    empty = {"System": "", "Prompt": "", "Response": ""}
    turn = dict(empty)
    for message in messages:
        field = {"system": "System", "user": "Prompt", "assistant": "Response"}.get(message.role)
        if (field == "System" and turn["Prompt"]) or (field in ("System", "Prompt") and turn["Response"]):
            yield turn
            turn = dict(empty)
        if field:
            turn[field] = message.content
    yield turn


def _writes_response(pipeline: Pipeline) -> bool:
    selectors = (operand for command in pipeline.commands for operand in command if isinstance(operand, Selector))
    return any(
        _writes_response(each.origin)
        if isinstance(each.origin, Pipeline)
        else each.origin == "." and "Response" in each.fields
        for each in selectors
    )


def _through_response(nodes: Sequence[Node]) -> tuple[Node, ...] | None:
    """The nodes up to where the response is written, or None if it isn't."""
    for place, node in enumerate(nodes):
        if isinstance(node, Pipeline) and _writes_response(node):
            return (*nodes[:place], node)
        if isinstance(node, Block):
            if body := _through_response(node.body):
                return (*nodes[:place], dataclasses.replace(node, body=body, otherwise=()))
            if otherwise := _through_response(node.otherwise):
                return (*nodes[:place], dataclasses.replace(node, otherwise=otherwise))
    return None


def _prompt(tree: Tree, conversation: Conversation, thinking: bool | None) -> str:
    if thinking is None and "Thinking" in tree.fields:  # by this Ollama knows a model that thinks
        thinking = True
    interpreter = Interpreter(FUNCTIONS)
    messages = _merged(conversation.without_developer().messages)
    data: dict[str, Any] = {
        "Think": bool(thinking),
        "ThinkLevel": "medium" if thinking else "",
        "IsThinkSet": thinking is not None,
    }
    if "Messages" in tree.fields:
        data |= {
            "System": "\n\n".join(message.content for message in messages if message.role == "system"),
            "Messages": messages_value(messages),
            "Tools": tools_value(conversation.tools),
            "Response": "",
        }
        interpreter.run(tree.nodes, data)
        return interpreter.text
    nodes = tree.nodes if "Response" in tree.fields else (*tree.nodes, _RESPONSE)
    *earlier, last = _turns(messages)
    for turn in earlier:
        interpreter.run(nodes, data | turn)
    interpreter.run(_through_response(nodes) or nodes, data | last)
    return interpreter.text


class OllamaTemplate(ChatTemplate):
    """A Modelfile's TEMPLATE. Only a prompt parses it, so a raw run or a draft model doesn't depend on it."""

    def __init__(self, name: str, source: str) -> None:
        self._name = name
        self._source = source

    @cached_property
    def _tree(self) -> Tree:
        return parse(self._source)

    def _text(self, conversation: Conversation, thinking: bool | None) -> str:
        try:
            return _prompt(self._tree, conversation, thinking)
        except (GoTemplateError, RecursionError) as error:
            cause = "the chat's JSON is nested too deeply" if isinstance(error, RecursionError) else error
            raise BadInputError(
                f"Ollama's template for {self._name} can't be applied: {cause}. Run the model in Ollama, with --server."
            ) from error

    def render(self, conversation: Conversation, thinking: bool | None) -> Rendered:
        return inspected(self._text, conversation, thinking)


class MissingRenderer(ChatTemplate):
    """Code that is built into Ollama, for a model that has no template to stand in for it."""

    def __init__(self, name: str, renderer: str) -> None:
        self._name = name
        self._renderer = renderer

    def render(self, conversation: Conversation, thinking: bool | None) -> Rendered:
        raise BadInputError(
            f"Only Ollama's built-in renderer `{self._renderer[:60]}` can write the prompts of {self._name}, whose "
            "file has no chat template. Run the model in Ollama, with --server, or write the prompt out and run it raw."
        )


class WithOpening(ChatTemplate):
    """A template, and the SYSTEM and MESSAGEs of a Modelfile, with which every chat opens."""

    def __init__(self, template: ChatTemplate, system: str, messages: Sequence[Message]) -> None:
        self._template = template
        self._system = system
        self._messages = messages

    def render(self, conversation: Conversation, thinking: bool | None) -> Rendered:
        return self._template.render(with_opening(conversation, self._system, self._messages), thinking)


def with_opening(conversation: Conversation, system: str, messages: Sequence[Message]) -> Conversation:
    """As in Ollama, a chat that starts with a system message of its own goes without the model's."""
    has_own = any(message.role in INSTRUCTING_ROLES for message in conversation.messages[:1])
    first = [Message("system", system)] if system and not has_own else []
    return replace(conversation, messages=(*first, *messages, *conversation.messages))
