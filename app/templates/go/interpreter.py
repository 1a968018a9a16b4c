"""Runs a Go template's tree. A template is a stranger's program, so its work is bounded."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from typing import Any

from draftscope.app.templates.go.errors import GoTemplateError
from draftscope.app.templates.go.functions import BUILT_IN
from draftscope.app.templates.go.parser import Block, Function, Jump, Literal, Node, Operand, Pipeline
from draftscope.app.templates.go.values import Typed, is_true, to_text, underlying

_MAX_WORK = 1 << 26  # in characters handled
_STEP_WORK = 32

Scope = ChainMap[str, Any]  # the variables, and the dot


def _member(value: Any, name: str) -> Any:
    if isinstance(value, Typed) and name in value.members:
        return value.members[name]
    if isinstance(items := underlying(value), dict):
        return items.get(name)
    raise GoTemplateError(f"it asks for .{name[:40]} of a value that has none")


def _entries(value: Any) -> Iterable[tuple[Any, Any]]:
    items = underlying(value)
    if isinstance(items, dict):
        return sorted(items.items())
    if type(items) is int:
        return enumerate(range(items))
    if items is None or isinstance(items, list):
        return enumerate(items or ())
    raise GoTemplateError("it ranges over a value that has no items")


def _declaring(name: str, scope: Scope) -> MutableMapping[str, Any]:
    """The innermost level of the scope that has the variable."""
    for level in scope.maps:
        if name in level:
            return level
    raise GoTemplateError(f"the variable {name[:40]} isn't declared")


def _assign(pipeline: Pipeline, values: Sequence[Any], scope: Scope) -> None:
    """Gives the last of the values to the pipeline's variables."""
    for name, value in zip(reversed(pipeline.variables), reversed(values), strict=False):
        (scope if pipeline.declares else _declaring(name, scope))[name] = value


class Interpreter:
    """Writes one text, from one run of a template or several."""

    def __init__(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._functions = BUILT_IN | dict(functions)
        self._pieces: list[str] = []
        self._work = 0

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def run(self, nodes: Sequence[Node], data: Any) -> None:
        self._nodes(nodes, ChainMap({".": data, "$": data}))

    def _spend(self, value: Any = None) -> Any:
        """Counts a step that handles this value, and gives it back."""
        items = underlying(value)
        self._work += _STEP_WORK + (len(items) if isinstance(items, str | list | dict) else 0)
        if self._work > _MAX_WORK:
            raise GoTemplateError("it runs too long or writes too much")
        return value

    def _nodes(self, nodes: Sequence[Node], scope: Scope) -> Jump | None:
        for node in nodes:
            if isinstance(node, str):
                self._pieces.append(self._spend(node))
            elif isinstance(node, Pipeline):
                value = self._pipeline(node, scope)
                if not node.variables:
                    self._pieces.append(self._spend("<no value>" if value is None else to_text(value)))
            elif jump := node if isinstance(node, Jump) else self._block(node, scope.new_child()):
                return jump
        return None

    def _block(self, block: Block, scope: Scope) -> Jump | None:
        value = self._pipeline(block.pipeline, scope)
        if block.keyword == "range":
            return self._range(block, value, scope)
        if not is_true(value):
            return self._nodes(block.otherwise, scope)
        if block.keyword == "with":
            scope["."] = value
        return self._nodes(block.body, scope)

    def _range(self, block: Block, value: Any, scope: Scope) -> Jump | None:
        is_empty = True
        for key, item in _entries(self._spend(value)):
            is_empty = False
            self._spend()
            _assign(block.pipeline, (key, item), scope)
            if self._nodes(block.body, scope.new_child({".": item})) == Jump("break"):
                break
        return self._nodes(block.otherwise, scope) if is_empty else None

    def _pipeline(self, pipeline: Pipeline, scope: Scope) -> Any:
        piped: tuple[Operand, ...] = ()
        for first, *arguments in pipeline.commands:
            if isinstance(first, Function):
                value = self._call(first.name, (*arguments, *piped), scope)
            elif arguments or piped:
                raise GoTemplateError("it gives arguments to what isn't a function")
            else:
                value = self._operand(first, scope)
            piped = (Literal(value),)
        _assign(pipeline, (value,), scope)
        return value

    def _operand(self, operand: Operand, scope: Scope) -> Any:
        self._spend()
        if isinstance(operand, Literal):
            return operand.value
        if isinstance(operand, Function):
            return self._call(operand.name, (), scope)
        origin = operand.origin
        value = _declaring(origin, scope)[origin] if isinstance(origin, str) else self._pipeline(origin, scope)
        for name in operand.fields:
            value = _member(value, name)
        return value

    def _call(self, name: str, operands: Sequence[Operand], scope: Scope) -> Any:
        if name in ("and", "or") and operands:
            for operand in operands:
                value = self._operand(operand, scope)
                if is_true(value) == (name == "or"):
                    break
            return value
        if name not in self._functions:
            raise GoTemplateError(f"it uses the function `{name[:40]}`, which Draftscope lacks")
        arguments = [self._spend(self._operand(operand, scope)) for operand in operands]
        try:
            return self._spend(self._functions[name](*arguments))
        except TypeError as error:
            raise GoTemplateError(f"`{name}` is given the wrong number of arguments") from error
