"""A lesson's step: a few sentences, perhaps a question, and back and next."""

from functools import partial

from PySide6.QtWidgets import QFrame, QSizePolicy

from app.session.session import Session
from widgets.controls.basic import ElidedLabel, button, column, label, literal, row

_MAX_CHOICES = 4
_VERDICTS = {True: "Right. ", False: "Not quite. ", None: ""}


class LessonBar(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._player = player = session.lesson
        self.setObjectName("lesson")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.title, self.text = ElidedLabel("heading"), label(role="prose", wrap=True)
        self.choices = [button("", partial(player.answer, index)) for index in range(_MAX_CHOICES)]
        self.back, self.next = button("Back", partial(player.turn, -1)), button("Next", partial(player.turn, 1), True)
        heading = row(self.title, self.back, self.next, button("Close", player.finish), grow=self.title)
        self.setLayout(column(heading, self.text, row(*self.choices, None), margin=8))
        player.changed.connect(self._follow)
        self.hide()

    def _follow(self) -> None:
        player, slide = self._player, self._player.slide
        self.setVisible(player.active)
        if not player.active:
            return
        lesson, index = player.places[player.place]
        self.title.setText(f"{lesson.title}   ·   {index + 1} of {len(lesson.steps)}")
        self.back.setEnabled(player.place > 0)
        self.next.setText("Next" if player.place + 1 < len(player.places) else "Finish")
        self.text.setText(_VERDICTS[player.answered_right] + slide.text if slide else "This step can't be shown.")
        choices = slide.step.choices if slide else ()
        for number, choice in enumerate(self.choices):
            choice.setVisible(number < len(choices))
            choice.setText(literal(choices[number][:60]) if number < len(choices) else "")
