"""Go's built-in template functions, except `and` and `or`, which needn't evaluate all their arguments."""

import json
import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from draftscope.app.templates.go.errors import GoTemplateError
from draftscope.app.templates.go.values import is_true, to_text, underlying

_VERB = re.compile(r"%[^a-zA-Z%]*.?")


def _compare(holds: Callable[[Any, Any], bool], one: Any, other: Any) -> bool:
    if type(one) is not type(other) or not isinstance(one, str | int | float):
        raise GoTemplateError("it compares values that can't be compared")
    return holds(one, other)


def _equal(one: Any, other: Any) -> bool:
    return one is other if one is None or other is None else _compare(operator.eq, one, other)


def _equal_to_any(one: Any, other: Any, *more: Any) -> bool:
    return any(_equal(one, each) for each in (other, *more))


def _sized(value: Any) -> bytes | list[Any] | dict[str, Any]:
    """What has a length. A string's is in bytes."""
    items = value.encode(errors="replace") if isinstance(value, str) else underlying(value)
    if not isinstance(items, bytes | list | dict):
        raise GoTemplateError("it takes the length or a part of a value that has neither")
    return items


def _index(value: Any, *keys: Any) -> Any:
    for key in keys:
        items = _sized(value)
        if isinstance(items, dict) and isinstance(key, str):
            value = items.get(key)
        elif not isinstance(items, dict) and type(key) is int and 0 <= key < len(items):
            value = items[key]
        else:
            raise GoTemplateError("an index is out of range")
    return value


def _slice(value: Any, start: Any = 0, stop: Any = None) -> Any:
    items = _sized(value)
    stop = len(items) if stop is None else stop
    if isinstance(items, dict) or not (type(start) is type(stop) is int and 0 <= start <= stop <= len(items)):
        raise GoTemplateError("a slice is out of range")
    return items[start:stop].decode(errors="replace") if isinstance(items, bytes) else items[start:stop]


def _print(*values: Any) -> str:
    """Puts a space between two values if neither is a string."""
    before = ("", *values)
    gaps = ("" if str in (type(one), type(other)) else " " for one, other in zip(before, values, strict=False))
    return "".join(gap + to_text(value) for gap, value in zip(gaps, values, strict=True))


def _printf(layout: Any, *values: Any) -> str:
    left = list(values)

    def fill(verb: re.Match[str]) -> str:
        if verb[0] == "%%":
            return "%"
        if verb[0] not in ("%s", "%v", "%d", "%q"):
            raise GoTemplateError(f"it uses printf's {verb[0][:10]}, which Draftscope lacks")
        if not left:
            raise GoTemplateError("printf is given too few values")
        text = to_text(left.pop(0))
        return json.dumps(text, ensure_ascii=False) if verb[0] == "%q" else text

    return _VERB.sub(fill, to_text(layout))


BUILT_IN: dict[str, Callable[..., Any]] = {
    "not": lambda value: not is_true(value),
    "eq": _equal_to_any,
    "ne": lambda one, other: not _equal(one, other),
    "lt": partial(_compare, operator.lt),
    "le": partial(_compare, operator.le),
    "gt": partial(_compare, operator.gt),
    "ge": partial(_compare, operator.ge),
    "len": lambda value: len(_sized(value)),
    "index": _index,
    "slice": _slice,
    "print": _print,
    "println": lambda *values: " ".join(map(to_text, values)) + "\n",
    "printf": _printf,
}
