"""JSON values one after another: a single one, JSON Lines, or indented objects as `jq` prints them."""

import json
import re
from collections.abc import Iterator
from typing import Any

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
