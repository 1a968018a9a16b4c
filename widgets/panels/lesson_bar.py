"""A lesson's step: its title, a few sentences, perhaps a question, and back and next."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QPushButton, QScrollArea, QSizePolicy, QToolTip

from draftscope.app.analysis.labels import harmless
from draftscope.app.errors import DraftscopeError
from draftscope.app.lessons.lesson import CHOICE_LETTERS, PLACEHOLDER
from draftscope.app.session.session import Session
from draftscope.widgets.controls.basic import button, column, holder, label, plain_tip, row
from draftscope.widgets.controls.style import Appearance
from draftscope.widgets.panels.lesson_text import LessonText, escaped, height_of, linked

_VERDICTS = {True: "Right.", False: "Not quite."}
_TITLE_SIZE = 1.35  # in type sizes
_TEXT_SIZES = (1.2, 1.1, 1.0, 0.9)  # in type sizes; a long text takes the first that fits
_STEADY_SHARE = 0.22  # of the window's height, for the text and the choices
_LARGEST_SHARE = 0.34  # likewise
_MARGIN = 12
_GAP = 6
_PADDING = 7
_SCROLL_BAR = 10
_TYPICAL_FACT = "0" * 9


def _choice_markup(number: int, text: str) -> str:
    return f"<b>{CHOICE_LETTERS[number]}</b>  {escaped(text)}"


def _choices_height(choices: Sequence[str], pixels: int, width: int) -> int:
    if not choices:
        return 0
    each = (width + _GAP) // len(choices) - _GAP - 3 * _PADDING
    return max(height_of(_choice_markup(*choice), pixels, each) for choice in enumerate(choices)) + 2 * _PADDING


@lru_cache(maxsize=2000)
def _body_height(markup: str, choices: tuple[str, ...], pixels: int, width: int) -> int:
    return height_of(markup, pixels, width) + _choices_height(choices, pixels, width) + (_GAP if choices else 0)


class AnswerButton(QPushButton):
    """A button whose words wrap."""

    def __init__(self, on_click: Callable[[], object]) -> None:
        super().__init__()
        self.words = LessonText(Qt.AlignmentFlag.AlignVCenter)
        self.words.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setLayout(layout := row(self.words))
        layout.setContentsMargins(2 * _PADDING, 0, _PADDING, 0)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: on_click())


class LessonBar(QFrame):
    def __init__(self, session: Session, appearance: Appearance) -> None:
        super().__init__()
        self._player = player = session.lesson
        self._appearance = appearance
        self.setObjectName("lesson")
        self.setAccessibleName("The lesson")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Maximum)
        self.title = LessonText(Qt.AlignmentFlag.AlignVCenter)
        self.text = LessonText()
        self.place = label(role="aside")
        self.choices = [AnswerButton(partial(player.answer, index)) for index in range(len(CHOICE_LETTERS))]
        self.back = button("Back", partial(player.turn, -1))
        self.next = button("Next", partial(player.turn, 1), True)
        for letter, choice in zip(CHOICE_LETTERS, self.choices, strict=True):
            choice.setAccessibleName(f"Choice {letter}")
        body = holder(column(self.text, row(*self.choices), grow=self.text))
        body.setObjectName("form")
        self.body = QScrollArea(widgetResizable=True)
        self.body.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.body.setWidget(body)
        heading = row(self.title, self.place, self.back, self.next, button("Close", player.finish), grow=self.title)
        self.setLayout(layout := column(heading, self.body))
        layout.setContentsMargins(_MARGIN, _GAP, _MARGIN, _GAP + 2)
        layout.setSpacing(3)
        player.changed.connect(self._follow)
        appearance.changed.connect(self._follow)
        self.hide()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._player.active and event.size().width() != event.oldSize().width():
            self._show_body()

    def _follow(self) -> None:
        player = self._player
        slide = self._player.slide
        QToolTip.hideText()
        self.setVisible(player.active)
        if not player.active:
            return
        lesson, index = player.places[player.place]
        title = " ".join(((slide and slide.step.title) or lesson.title).split())
        unit = self._appearance.theme.unit
        self.title.show_markup(f"<b>{escaped(title)}</b>", round(_TITLE_SIZE * unit))
        room = self.window().width() // 5 if title != lesson.title and not player.previewing else 0
        name = self.place.fontMetrics().elidedText(" ".join(lesson.title.split()), Qt.TextElideMode.ElideRight, room)
        self.place.setText(f"{name + '  ·  ' if name else ''}{index + 1} of {len(lesson.steps)}  ")
        self.place.setToolTip(plain_tip(lesson.title))
        self.back.setEnabled(player.place > 0)
        self.next.setText("Next" if player.place + 1 < len(player.places) else "Finish")
        self._show_body()
        self.body.verticalScrollBar().setValue(0)

    def _steady_height(self, pixels: int, width: int) -> int:
        """The tallest step's height, so that the picture stays put. Other lessons' runs aren't loaded for this."""
        heights = []
        after_question = False
        current = self._player.places[self._player.place][0]
        for place, (lesson, index) in enumerate(self._player.places):
            step = lesson.steps[index]
            text, *choices = (PLACEHOLDER.sub(_TYPICAL_FACT, each) for each in (step.text, *step.choices))
            if lesson is current:
                with suppress(DraftscopeError):
                    slide = self._player.slide_at(place)
                    text = slide.text
                    choices = list(slide.step.choices)
            markup = f"<b>{_VERDICTS[False]}</b> {escaped(text)}" if after_question else escaped(text)
            heights.append(_body_height(markup, tuple(choices), pixels, width))
            after_question = bool(choices)
        return max((height for height in heights if height <= _STEADY_SHARE * self.window().height()), default=0)

    def _show_body(self) -> None:
        slide = self._player.slide
        right = self._player.answered_right
        theme = self._appearance.theme
        markup = linked(slide.text if slide else "This step can't be shown.", theme.colours.blue)
        markup = markup if right is None else f"<b>{_VERDICTS[right]}</b> {markup}"
        choices = slide.step.choices if slide else ()
        width = self.width() - 2 * _MARGIN
        sizes = [round(size * theme.unit) for size in _TEXT_SIZES]
        largest = _LARGEST_SHARE * self.window().height()
        pixels = next((each for each in sizes if _body_height(markup, choices, each, width) <= largest), sizes[-1])
        needed = _body_height(markup, choices, pixels, width)
        self.body.setFixedHeight(max(min(needed, round(largest)), self._steady_height(sizes[0], width)))
        self.body.setFocusPolicy(Qt.FocusPolicy.TabFocus if needed > largest else Qt.FocusPolicy.NoFocus)
        self.text.show_markup(markup, pixels)
        height = _choices_height(choices, pixels, width - _SCROLL_BAR if needed > largest else width)
        for number, choice in enumerate(self.choices):
            choice.setVisible(number < len(choices))
            if number < len(choices):
                choice.words.show_markup(_choice_markup(number, choices[number]), pixels)
                choice.setAccessibleName(f"{CHOICE_LETTERS[number]}: {harmless(choices[number])}")
                choice.setFixedHeight(height)
