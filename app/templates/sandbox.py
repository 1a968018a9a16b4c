"""Jinja as chat templates expect it. They are written for transformers or for llama.cpp, so it has what either has.

A template comes with a model's files and isn't trusted.
"""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache, wraps
from typing import Any, NoReturn

from jinja2 import ChainableUndefined, Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment, SecurityError
from jinja2.utils import Namespace

_LAZY_FILTERS = ("map", "select", "reject", "selectattr", "rejectattr", "unique", "items")


class _Empty(ChainableUndefined):
    """What isn't there, such as the properties of a tool without any, counts as empty."""

    def __add__(self, other: Any) -> Any:
        return other

    __radd__ = __add__

    def items(self) -> list[Any]:
        return []

    keys = values = items


class _PublicNamespace(Namespace):
    """Python itself calls attributes such as `__html__`, which would take a template's call out of the sandbox."""

    def __init__(self, /, *arguments: Any, **values: Any) -> None:
        super().__init__()
        for name, value in dict(*arguments, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"a namespace's attribute {name!r} is unsafe")
        super().__setitem__(name, value)


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and changes no prompt."""

    tags = {"generation"}  # noqa: RUF012 (Jinja's own declaration)

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **options: Any) -> str:
    """Jinja's own filter sorts keys and escapes HTML, which no model was trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


def _listing(lazy: Callable[..., Iterable[Any]]) -> Callable[..., list[Any]]:
    """Templates test, count and print what these filters give, which a generator doesn't allow."""
    return wraps(lazy)(lambda *arguments, **options: list(lazy(*arguments, **options)))


@lru_cache(maxsize=8)
def compiled(source: str) -> Template:
    """A template may change the lists that it is given, so give each rendering its own."""
    sandbox = SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation], undefined=_Empty
    )
    sandbox.filters |= {name: _listing(sandbox.filters[name]) for name in _LAZY_FILTERS}
    sandbox.filters["safe"] = str  # Jinja's own would escape, as HTML, whatever is then added to it
    sandbox.filters["tojson"] = _to_json
    sandbox.globals["namespace"] = _PublicNamespace
    sandbox.globals["dict"] = lambda *arguments, **values: dict(*arguments, **values)  # without the class's methods
    sandbox.globals["raise_exception"] = _raise_exception
    sandbox.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    return sandbox.from_string(source)
