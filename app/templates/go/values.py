"""Go's values as a template sees them: which are true, how they print, and their JSON.

None is nil, a list is a slice, and a dict is a map.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

_HTML_SAFE = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


@dataclass(frozen=True, eq=False)
class Typed:
    """A struct, or a slice or map of a named type, which has its own way to print and to encode."""

    text: str
    json: str
    members: Mapping[str, Any] = field(default_factory=dict)  # its fields, and what its methods give
    items: list[Any] | dict[str, Any] | None = None  # if it isn't a struct


def underlying(value: Any) -> Any:
    return value.items if isinstance(value, Typed) and value.items is not None else value


def is_true(value: Any) -> bool:
    return bool(underlying(value))


def _float_text(number: float, fixed_exponents: range) -> str:
    """The fewest digits that read back as the number."""
    digits = Decimal(repr(number)).normalize()
    if digits.adjusted() in fixed_exponents:
        return f"{digits:f}"
    return f"{digits.scaleb(-digits.adjusted()):f}e{digits.adjusted():+03}"


def to_text(value: Any) -> str:
    """As Go's %v."""
    match value:
        case None:
            return "<nil>"
        case bool():
            return str(value).lower()
        case float():
            return _float_text(value, range(-4, 6))
        case list():
            return f"[{' '.join(map(to_text, value))}]"
        case dict():
            return f"map[{' '.join(f'{key}:{to_text(value[key])}' for key in sorted(value))}]"
        case Typed():
            return value.text
    return str(value)


def json_object(pairs: Iterable[tuple[str, Any]]) -> str:
    return "{" + ",".join(f"{to_json(key)}:{to_json(value)}" for key, value in pairs) + "}"


def to_json(value: Any) -> str:
    """As Go's json.Marshal, which sorts a map's keys and escapes HTML."""
    match value:
        case float():
            return _float_text(value, range(-6, 21)).replace("e-0", "e-")
        case list():
            return f"[{','.join(map(to_json, value))}]"
        case dict():
            return json_object(sorted(value.items()))
        case Typed():
            return value.json
    return json.dumps(value, ensure_ascii=False).translate(_HTML_SAFE)
