"""Plays lessons: a few sentences, perhaps a question, and back and next."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QSizePolicy

from app.errors import DraftscopeError
from app.lessons.lesson import Lesson, Slide
from widgets.controls.basic import button, column, label, literal, row

_MAX_CHOICES = 4


class LessonBar(QFrame):
    slide_shown = Signal(object)
    closed = Signal()
    failed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("lesson")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._places: list[tuple[Lesson, int]] = []
        self._place = 0
        self.slide: Slide | None = None
        self.title, self.text = label(role="heading"), label(role="prose", wrap=True)
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.choices = [button("", partial(self._answer, index)) for index in range(_MAX_CHOICES)]
        self.back, self.next = button("Back", lambda: self.turn(-1)), button("Next", lambda: self.turn(1), primary=True)
        heading = row(self.title, self.back, self.next, button("Close", self.finish), grow=self.title)
        self.setLayout(column(heading, self.text, row(*self.choices, None), margin=8))
        self.hide()

    @property
    def active(self) -> bool:
        return bool(self._places)

    def start(self, lessons: Sequence[Lesson], first: int = 0) -> None:
        self._places = [(lesson, index) for lesson in lessons for index in range(len(lesson.steps))]
        self._go(self._places.index((lessons[first], 0)))

    def finish(self) -> None:
        if self.active:
            self._places, self.slide = [], None
            self.hide()
            self.closed.emit()

    def turn(self, offset: int, preface: str = "") -> None:
        if self._place + offset >= len(self._places):
            self.finish()
        elif self._place + offset >= 0:
            self._go(self._place + offset, preface)

    def _answer(self, index: int) -> None:
        assert self.slide is not None
        self.turn(1, "Right. " if index == self.slide.step.answer else "Not quite. ")

    def _go(self, place: int, preface: str = "") -> None:
        self._place = place
        lesson, index = self._places[place]
        self.title.setText(f"{lesson.title}   ·   {index + 1} of {len(lesson.steps)}")
        self.back.setEnabled(place > 0)
        self.next.setText("Next" if place + 1 < len(self._places) else "Finish")
        try:
            self.slide = lesson.slide(index)
        except DraftscopeError as error:
            self.slide = None
            self.failed.emit(str(error))
        self.text.setText(preface + self.slide.text if self.slide else "This step can't be shown.")
        choices = self.slide.step.choices if self.slide else ()
        for number, choice in enumerate(self.choices):
            choice.setVisible(number < len(choices))
            choice.setText(literal(choices[number][:60]) if number < len(choices) else "")
        self.show()
        if self.slide:
            self.slide_shown.emit(self.slide)
