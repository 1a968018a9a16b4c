"""Asks before the window closes on work that couldn't be saved."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from draftscope.widgets.controls.basic import button, column, label, row

_LISTED = 3


class UnsavedDialog(QDialog):
    """The question about unsaved work. It is accepted if the work is to be given up."""

    def __init__(self, parent: QWidget, work: Sequence[str], save_elsewhere: Callable[[], None]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Not saved")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        lines = [f"•  {each}" for each in work[:_LISTED]]
        if len(work) > _LISTED:
            lines.append(f"•  and {len(work) - _LISTED} more")
        self.message = label("\n".join(["This couldn't be saved, and is lost if you close:", *lines]), wrap=True)

        def save() -> None:
            self.reject()
            save_elsewhere()

        self.discard = button("Close without saving", self.accept)
        self.save = button("Save elsewhere…", save, primary=True)
        buttons = row(self.discard, None, button("Cancel", self.reject), self.save)
        self.setLayout(column(self.message, buttons, margin=14))
        self.save.setDefault(True)
        self.save.setFocus()
        self.setMinimumWidth(min(parent.width(), 34 * parent.fontMetrics().height()))
