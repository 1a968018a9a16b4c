"""From a Go template's source to its tree."""

import re
from dataclasses import dataclass
from typing import Any

from draftscope.app.templates.go.errors import GoTemplateError
from draftscope.app.templates.go.lexer import Token, tokens_of

_MAX_DEPTH = 100  # of blocks and brackets together
_MAX_OPERANDS = 64
_CONSTANTS = {"true": True, "false": False, "nil": None}
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)")
_ESCAPED = dict(zip(b'abfnrtv\\"', b'\a\b\f\n\r\t\v\\"', strict=True))
_END = Token("end", "the end")


@dataclass(frozen=True)
class Literal:
    value: Any


@dataclass(frozen=True)
class Function:
    name: str


@dataclass(frozen=True)
class Selector:
    """A value, and the fields to take of it in turn."""

    origin: "str | Pipeline"  # a dot, a variable, or what is in brackets
    fields: tuple[str, ...]


Operand = Literal | Function | Selector


@dataclass(frozen=True)
class Pipeline:
    commands: tuple[tuple[Operand, ...], ...]
    variables: tuple[str, ...] = ()  # that get its value
    declares: bool = False  # with :=


@dataclass(frozen=True)
class Block:
    keyword: str  # if, with or range
    pipeline: Pipeline
    body: tuple["Node", ...]
    otherwise: tuple["Node", ...]


@dataclass(frozen=True)
class Jump:
    keyword: str  # break or continue


Node = str | Pipeline | Block | Jump


@dataclass(frozen=True)
class Tree:
    nodes: tuple[Node, ...]
    fields: frozenset[str]  # all that it names, of any value


def _unescaped(match: re.Match[bytes]) -> bytes:
    code = match[1]
    if len(code) == 1:
        if code[0] not in _ESCAPED:
            raise GoTemplateError(f"a string has the unknown escape {match[0].decode(errors='replace')}")
        return bytes([_ESCAPED[code[0]]])
    if code[0] in b"uU":
        return chr(int(code[1:], 16)).encode(errors="replace")
    return bytes([int(code[1:], 16) if code.startswith(b"x") else int(code, 8)])


def _unexpected(token: Token) -> GoTemplateError:
    return GoTemplateError(f"{token.text[:40]!r} is out of place")


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens = list(tokens_of(source))
        self._place = 0
        self._loops = 0
        self.fields: set[str] = set()

    def peek(self, ahead: int = 0) -> Token:
        place = self._place + ahead
        return self._tokens[place] if place < len(self._tokens) else _END

    def _take(self, kind: str = "") -> Token:
        token = self.peek()
        if kind and token.kind != kind:
            raise _unexpected(token)
        self._place += 1
        return token

    def nodes(self, depth: int) -> tuple[Node, ...]:
        """Reads up to an `else`, an `end` or the end of the source."""
        nodes: list[Node] = []
        while self.peek() is not _END:
            if self.peek().kind == "text":
                nodes.append(self._take().text)
            elif self.peek(1).text in ("else", "end"):
                break
            else:
                self._take("open")
                nodes.append(self._action(depth))
        return tuple(nodes)

    def _action(self, depth: int) -> Node:
        keyword = self.peek().text
        if keyword in ("define", "template", "block"):
            raise GoTemplateError(f"it uses `{keyword}`, which Draftscope lacks")
        if keyword in ("if", "with", "range"):
            return self._block(depth + 1)
        is_jump = keyword in ("break", "continue")
        if is_jump and not self._loops:
            raise GoTemplateError(f"`{keyword}` is outside a `range`")
        node = Jump(self._take().text) if is_jump else self._pipeline(depth)
        self._take("close")
        return node

    def _block(self, depth: int) -> Block:
        keyword = self._take().text
        pipeline = self._pipeline(depth, takes_two=keyword == "range")
        self._take("close")
        self._loops += keyword == "range"
        body = self.nodes(depth)
        self._loops -= keyword == "range"
        otherwise: tuple[Node, ...] = ()
        if self.peek(1).text == "else":
            self._place += 2
            if keyword != "range" and self.peek().text == keyword:  # the two share one `end`
                return Block(keyword, pipeline, body, (self._block(depth + 1),))
            self._take("close")
            otherwise = self.nodes(depth)
        if self.peek(1).text != "end":
            raise GoTemplateError(f"`{keyword}` has no `end`")
        self._place += 2
        self._take("close")
        return Block(keyword, pipeline, body, otherwise)

    def _pipeline(self, depth: int, takes_two: bool = False) -> Pipeline:
        if depth > _MAX_DEPTH:
            raise GoTemplateError("it is nested too deeply")
        variables = []
        if takes_two and self.peek(1).text == "," and self.peek(3).text in (":=", "="):
            variables.append(self._take("variable").text)
            self._take()
        declares = self.peek(1).text == ":="
        if declares or self.peek(1).text == "=":
            variables.append(self._take("variable").text)
            self._take()
        commands = [self._command(depth)]
        while self.peek().text == "|":
            self._take()
            commands.append(self._command(depth))
        return Pipeline(tuple(commands), tuple(variables), declares)

    def _command(self, depth: int) -> tuple[Operand, ...]:
        operands = [self._operand(depth)]
        while self.peek().kind not in ("close", "bracket") and self.peek().text != "|":
            operands.append(self._operand(depth))
        if len(operands) > _MAX_OPERANDS:
            raise GoTemplateError("a function is given too many arguments")
        return tuple(operands)

    def _operand(self, depth: int) -> Operand:
        kind, text = token = self._take()
        if kind == "string":
            return Literal(_ESCAPE.sub(_unescaped, text[1:-1].encode(errors="replace")).decode(errors="replace"))
        if kind == "raw":
            return Literal(text[1:-1].replace("\r", ""))
        if kind == "number":
            return Literal(float(text) if "." in text else int(text))
        if kind == "word":
            return Literal(_CONSTANTS[text]) if text in _CONSTANTS else Function(text)
        if kind in ("field", "variable"):
            return self._selector(text.partition(".")[0] or ".", text)
        if text == "(":
            return self._selector(self._pipeline(depth + 1), self._take("bracket").text)
        raise _unexpected(token)

    def _selector(self, origin: str | Pipeline, text: str) -> Selector:
        fields = tuple(filter(None, text.split(".")[1:]))
        self.fields.update(fields)
        return Selector(origin, fields)


def parse(source: str) -> Tree:
    parser = _Parser(source)
    nodes = parser.nodes(0)
    if parser.peek() is not _END:
        raise _unexpected(parser.peek(1))
    return Tree(nodes, frozenset(parser.fields))
