"""JSON values of unknown shape, one after another: a single one, JSON Lines, or indented objects as `jq` prints."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Object = dict[str, Any]

MAX_ITEMS = 100_000  # in any list of one chat

_NOT_SPACE = re.compile(r"\S")
_FENCE = re.compile(r"```\w*[ \t]*(\r?\n.*)\n```", re.DOTALL)


def unfenced(text: str) -> str:
    """The text without a Markdown code fence around all of it, as when it was copied from a chat. Line numbers stay."""
    fenced = _FENCE.fullmatch(text.strip())
    return "\n" * text.count("\n", 0, text.index("`")) + fenced[1] if fenced else text


class LineError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Yields each value, with the number of the line on which it starts."""
    decoder = json.JSONDecoder()
    line = 1
    counted = 0
    end = 0
    while start := _NOT_SPACE.search(text, end):
        line = line + text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            last = text.count("\n", 0, len(text.rstrip())) + 1
            raise LineError(min(error.lineno, last), f"it isn't valid JSON ({error.msg})") from error
        except (RecursionError, ValueError) as error:
            raise LineError(line, "its JSON is nested too deeply, or has too long a number") from error
        yield line, value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_object(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def check_length(items: int, what: str = "messages") -> None:
    if items > MAX_ITEMS:
        raise ValueError(f"it has more than {MAX_ITEMS:,} {what}")


def as_objects(value: Any) -> list[Object]:
    items = value if isinstance(value, list) else []
    check_length(len(items), "messages or parts")
    return [each for each in items if isinstance(each, dict)]


def field_at(value: Any, *keys: str) -> Any:
    """A nested field, or None."""
    for key in keys:
        value = as_object(value).get(key)
    return value


def first_of(fields: Object, *names: str) -> Any:
    """The first of these fields that isn't null."""
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def decoded(value: Any) -> Any:
    """What a string of JSON holds, as tables and databases keep nested values. Anything else stays as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def encoded(value: Any) -> str:
    """A value as llama-server writes it. A string is taken to be encoded already."""
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except RecursionError as error:
        raise ValueError("its JSON is nested too deeply") from error
