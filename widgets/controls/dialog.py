"""A question with a few fields. It doesn't block the event loop."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QWidget

from draftscope.widgets.controls.basic import column, label


class FormDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, intro: str, entries: dict[str, QWidget], verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        form = QFormLayout()
        for caption, widget in entries.items():
            widget.setAccessibleName(caption)
            form.addRow(label(caption), widget)
        buttons = QDialogButtonBox()
        # The standard one brings an icon.
        self.cancel = buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self.confirm = confirm = buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        confirm.setObjectName("primary")
        confirm.setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.setLayout(column(label(intro, wrap=True), form, buttons, margin=14))
        self.setMinimumWidth(min(parent.window().width(), 34 * parent.fontMetrics().height()))
