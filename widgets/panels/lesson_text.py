"""A lesson's words on screen. Whatever they hold stays text, and the glossary's terms become links."""

import html
import math
import re

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QCursor, QTextDocument
from PySide6.QtWidgets import QLabel, QToolTip

from draftscope.app.analysis.labels import harmless
from draftscope.app.lessons.glossary import GLOSSARY, Term, terms_in
from draftscope.widgets.controls.basic import plain_tip
from draftscope.widgets.drawing.theme import font

_TERMS = {term.anchor: term for term in GLOSSARY}
_LONG_WORD = re.compile(r"\S{24}(?=\S{4})")
_DEFINITION_MS = 60_000


def escaped(text: str) -> str:
    """Text as markup. A label breaks lines only between words, so a very long word gets places to break."""
    return html.escape(_LONG_WORD.sub("\\g<0>\N{ZERO WIDTH SPACE}", harmless(text)))


def linked(text: str, colour: str) -> str:
    """The text as markup, in which each term is a link the first time that it comes."""
    text = harmless(text)
    parts = []
    done = 0
    seen = set()
    for start, end, term in terms_in(text):
        if term not in seen:
            link = f'<a href="{term.anchor}" style="color: {colour}">{escaped(text[start:end])}</a>'
            parts += [escaped(text[done:start]), link]
            seen.add(term)
            done = end
    return "".join([*parts, escaped(text[done:])])


def sized(markup: str, pixels: int) -> str:
    return f'<div style="font-size: {pixels}px; white-space: pre-wrap">{markup}</div>'


def height_of(markup: str, pixels: int, width: int) -> int:
    document = QTextDocument()
    document.setDefaultFont(font(pixels))
    document.setDocumentMargin(0)
    document.setHtml(sized(markup, pixels))
    document.setTextWidth(max(1, width))
    return math.ceil(document.size().height())


def _definition(term: Term) -> str:
    return f"{term.name}: {term.definition}"


class LessonText(QLabel):
    """A label with linked terms. A term's definition comes on hover, on a click, or with Tab and Enter."""

    def __init__(self, align: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignTop) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setWordWrap(True)
        self.setMinimumWidth(1)
        self.setAlignment(align | Qt.AlignmentFlag.AlignLeft)
        self.linkHovered.connect(lambda anchor: self._define(anchor, QCursor.pos()))
        self.linkActivated.connect(self._define_at_link)

    def show_markup(self, markup: str, pixels: int) -> None:
        """Shows markup from `escaped` or `linked`."""
        flags = Qt.TextInteractionFlag
        terms = [_TERMS[each] for each in re.findall('<a href="([^"]*)"', markup)]
        self.setText(sized(markup, pixels))
        self.setTextInteractionFlags(flags.LinksAccessibleByMouse | flags.LinksAccessibleByKeyboard)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus if terms else Qt.FocusPolicy.NoFocus)
        self.setAccessibleDescription(" ".join(map(_definition, terms)))

    def _define_at_link(self, anchor: str) -> None:
        self._define(anchor, QCursor.pos() if self.underMouse() else self.mapToGlobal(self.rect().bottomLeft()))

    def _define(self, anchor: str, where: QPoint) -> None:
        text = plain_tip(_definition(_TERMS[anchor])) if anchor in _TERMS else ""
        QToolTip.showText(where, text, self, msecShowTime=_DEFINITION_MS)
