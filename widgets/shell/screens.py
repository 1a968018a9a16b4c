"""Puts the window full screen for presenting, and the speaker's window on another screen if there is one."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication, QScreen
from PySide6.QtWidgets import QWidget

from draftscope.app.session.session import Session
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.style import Appearance

if TYPE_CHECKING:
    from draftscope.widgets.panels.speaker_window import SpeakerWindow


def has_second_screen() -> bool:
    return len(QGuiApplication.screens()) > 1


def _fill(window: QWidget, screen: QScreen) -> None:
    if window.screen() is not screen or not window.isVisible():
        window.setWindowState(Qt.WindowState.WindowNoState)  # a window manager won't move a full-screen window
        window.setScreen(screen)
        window.setGeometry(screen.geometry())
    window.showFullScreen()


class Screens(QObject):
    def __init__(self, window: QWidget, session: Session, actions: ActionSet, appearance: Appearance) -> None:
        super().__init__(window)
        self._window = window
        self._session = session
        self._actions = actions
        self._appearance = appearance
        self.speaker_window: SpeakerWindow | None = None
        self._home: tuple[QScreen, QByteArray] | None = None  # of the window, before it was moved
        self._plugged = QTimer(self, singleShot=True, interval=0)  # once Qt has moved windows off a lost screen
        self._plugged.timeout.connect(self.arrange)
        application = QGuiApplication.instance()
        assert isinstance(application, QGuiApplication)
        application.screenAdded.connect(self._replan)
        application.screenRemoved.connect(self._replan)
        session.speaker.changed.connect(self.arrange)

    def _replan(self, screen: QScreen) -> None:
        self._plugged.start()

    def remember_place(self) -> None:
        self._home = (self._window.screen(), self._window.saveGeometry())

    def go_back(self) -> None:
        if self._home and self._window.screen() is not self._home[0]:
            self._window.restoreGeometry(self._home[1])

    def _speaker_window(self) -> "SpeakerWindow":
        from draftscope.widgets.panels.speaker_window import (
            SpeakerWindow,  # it paints with the exports' code, which loads slowly
        )

        self.speaker_window = self.speaker_window or SpeakerWindow(self._session, self._actions, self._appearance)
        return self.speaker_window

    def arrange(self) -> None:
        """Puts each window on its screen. The primary one is taken for the speaker's, the other for the projector."""
        speaker = self._session.speaker
        on_two = self._session.speaker.lecturing and has_second_screen()
        if not (on_two or speaker.opened):
            if self.speaker_window:
                self.speaker_window.hide()
            return
        notes = self._speaker_window()
        if notes.isHidden():
            speaker.restart_clock()
        if on_two:
            primary = QGuiApplication.primaryScreen()
            others = [screen for screen in QGuiApplication.screens() if screen is not primary]
            projector = self._home[0] if self._home and self._home[0] in others else others[0]
            _fill(self._window, primary if speaker.swapped else projector)
            _fill(notes, projector if speaker.swapped else primary)
        else:
            notes.showNormal()
        notes.refresh()
        self._actions.refresh()

    def close(self) -> None:
        if self.speaker_window:
            self.speaker_window.close()
            self.speaker_window.deleteLater()
            self.speaker_window = None
