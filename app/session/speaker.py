"""What the speaker has asked for: a window of notes, and which screen has it."""

import time

from psygnal import Signal

from draftscope.app.session.layout import Layout
from draftscope.app.session.lesson_player import LessonPlayer


class Speaker:
    changed = Signal()

    def __init__(self, player: LessonPlayer, layout: Layout) -> None:
        self._player = player
        self._layout = layout
        self.opened = False  # from the menu
        self.swapped = False
        self.lecturing = False  # from presenting a lesson until presenting ends, so the screens stay put meanwhile
        self._started = time.monotonic()
        player.changed.connect(self._follow)
        layout.changed.connect(self._follow)

    def _follow(self) -> None:
        lecturing = self._layout.now.presenting and (self.lecturing or self._player.active)
        if lecturing != self.lecturing:
            self.lecturing = lecturing
            self.changed.emit()

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self._started)

    def restart_clock(self) -> None:
        self._started = time.monotonic()

    def set_opened(self, opened: bool) -> None:
        self.opened = opened
        self.changed.emit()

    def swap(self) -> None:
        self.swapped = not self.swapped
        self.changed.emit()
