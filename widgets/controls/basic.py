"""Small controls, made the same way everywhere."""

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QSlider,
    QToolButton,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from draftscope.app.analysis.labels import harmless


class _Label(QLabel):
    """A label that is always plain text: Qt would take a token such as <img src=x> for markup."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setObjectName(role)

    def setText(self, text: str) -> None:
        super().setText(harmless(text))


class ElidedLabel(_Label):
    """One line that takes what room there is."""

    def __init__(self, role: str = "") -> None:
        super().__init__(role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(
            " ".join(self.text().splitlines()), Qt.TextElideMode.ElideRight, self.width()
        )
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, text)


class _ComboBox(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # it scrolls past


class _Slider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    result = _Label(role)
    result.setText(text)
    result.setWordWrap(wrap)
    if wrap:
        result.setMinimumWidth(1)  # or one long word would widen the window
    return result


def literal(text: str) -> str:
    """The text escaped for a button or a menu entry, where & would mark a shortcut."""
    return harmless(text).replace("&", "&&")


def plain_tip(text: str) -> str:
    """The text escaped for a tooltip, which wraps only if it is markup, and mustn't read any in the text."""
    return f"<qt>{html.escape(harmless(text)).replace(chr(10), '<br>')}</qt>"


def button(text: str, on_click: Callable[[], object], primary: bool = False) -> QPushButton:
    result = QPushButton(literal(text))
    result.setObjectName("primary" if primary else "")
    result.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # so that the space bar goes on playing and pausing
    result.clicked.connect(lambda: on_click())
    return result


def tool(text: str, checkable: bool = False) -> QToolButton:
    result = QToolButton()
    result.setText(text)
    result.setCheckable(checkable)
    result.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return result


def slider(name: str, low: int, high: int, page: int = 10) -> QSlider:
    result = _Slider(Qt.Orientation.Horizontal)
    result.setAccessibleName(name)
    result.setRange(low, high)
    result.setPageStep(page)
    result.setSingleStep(max(1, page // 10))
    result.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return result


def combo(name: str, choices: Mapping[Any, str], editable: bool = False) -> QComboBox:
    result = _ComboBox()
    result.setAccessibleName(name)
    result.setEditable(editable)
    result.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    result.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    result.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    result.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    for value, text in choices.items():
        result.addItem(harmless(text), value)
    return result


def _filled(layout: QBoxLayout, items: tuple[QWidget | QLayout | None, ...], grow: QWidget | None, margin: int) -> None:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(6)
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item, int(item is grow))


def row(*items: QWidget | QLayout | None, grow: QWidget | None = None, margin: int = 0) -> QHBoxLayout:
    _filled(layout := QHBoxLayout(), items, grow, margin)
    return layout


def column(*items: QWidget | QLayout | None, grow: QWidget | None = None, margin: int = 0) -> QVBoxLayout:
    _filled(layout := QVBoxLayout(), items, grow, margin)
    return layout


def holder(layout: QLayout) -> QWidget:
    result = QWidget()
    result.setLayout(layout)
    return result


def restyle(widget: QWidget, name: str, value: bool) -> None:
    if bool(widget.property(name)) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
        widget.update()


class Card(QFrame):
    def __init__(self, layout: QLayout | None = None) -> None:
        super().__init__()
        self.setObjectName("card")
        if layout is not None:
            self.setLayout(layout)


def table(name: str, columns: Sequence[str]) -> QTreeWidget:
    """A list with columns, in which whole rows are chosen."""
    result = QTreeWidget()
    result.setAccessibleName(name)
    result.setHeaderLabels(columns)
    result.setRootIsDecorated(False)
    result.setUniformRowHeights(True)
    result.setAllColumnsShowFocus(True)
    result.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
    return result
