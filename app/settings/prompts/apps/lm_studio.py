"""LM Studio's *.conversation.json, in which each turn is a list of its versions."""

from itertools import groupby
from typing import Any

from draftscope.app.settings.prompts.apps.app import App, call, result, system_message, thought, unusable
from draftscope.app.settings.prompts.json_values import Object, as_object, as_objects, as_text, first_of

_SYSTEM_KEY = "llm.prediction.systemPrompt"


def _recognizes(chat: Object) -> bool:
    turns = chat.get("messages")
    if not isinstance(turns, list):
        return False
    return "versions" in as_object(turns[0]) if turns else "perChatPredictionConfig" in chat


def _selected(turn: Object) -> Object:
    versions = as_objects(turn.get("versions"))
    index = turn.get("currentlySelected", len(versions) - 1)
    if not (isinstance(index, int) and 0 <= index < len(versions)):
        raise ValueError("the selected version of a message is missing")
    return versions[index]


def _part(part: Object) -> Object:
    if part.get("type") == "toolCallRequest":
        return call(part.get("name"), first_of(part, "parameters", "arguments"), part.get("toolCallRequestId"))
    if part.get("type") == "toolCallResult":
        return result(part.get("content"), part.get("toolCallRequestId"))
    return unusable(part.get("fileType") or part.get("type"))


def _parts(block: Object) -> list[Any]:
    parts = list[Any]()
    for is_text, run in groupby(as_objects(block.get("content")), lambda part: part.get("type") == "text"):
        if is_text:
            parts.append("".join(as_text(part.get("text")) for part in run))
        else:
            parts += map(_part, run)
    if as_object(block.get("style")).get("type") == "thinking":
        return [thought(part) for part in parts]
    return [] if block.get("shouldIncludeInContext") is False else parts


def _message(version: Object) -> Object:
    blocks = [step for step in as_objects(version.get("steps")) if step.get("type") == "contentBlock"] or [version]
    return {"role": version.get("role"), "content": [part for block in blocks for part in _parts(block)]}


def _messages(chat: Object) -> list[Object]:
    settings = as_objects(as_object(chat.get("perChatPredictionConfig")).get("fields"))
    system = next((each.get("value") for each in settings if each.get("key") == _SYSTEM_KEY), None)
    turns = (_message(_selected(turn)) for turn in as_objects(chat["messages"]))
    return [*system_message(system or chat.get("systemPrompt")), *turns]


LM_STUDIO = App(_recognizes, _messages)
