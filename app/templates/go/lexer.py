"""Splits a Go template into its text and the tokens of its actions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from draftscope.app.templates.go.errors import GoTemplateError

_SPACE = " \t\r\n"
_OPEN = re.compile(r"\{\{(-[ \t\r\n])?")
_COMMENT = re.compile(r"/\*.*?\*/([ \t\r\n]-)?\}\}", re.DOTALL)
_TOKEN = re.compile(
    r"""
    (?P<close>(?:[ \t\r\n]-)?\}\})
    | (?P<space>[ \t\r\n])
    | (?P<string>"(?:[^"\\\n]|\\.)*+")
    | (?P<raw>`[^`]*`)
    | (?P<number>[-+]?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?(?![\w.]))
    | (?P<field>(?:\.[^\W\d]\w*)++|\.(?!\w))
    | (?P<variable>\$\w*(?:\.[^\W\d]\w*)*+)
    | (?P<word>[^\W\d]\w*)
    | (?P<bracket>\)(?:\.[^\W\d]\w*)*+)
    | (?P<sign>:=|[=|(,])
    """,
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str  # text, open, or a group of `_TOKEN`
    text: str


def _action(source: str, place: int) -> Iterator[re.Match[str]]:
    while match := _TOKEN.match(source, place):
        yield match
        if match.lastgroup == "close":
            return
        place = match.end()
    raise GoTemplateError(f"an action can't be read at {source[place : place + 20]!r}")


def tokens_of(source: str) -> Iterator[Token]:
    place = 0
    trims = False
    while True:
        opening = _OPEN.search(source, place)
        text = source[place : opening.start() if opening else None]
        text = text.lstrip(_SPACE) if trims else text
        text = text.rstrip(_SPACE) if opening and opening[1] else text
        if text:
            yield Token("text", text)
        if opening is None:
            return
        last = _COMMENT.match(source, opening.end())
        if last is None:
            *inner, last = _action(source, opening.end())
            yield Token("open", "{{")
            yield from (Token(match.lastgroup or "", match[0]) for match in inner if match.lastgroup != "space")
            yield Token("close", "}}")
        place = last.end()
        trims = last[0].endswith("-}}")
