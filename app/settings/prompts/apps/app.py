"""What the reader of an app's export declares, and the pieces from which it builds messages."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from draftscope.app.settings.prompts.json_values import Object, as_text

LINES = "lines"  # where a header holds the lines that followed it


class App(NamedTuple):
    recognizes: Callable[[Object], bool]
    messages: Callable[[Object], list[Object]]  # raises ValueError
    is_header: Callable[[Object], bool] | None = None  # if a chat is a header, and then a line for each message


def node_id(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else ""


def branch(nodes: dict[str, Object], leaf: str, parent_field: str, roots: Collection[str] = ()) -> list[Object]:
    """The messages from the root of a tree of edits to `leaf`. `roots` are parents that stand for no message."""
    if nodes and leaf not in nodes:
        raise ValueError(f"its selected message {leaf[:40]!r} is missing")
    path: dict[str, Object] = {}
    at = leaf
    while at in nodes:
        if at in path:
            raise ValueError(f"its messages form a cycle, in which {at[:40]!r} comes before itself")
        path[at] = nodes[at]
        at = node_id(nodes[at].get(parent_field))
    if path and at and at not in roots:
        raise ValueError(f"a message follows {at[:40]!r}, which is missing")
    return list(reversed(path.values()))


def latest(nodes: dict[str, Object], time_of: Callable[[Object], Any]) -> str:
    """The newest message, which apps show if none is selected."""

    def time(name: str) -> tuple[float, str]:
        value = time_of(nodes[name])
        return (value, "") if isinstance(value, int | float) else (0, as_text(value))

    return max(reversed(nodes), key=time, default="")


def system_message(text: Any) -> list[Object]:
    return [{"role": "system", "content": text}] if as_text(text).strip() else []


def thought(text: Any) -> Object:
    return {"type": "thinking", "thinking": as_text(text)}


def call(name: Any, arguments: Any, call_id: Any = "") -> Object:
    return {"type": "tool_use", "name": name, "arguments": arguments, "id": call_id}


def result(content: Any, call_id: Any = "") -> Object:
    return {"type": "tool_result", "content": content, "tool_use_id": call_id}


def unusable(kind: Any) -> Object:
    """A part that the export doesn't hold as text, so that the chat is refused by its name."""
    return {"type": as_text(kind) or "file"}


def attached(name: Any, text: Any) -> str | Object:
    return f"{as_text(name)}\n{text}\n".lstrip("\n") if as_text(text) else unusable("file")
