"""Small controls, made the same way everywhere."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QSlider,
    QTabBar,
    QToolButton,
    QVBoxLayout,
    QWidget,
)


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """Plain text always: Qt would take a token such as <img src=x> for markup."""
    result = QLabel(text)
    result.setTextFormat(Qt.TextFormat.PlainText)
    result.setObjectName(role)
    result.setWordWrap(wrap)
    if wrap:
        result.setMinimumWidth(1)  # or one long word would widen the window
    return result


def literal(text: str) -> str:
    """For a button or a menu entry, where & would mark a shortcut."""
    return text.replace("&", "&&")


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
    result = QSlider(Qt.Orientation.Horizontal)
    result.setAccessibleName(name)
    result.setRange(low, high)
    result.setPageStep(page)
    result.setSingleStep(max(1, page // 10))
    result.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return result


def combo(name: str, choices: Mapping[Any, str], editable: bool = False) -> QComboBox:
    result = QComboBox()
    result.setAccessibleName(name)
    result.setEditable(editable)
    result.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    result.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    result.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    result.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    for value, text in choices.items():
        result.addItem(text, value)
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


class Banner(QFrame):
    """A message in the window that blocks nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.message = label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._offer: Callable[[], object] = self.hide
        self._refusal: Callable[[], object] | None = None
        self.accept, self.dismiss = button("", self._accepted, primary=True), button("Dismiss", self._dismissed)
        self.setLayout(row(self.message, self.accept, self.dismiss, grow=self.message, margin=5))
        self.message.setIndent(6)
        self.hide()

    def tell(self, message: str, error: bool = False) -> None:
        self.message.setText(message[:600])
        restyle(self, "error", error)
        self._refusal = None
        self.accept.hide()
        self.dismiss.setText("Dismiss")
        self.show()

    def offer(
        self, message: str, name: str, action: Callable[[], object], refusal: Callable[[], object] | None = None
    ) -> None:
        self.tell(message)
        self._offer, self._refusal = action, refusal
        self.accept.setText(name)
        self.dismiss.setText("Discard" if refusal else "Not now")
        self.accept.show()

    def _accepted(self) -> None:
        self.hide()
        self._offer()

    def _dismissed(self) -> None:
        self.hide()
        if self._refusal:
            self._refusal()


class KeyKeeper(QObject):
    """Arrows and the space bar move the cursor, except while a control that needs them has the focus."""

    _CONTROLS = (QAbstractButton, QAbstractItemView, QAbstractSlider, QAbstractSpinBox, QComboBox, QTabBar)
    _KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Space)

    def watch(self, root: QWidget) -> None:
        for kind in self._CONTROLS:
            for control in root.findChildren(kind):
                control.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and event.key() in self._KEYS:
            event.accept()
        return False
