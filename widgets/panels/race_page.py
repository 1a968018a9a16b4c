"""The one comparison view: any two runs, racing."""

import time

from PySide6.QtCore import QRectF, QTimer
from PySide6.QtGui import QHideEvent

from app.analysis.race import Lane
from app.analysis.scene import Scene
from widgets.controls.basic import Card, button, column, combo, holder, label, row, slider
from widgets.controls.view_widget import ViewWidget
from widgets.drawing.canvas import Canvas
from widgets.shell.playback import Playback
from widgets.views.race import RaceView

_TICK_MS = 100


class RacePage(Card):
    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self.race: RaceView | None = None
        self._lanes: list[Lane] = []
        self._ticked = 0.0
        self.pickers = (combo("Left run", {}), combo("Right run", {}))
        for picker in self.pickers:
            picker.activated.connect(self._restart)
        self.canvas = ViewWidget("Race", self._paint, playback, lambda scene: None)
        self.slider = slider("Race clock", 0, 1, page=1000)
        self.slider.valueChanged.connect(lambda: self.canvas.update())
        self.play_button = button("Pause", self.toggle)
        self.controls = holder(row(self.pickers[0], label("against"), self.pickers[1], self.play_button, self.slider))
        self.setLayout(column(self.controls, self.canvas, grow=self.canvas, margin=10))
        self._timer = QTimer(self, interval=_TICK_MS)
        self._timer.timeout.connect(self._tick)

    def start(self, lanes: list[tuple[str, Lane]], left: int, right: int) -> None:
        self._lanes = [lane for _, lane in lanes]
        for picker, index in zip(self.pickers, (left, right), strict=True):
            picker.clear()
            picker.addItems([name for name, _ in lanes])
            picker.setCurrentIndex(index)
        self._restart()

    def _restart(self) -> None:
        self.race = RaceView(*(self._lanes[picker.currentIndex()] for picker in self.pickers))
        self.canvas.setAccessibleDescription(self.race.verdict)
        self.slider.setRange(0, min(2**31 - 1, int(self.race.seconds * 1000) + 1))
        self.slider.setValue(0)
        self.canvas.update()
        self._set_playing(True)

    def _set_playing(self, playing: bool) -> None:
        self._ticked = time.monotonic()
        (self._timer.start if playing else self._timer.stop)()
        self.play_button.setText("Pause" if playing else "Play")

    def toggle(self) -> None:
        if self.slider.value() == self.slider.maximum():
            self.slider.setValue(0)
        self._set_playing(not self._timer.isActive())

    def _tick(self) -> None:
        elapsed, self._ticked = time.monotonic() - self._ticked, time.monotonic()
        self.slider.setValue(min(self.slider.maximum(), self.slider.value() + round(elapsed * 1000)))
        if self.slider.value() == self.slider.maximum():
            self._set_playing(False)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._set_playing(False)

    def _paint(self, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        if self.race:
            self.race.paint(canvas, rect, self.slider.value() / 1000)
