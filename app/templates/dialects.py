"""What families of models need beyond OpenAI's form of a message, as llama-server gives it to them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from draftscope.app.settings.messages import Message
from draftscope.app.templates.reasoning import split_reply

Turn = dict[str, Any]  # a message as a template gets it


@dataclass(frozen=True)
class Dialect:
    signs: tuple[str, ...]  # all of them are in its templates' source
    has_developer_role: bool = False
    message: Callable[[Message], Message] = lambda message: message
    turns: Callable[[list[Turn]], list[Turn]] = lambda turns: turns
    prompt: Callable[[str], str] = lambda text: text
    notes: tuple[str, ...] = ()


def _without_channels(message: Message) -> Message:
    """An app that doesn't know the channels keeps them in the answer, which the template refuses."""
    has_channels = message.role == "assistant" and "<|channel|>" in message.content and not message.tool_calls
    return (split_reply(message.content) if has_channels else None) or message


def _with_thinking(turns: list[Turn]) -> list[Turn]:
    return [turn | {"thinking": turn["reasoning_content"]} if "reasoning_content" in turn else turn for turn in turns]


def _harmony(turns: list[Turn]) -> list[Turn]:
    """A call comes after reasoning or after content, and the template refuses both at once."""
    turns = _with_thinking(turns)
    for turn in turns:
        if "thinking" in turn and "tool_calls" in turn:
            del turn["content"]
    return turns


def _parts(content: str | list[Turn]) -> list[Turn]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _thinking_as_part(turns: list[Turn]) -> list[Turn]:
    for turn in turns:
        if turn["role"] in ("system", "assistant"):
            reasoning = turn.pop("reasoning_content", "")
            thought = [{"type": "thinking", "thinking": reasoning}] if reasoning else []
            turn["content"] = [*thought, *_parts(turn["content"])]
    return turns


def _always_reasoning(turns: list[Turn]) -> list[Turn]:
    return [{"reasoning_content": ""} | turn if turn["role"] == "assistant" else turn for turn in turns]


def _in_call_order(results: list[Turn], calls: list[Turn]) -> list[Turn]:
    places = {call.get("id", ""): place for place, call in enumerate(calls)}
    return sorted(results, key=lambda result: places.get(result.get("tool_call_id"), 0))


def _results_in_call_order(turns: list[Turn]) -> list[Turn]:
    """The template writes no ids, so only its place ties a result to its call."""
    ordered: list[Turn] = []
    for are_results, group in groupby(turns, lambda turn: turn["role"] == "tool"):
        calls = ordered[-1].get("tool_calls", []) if are_results and ordered else []
        ordered += _in_call_order(list(group), calls)
    return ordered


def _trimmed(message: Message) -> Message:
    return replace(message, content=message.content.strip(), reasoning=message.reasoning.strip())


def _with_languages(turns: list[Turn]) -> list[Turn]:
    for turn in turns:
        if turn["role"] == "user":
            languages = {"source_lang_code": "en-GB", "target_lang_code": "en-GB"}
            turn["content"] = [part | languages for part in _parts(turn["content"])]
    return turns


def _reopened(text: str) -> str:
    """After text and a call in one turn, Gemma 4's template ends the turn and opens no other."""
    return text + "<|turn>model\n" if text.endswith("<turn|>\n") else text


_DIALECTS = (
    Dialect(("<|channel|>",), has_developer_role=True, message=_without_channels, turns=_harmony),  # gpt-oss
    Dialect(("[SYSTEM_PROMPT]", "[TOOL_CALLS]", "[ARGS]", "[THINK]"), turns=_thinking_as_part),  # Ministral 3
    Dialect(("<|ifm|im_start|>",), turns=_always_reasoning),  # K2 Horizon
    Dialect(("List of tools: ",), turns=_with_thinking),  # LFM2
    Dialect(("dsml_token", "tool_result"), turns=_results_in_call_order),  # DeepSeek V4
    Dialect(("You have access to the following functions in JSONSchema format",), message=_trimmed),  # Step 3.5
    Dialect(("<|tool_call>call:",), prompt=_reopened),  # Gemma 4
    Dialect(
        ("[source_lang_code]", "[target_lang_code]"),  # TranslateGemma
        turns=_with_languages,
        notes=("The chat template wants two languages, and got English for both. For others, write a raw prompt.",),
    ),
)


def dialect_of(source: str) -> Dialect:
    return next((each for each in _DIALECTS if all(sign in source for sign in each.signs)), Dialect(()))
