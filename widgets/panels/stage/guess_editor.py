"""A field over a guess, in which the user types another."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit

from draftscope.app.session.session import Session
from draftscope.app.trace.rounds import TokenRef
from draftscope.widgets.panels.stage.view_widget import ViewWidget

_WIDTH_UNITS = 11
_MAX_CHARACTERS = 200


class GuessEditor(QLineEdit):
    def __init__(self, host: ViewWidget, session: Session, ref: TokenRef) -> None:
        super().__init__(host, maxLength=_MAX_CHARACTERS)
        self._session = session
        self._ref = ref
        self._host = host
        trace = session.playback.trace
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAccessibleName("Your guess")
        self.setPlaceholderText("your guess, then Enter")
        self.setText(trace.text_of([trace.rounds[ref.round].guesses[ref.slot].token]).strip())
        host.repaint()  # the click may have moved the cursor
        chip = host.rect_of(ref) or QRectF(host.rect().center(), host.rect().center())
        width = min(host.width(), round(max(chip.width(), _WIDTH_UNITS * host.appearance.theme.unit)))
        height = max(self.sizeHint().height(), round(chip.height()))
        left = max(0, min(round(chip.left()), host.width() - width))
        self.setGeometry(left, max(0, round(chip.center().y() - height / 2)), width, height)
        self.show()
        self.selectAll()
        self.setFocus()
        session.playback.changed.connect(self._leave)

    def _leave(self) -> None:
        self._session.playback.changed.disconnect(self._leave, missing_ok=True)
        if self.hasFocus():
            self._host.setFocus()
        self.close()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._leave()
            if self.text():
                self._session.runner.replace_guess(self._ref, self.text())
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._leave()
