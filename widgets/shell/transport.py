"""The bar above the views: moving, the pace, and whether this is live or a recording."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolButton, QWidget

from widgets.controls.basic import label, row, slider, tool
from widgets.drawing.theme import Theme
from widgets.shell.playback import PACES, REAL_TIME, Playback

# Drawn, because few fonts have these signs. < and > are triangles, and | is a bar.
_SIGNS = {
    "Start": "|<",
    "Previous round": "<<",
    "Back a phase": "<",
    "Forward a phase": ">",
    "Next round": ">>",
    "End": ">|",
}


def _icon(sign: str, colour: str) -> QIcon:
    pixmap = QPixmap(96, 96)
    pixmap.fill(Qt.GlobalColor.transparent)
    widths = [14 if part == "|" else 40 for part in sign]
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        left = 48 - sum(widths) / 2
        for part, width in zip(sign, widths, strict=True):
            base, tip = (left, left + width) if part == ">" else (left + width, left)
            if part == "|":
                painter.drawRect(QRectF(left + 1, 20, width - 2, 56))
            else:
                painter.drawPolygon([QPointF(base, 20), QPointF(tip, 48), QPointF(base, 76)])
            left += width
    return QIcon(pixmap)


def _tool(text: str, action: QAction | None = None, checkable: bool = False) -> QToolButton:
    result = tool(text, checkable)
    result.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Minimum)
    result.setAccessibleName(action.text() if action else text)
    if action:
        result.setToolTip(f"{action.text()} ({action.shortcut().toString()})")
        result.clicked.connect(action.trigger)
    return result


class Transport(QWidget):
    def __init__(
        self, playback: Playback, actions: Mapping[str, QAction], lessons: QMenu, watch: Callable[[], None]
    ) -> None:
        super().__init__()
        self._playback, self._theme = playback, Theme(unit=0)
        self._moves = {name: _tool("", actions[name]) for name in _SIGNS}
        self.play = _tool("Play", actions["Play or pause"])
        self.live = _tool("● LIVE: catch up", actions["Catch up with a live run"])
        self.origin = label(role="heading")
        self.origin.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.pace = slider("Playback speed", 0, REAL_TIME, page=1)
        self.pace.valueChanged.connect(lambda pace: playback.set_pace(pace) if pace != playback.pace else None)
        self._pace_name = label()
        self.pages = {
            "stage": _tool("Watch", checkable=True),
            "race": _tool("Compare", actions["Compare two runs"], checkable=True),
            "lab": _tool("Lab", actions["Lab"], checkable=True),
        }
        self.pages["stage"].clicked.connect(watch)
        menu = _tool("Lessons")
        menu.setMenu(lessons)
        menu.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        moves = list(self._moves.values())
        self._playing_parts = (
            *moves[:3],
            self.play,
            *moves[3:],
            _tool("Next rejection", actions["Next rejection"]),
            self.pace,
            self._pace_name,
        )
        self.setLayout(row(*self._playing_parts, self.live, self.origin, *self.pages.values(), menu, grow=self.origin))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        playback.state_changed.connect(self._follow)

    def show_page(self, name: str) -> None:
        for page, button in self.pages.items():
            button.setChecked(page == name)
        for part in self._playing_parts:
            part.setEnabled(name == "stage")

    def _follow(self) -> None:
        playback, unit = self._playback, self._playback.theme.unit
        self.play.setText("Pause" if playback.playing else "Play")
        self.pace.setValue(playback.pace)
        self._pace_name.setText(list(PACES)[playback.pace])
        if playback.theme != self._theme:
            self._theme = playback.theme
            for name, button in self._moves.items():
                button.setIcon(_icon(_SIGNS[name], playback.theme.colours.text))
                button.setIconSize(QSize(round(1.2 * unit), round(1.2 * unit)))
            for widget, width in ((self.play, 4.8), (self.pace, 6), (self._pace_name, 4.6)):
                widget.setFixedWidth(round(width * unit))
