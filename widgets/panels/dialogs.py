"""The two questions that the window asks. Neither blocks the event loop."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from app.analysis.labels import short_name
from app.settings.schema import Settings
from app.trace.cursor import Frame
from widgets.controls import fields
from widgets.controls.basic import column, combo, label

_CONTEXT_TOKENS = 12


class _Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str, intro: str, entries: dict[str, QWidget], verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        form = QFormLayout()
        for caption, widget in entries.items():
            widget.setAccessibleName(caption)
            form.addRow(label(caption), widget)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.setLayout(column(label(intro, wrap=True), form, buttons, margin=14))
        self.setMinimumWidth(min(parent.width(), 34 * parent.fontMetrics().height()))


class WhatIfDialog(_Dialog):
    def __init__(self, parent: QWidget, frame: Frame, settings: Settings) -> None:
        trace, self.round_index = frame.trace, max(0, frame.round_index)
        self._settings = settings
        self.guess = QLineEdit(placeholderText="optional; a new word starts with a space")
        self.fields = {name: field for name, field in fields.new_fields().items() if name in ("drafter", "k")}
        for name, (_, widget) in self.fields.items():
            fields.write(widget, getattr(settings, name))
        so_far = trace.text_of(trace.tokens[: trace.totals[self.round_index].emitted + 1][-_CONTEXT_TOKENS:])
        intro = (
            f"Goes on from round {self.round_index + 1} as a new run, on {short_name(trace.header.target.name)}, "
            f"which is downloaded and loaded if need be. The text so far ends:\n\n…{so_far}▌\n"
        )
        super().__init__(parent, "What if", intro, {"Your guess": self.guess, **dict(self.fields.values())}, "Run")

    def settings(self) -> Settings:
        return fields.read_settings(self.fields, self._settings)


class StepDialog(_Dialog):
    def __init__(self, parent: QWidget, titles: list[str]) -> None:
        self.lesson = combo("Lesson", {title: title for title in titles or ["My lesson"]}, editable=True)
        self.text = QPlainTextEdit(tabChangesFocus=True)
        intro = (
            "The step keeps this run, this position and these views. Names in braces, such as {speed_up}, "
            "{hit_rate}, {guess} or {pass_time}, are filled in from the run."
        )
        super().__init__(
            parent, "Add this view as a step", intro, {"Lesson": self.lesson, "What to say": self.text}, "Add"
        )
