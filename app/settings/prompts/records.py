"""The fields in which published data sets keep a prompt. A record that can't be used raises ValueError."""

from typing import Any

from draftscope.app.settings.prompts.apps import app_of
from draftscope.app.settings.prompts.chats import chat_to_answer, is_message, lowered, text_of
from draftscope.app.settings.prompts.json_values import Object, as_object, as_text, decoded, first_of
from draftscope.app.settings.prompts.prompt import OWN_KIND, Prompt

CHAT_FIELDS = ("messages", "conversations", "conversation")
# Where a record has several, the first counts.
PROMPT_FIELDS = (
    "messages",
    "prompt",
    "conversations",
    "conversation",
    "turns",
    "instruction",
    "question",
    "problem",
    "query",
    "input",
    "text",
)

_SYSTEM_FIELDS = ("system", "system_prompt")


def fields_of(record: Object) -> Object:
    """A record's fields, with their names in lower case. A line of a batch file has them in its request."""
    fields = lowered(record)
    request = as_object(first_of(fields, "params", "request"))  # Anthropic's and Gemini's
    body = request if request.keys() & {"messages", "contents"} else as_object(fields.get("body"))
    return lowered(body) | fields


def is_message_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and is_message(value[0])


def is_chat(record: Any) -> bool:
    if not isinstance(record, dict):
        return is_message_list(record)
    fields = fields_of(record)
    if app_of(record) or fields.keys() & CHAT_FIELDS:
        return True
    is_responses_request = "input" in fields and bool(fields.keys() & {"model", "instructions"})
    return is_responses_request or any(is_message_list(fields.get(name)) for name in (*PROMPT_FIELDS, "contents"))


def _history(fields: Object) -> list[Object]:
    """The earlier turns, from Alpaca's extension: pairs of an instruction and its answer."""
    pairs = fields.get("history") or []
    if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise ValueError("`history` isn't a list of pairs")
    turns = ((role, text) for pair in pairs for role, text in zip(("user", "assistant"), pair, strict=True))
    return [{"role": role, "content": text_of(text, "`history`")} for role, text in turns]


def _as_messages(fields: Object, name: str) -> list[Object]:
    value = fields[name]
    if isinstance(value, list) and value and (name == "turns" or len(value) == 1):
        value = value[:1]  # a later turn follows the model's own answer, which the file can't hold
    elif isinstance(value, list) and not all(isinstance(part, dict) for part in value):
        raise ValueError(f"`{name}` is a list of {len(value)} items, not one prompt")
    text = text_of(value, f"`{name}`")
    if name != "instruction":
        return [{"role": "user", "content": text}]
    material = text_of(fields.get("input") or fields.get("context") or "", "`input`")
    return [*_history(fields), {"role": "user", "content": f"{text}\n\n{material}" if material.strip() else text}]


def _prompt_field(fields: Object) -> str:
    if name := next((name for name in PROMPT_FIELDS if name in fields), None):
        return name
    if is_message_list(fields.get("contents")):  # Gemini's, but other data sets keep documents under that name
        return "contents"
    found = ", ".join(f"`{name[:40]}`" for name in list(fields)[:8]) or "none"
    raise ValueError(f"it has no prompt in a field such as `prompt`, `messages` or `turns`; its fields are {found}")


def _chat(fields: Object) -> tuple[list[Any], Object]:
    """The record's messages, and the fields that give their system message and tools."""
    name = _prompt_field(fields)
    if name not in CHAT_FIELDS and not is_message_list(fields[name]):
        request = fields if name == "input" and is_chat(fields) else {each: fields.get(each) for each in _SYSTEM_FIELDS}
        return _as_messages(fields, name), request
    messages = decoded(fields[name])
    if not isinstance(messages, list):
        raise ValueError(f"`{name}` isn't a list of messages")
    first = lowered(as_object(messages[0])) if messages else {}
    has_own_system = as_text(first_of(first, "role", "from")).strip().lower() == "system"
    ignored = (*(_SYSTEM_FIELDS if has_own_system else ()), *(() if name == "input" else ("instructions",)))
    return messages, {each: value for each, value in fields.items() if each not in ignored}


def prompt_of(record: Any, kind: str = OWN_KIND) -> Prompt:
    if isinstance(record, str):
        return Prompt(record, kind)
    if app := app_of(record):
        return Prompt.of(chat_to_answer(app.messages(record), {}), kind)
    if isinstance(record, list):
        record = {"messages": record}
    if not isinstance(record, dict):
        raise ValueError("it is neither text nor an object")
    fields = fields_of(record)
    return Prompt.of(chat_to_answer(*_chat(fields)), str(fields.get("kind") or fields.get("category") or kind).strip())
