"""The fields in which published data sets keep a prompt. A record that can't be used raises ValueError."""

from typing import Any

from draftscope.app.settings.messages import Message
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

_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "model": "assistant", "bot": "assistant"}


def fields_of(record: dict[str, Any]) -> dict[str, Any]:
    """A record's fields, with their names in lower case. A line of an OpenAI batch file has them in its `body`."""
    fields = {name.strip().lower(): value for name, value in record.items() if value is not None}
    body = fields.get("body")
    return body | fields if isinstance(body, dict) else fields


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and bool({"role", "from"} & fields_of(value).keys())


def _text(content: Any, name: str) -> str:
    """A string, or a list of text parts, which are joined by newlines."""
    texts = []
    for part in content if isinstance(content, list) else [content]:
        text = part.get("text", part.get("content")) if isinstance(part, dict) else part
        if isinstance(text, str):
            texts.append(text)
        elif isinstance(part, dict) and "type" in part:
            raise ValueError(f"{name} has a part of type {str(part['type'])[:40]!r}, and only text can be used")
        else:
            raise ValueError(f"{name} isn't text")
    return "\n".join(texts)


def _message(turn: Any) -> Message:
    fields = fields_of(turn) if isinstance(turn, dict) else {}
    role = fields.get("role", fields.get("from"))
    if not isinstance(role, str):
        raise ValueError("a message has no `role`")
    role = role.strip().lower()
    content = next((fields[name] for name in ("content", "value", "text", "parts") if name in fields), None)
    if content is None and not {"tool_calls", "function_call"} & fields.keys():
        raise ValueError("a message has no `content`")
    return Message(_ROLES.get(role, role), _text(content or "", "a message"))


def _messages(fields: dict[str, Any], name: str) -> list[Message]:
    value = fields[name]
    if name in CHAT_FIELDS or (isinstance(value, list) and value and is_message(value[0])):
        if not isinstance(value, list):
            raise ValueError(f"`{name}` isn't a list of messages")
        return [_message(turn) for turn in value]
    if isinstance(value, list) and value and (name == "turns" or len(value) == 1):
        value = value[:1]  # a later turn follows the model's own answer, which the file can't hold
    elif isinstance(value, list) and not all(isinstance(part, dict) for part in value):
        raise ValueError(f"`{name}` is a list of {len(value)} items, not one prompt")
    text = _text(value, f"`{name}`")
    if name != "instruction":
        return [Message("user", text)]
    material = _text(fields.get("input") or fields.get("context") or "", "`input`")
    return [*_history(fields), Message("user", f"{text}\n\n{material}" if material.strip() else text)]


def _history(fields: dict[str, Any]) -> list[Message]:
    """The earlier turns, from Alpaca's extension: pairs of an instruction and its answer."""
    pairs = fields.get("history") or []
    if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise ValueError("`history` isn't a list of pairs")
    roles = ("user", "assistant")
    return [Message(role, _text(text, "`history`")) for pair in pairs for role, text in zip(roles, pair, strict=True)]


def prompt_of(record: Any, kind: str = OWN_KIND) -> Prompt:
    if isinstance(record, str):
        return Prompt(record, kind)
    if isinstance(record, list):
        record = {"messages": record}
    if not isinstance(record, dict):
        raise ValueError("it is neither text nor an object")
    fields = fields_of(record)
    name = next((name for name in PROMPT_FIELDS if name in fields), None)
    if name is None:
        found = ", ".join(f"`{name[:40]}`" for name in list(fields)[:8]) or "none"
        raise ValueError(f"it has no prompt in a field such as `prompt`, `messages` or `turns`; its fields are {found}")
    turns = _messages(fields, name)
    while turns and turns[-1].role != "user":  # data sets often include the answer
        turns.pop()
    if not turns:
        raise ValueError("it has no user message")
    system = fields.get("system") or fields.get("system_prompt")
    if system and isinstance(system, str | list) and turns[0].role != "system":
        turns.insert(0, Message("system", _text(system, "`system`")))
    return Prompt(
        turns[-1].content, str(fields.get("kind") or fields.get("category") or kind).strip(), tuple(turns[:-1])
    )
