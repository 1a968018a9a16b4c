"""A row of tabs for actions, with those that don't fit in a menu at its end."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QSize, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolButton, QWidget

from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import row, tool


class TabRow(QWidget):
    def __init__(self, name: str, actions: ActionSet, ids: Sequence[str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._tabs = {actions[each]: actions.tool(each, "tab") for each in ids}
        self.more = tool("More ▾")
        self._menu = QMenu(self)
        self.more.setObjectName("tab")
        self.more.setAccessibleName(f"More {name.lower()}")
        self.more.setMenu(self._menu)
        self.more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        layout = row(*self._tabs.values(), self.more, None)
        layout.setSpacing(0)
        self.setLayout(layout)
        for action in self._tabs:
            action.toggled.connect(self._fit)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def _fit(self) -> None:
        widths = {action: tab.sizeHint().width() for action, tab in self._tabs.items()}
        room = self.width()
        if sum(widths.values()) > room:
            room -= self.more.sizeHint().width()
        room -= sum(width for action, width in widths.items() if action.isChecked())  # that one always shows
        hidden = []
        for action, tab in self._tabs.items():
            room -= 0 if action.isChecked() else widths[action]
            tab.setVisible(room >= 0 or action.isChecked())
            if tab.isHidden():
                hidden.append(action)
        if hidden != self._menu.actions():
            for action in self._menu.actions():
                self._menu.removeAction(action)
            self._menu.addActions(hidden)
        self.more.setVisible(bool(hidden))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange:
            QTimer.singleShot(0, self, self._fit)  # once the tabs have their new type too
