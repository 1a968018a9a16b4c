"""Arrows and the space bar move the cursor, except while a control that needs them has the focus."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QWidget,
)

_Key = Qt.Key
_MOVING = (_Key.Key_Up, _Key.Key_Down, _Key.Key_Left, _Key.Key_Right, _Key.Key_Home, _Key.Key_End, _Key.Key_Space)
_NEEDS = {
    QAbstractButton: (_Key.Key_Space,),
    QAbstractItemView: (*_MOVING, _Key.Key_PageUp, _Key.Key_PageDown),
    QAbstractSlider: _MOVING[:-1],
    QAbstractSpinBox: _MOVING,
    QComboBox: _MOVING,
}


class KeyKeeper(QObject):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._watch)

    def _watch(self, before: QWidget | None, focused: QWidget | None) -> None:
        if focused and isinstance(focused, tuple(_NEEDS)):
            focused.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        overridable = event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent)
        if overridable and any(isinstance(watched, kind) and event.key() in keys for kind, keys in _NEEDS.items()):  # type: ignore[attr-defined]
            event.accept()
        return False
