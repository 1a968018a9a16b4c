"""Widgets that host a view, and turn clicks on it into moves of the cursor."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from app.analysis.scene import Scene
from app.trace.rounds import TokenRef
from widgets.drawing.canvas import Canvas, Paint
from widgets.shell.playback import Playback
from widgets.views.scrubber import paint_scrubber, round_at
from widgets.views.text import TextView

_PADDING = 4


class ViewWidget(QWidget):
    def __init__(
        self, name: str, view: Paint, playback: Playback, depends_on: Callable[[Scene], object] = lambda scene: scene
    ) -> None:
        """It is repainted only when `depends_on` gives something new."""
        super().__init__()
        self.setAccessibleName(name)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.view, self.playback, self._depends_on = view, playback, depends_on
        self.targets: list[tuple[QRectF, TokenRef]] = []
        self._shown: object = None
        playback.changed.connect(self.refresh)

    def refresh(self) -> None:
        playback = self.playback
        state = (self._depends_on(playback.scene), playback.theme, playback.trace.plain_speed)
        if state != self._shown:
            self._shown = state
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self.playback.theme.colours.panel))
            canvas = Canvas(painter, self.playback.theme)
            area = QRectF(self.rect()).adjusted(_PADDING, 2, -_PADDING, -2)
            if area.width() > 8 * canvas.unit and area.height() > canvas.unit:
                self.view(canvas, area, self.playback.scene)
        self.targets = canvas.targets

    def token_at(self, point: QPointF) -> TokenRef | None:
        return next((ref for rect, ref in self.targets if rect.adjusted(-1, -2, 1, 2).contains(point)), None)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            if ref := self.token_at(event.position()):
                self.playback.select(ref)
            elif self.targets:
                self.playback.set_options(selection=None)


class TextWidget(ViewWidget):
    """Adds scrolling, and dragging over tokens to copy them."""

    def __init__(self, playback: Playback) -> None:
        self.text = TextView()
        super().__init__("Text", self.text, playback)
        self._anchor: int | None = None
        self._wheel = 0
        self._frame = playback.frame

    def refresh(self) -> None:
        if self.playback.frame != self._frame:
            self._frame, self.text.lines_back, self.text.marked = self.playback.frame, 0, range(0)
        super().refresh()

    def scroll_lines(self, lines: int) -> None:
        self.text.lines_back = max(0, min(self.text.hidden_lines, self.text.lines_back + lines))
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        lines, self._wheel = divmod(self._wheel + event.angleDelta().y(), 60)
        self.scroll_lines(lines)

    def _position_at(self, point: QPointF) -> int | None:
        ref = self.token_at(point)
        return self.text.positions.get(ref) if ref else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._anchor, self.text.marked = self._position_at(event.position()), range(0)
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        here = self._position_at(event.position())
        if self._anchor is not None and here is not None and (here != self._anchor or self.text.marked):
            self.playback.set_playing(False)
            self.text.marked = range(min(here, self._anchor), max(here, self._anchor) + 1)
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self.text.marked:
            super().mouseReleaseEvent(event)

    def marked_text(self) -> str:
        trace, marked = self.playback.trace, self.text.marked
        return trace.text_of([*trace.header.prompt_ids, *trace.tokens][marked.start : marked.stop])


class Scrubber(ViewWidget):
    def __init__(self, playback: Playback) -> None:
        super().__init__(
            "Scrubber", paint_scrubber, playback, lambda scene: (scene.frame.trace, scene.frame.round_index)
        )
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("One bar a round, as tall as the tokens it won. Click or drag to go there.")
        playback.grown.connect(self.update)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = round_at(self.playback.trace, (event.position().x() - _PADDING) / (self.width() - 2 * _PADDING))
        self.playback.move(lambda frame: frame.to_round(index))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
