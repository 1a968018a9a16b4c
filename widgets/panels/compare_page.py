"""The Compare page: any two runs, racing."""

import time
from dataclasses import replace

from PySide6.QtCore import QRectF, QTimer
from PySide6.QtGui import QHideEvent

from draftscope.app.analysis.labels import harmless
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Shows
from draftscope.app.session.session import Session
from draftscope.app.trace.cursor import last_frame
from draftscope.widgets.controls.basic import Card, button, column, combo, holder, label, row, slider
from draftscope.widgets.controls.style import Appearance
from draftscope.widgets.drawing.canvas import Canvas, Paint
from draftscope.widgets.panels.stage.view_widget import ViewWidget
from draftscope.widgets.views.registry import VIEWS

_TICK_MS = 50


class ComparePage(Card):
    def __init__(self, session: Session, appearance: Appearance) -> None:
        super().__init__()
        self._comparison = session.comparison
        self._layout = session.layout
        self.scene = session.playback.scene
        self._painter: Paint | None = None
        self._ticked = 0.0
        self.pickers = (combo("Left run", {}), combo("Right run", {}))
        for picker in self.pickers:
            picker.activated.connect(lambda: self._comparison.choose(*(each.currentIndex() for each in self.pickers)))
        self.canvas = ViewWidget("Race", self._paint, session.playback, appearance)
        self.slider = slider("Race clock", 0, 1, page=1000)
        self.slider.valueChanged.connect(self._set_clock)
        self.play_button = button("Pause", self.toggle)
        self.controls = holder(row(self.pickers[0], label("against"), self.pickers[1], self.play_button, self.slider))
        self.setLayout(column(self.controls, self.canvas, grow=self.canvas, margin=10))
        self._timer = QTimer(self, interval=_TICK_MS)
        self._timer.timeout.connect(self._tick)
        self._comparison.changed.connect(self._restart)
        self._comparison.toggled.connect(self.toggle)

    def _restart(self) -> None:
        for picker, index in zip(self.pickers, self._comparison.chosen, strict=True):
            picker.clear()
            picker.addItems([harmless(name) for name, _ in self._comparison.lanes])
            picker.setCurrentIndex(index)
        view = VIEWS[self._layout.view_showing(Shows.TWO_RUNS)]
        ours, theirs = self._comparison.traces
        self.scene = Scene(last_frame(ours), against=theirs, racers=self._comparison.pair)
        self._painter = view.new_painter()
        self.canvas.setAccessibleDescription(view.describe(self.scene) if view.describe else view.help)
        self.slider.setRange(0, min(2**31 - 1, int(self.scene.race_seconds * 1000) + 1))
        self.slider.setValue(0)
        self._set_clock(0)
        self._set_playing(True)

    def _set_clock(self, milliseconds: int) -> None:
        self._comparison.clock = milliseconds / 1000
        self.canvas.update()

    def _set_playing(self, playing: bool) -> None:
        self._ticked = time.monotonic()
        (self._timer.start if playing else self._timer.stop)()
        self.play_button.setText("Pause" if playing else "Play")

    def toggle(self) -> None:
        if self.slider.value() == self.slider.maximum():
            self.slider.setValue(0)
        self._set_playing(not self._timer.isActive())

    def _tick(self) -> None:
        elapsed = time.monotonic() - self._ticked
        self._ticked = time.monotonic()
        self.slider.setValue(min(self.slider.maximum(), self.slider.value() + round(elapsed * 1000)))
        if self.slider.value() == self.slider.maximum():
            self._set_playing(False)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._set_playing(False)

    def _paint(self, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        if self._painter:
            self._painter(canvas, rect, replace(self.scene, clock=self._comparison.clock))
