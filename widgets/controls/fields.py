"""The control for a setting, made from its declaration."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFileDialog, QLineEdit, QSpinBox, QWidget

from draftscope.app.engine.options import ENTRIES
from draftscope.app.settings.declaration import AUTO, Setting
from draftscope.app.settings.schema import MAX_PROMPT_CHARACTERS
from draftscope.widgets.controls.basic import combo, literal, plain_tip, row, tool

Write = Callable[[Any], None]


@dataclass(frozen=True)
class Field:
    widget: QWidget
    show: Write  # without reporting a change


class _SpinBox(QSpinBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # it scrolls past


class _DoubleSpinBox(QDoubleSpinBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def _choice(setting: Setting, changed: Write) -> Field:
    entries = ENTRIES.get(setting.name, {})
    box = combo(setting.label, {name: entries[name].label if entries else name for name in setting.choices})
    box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToContents)
    for index, entry in enumerate(entries.values()):
        box.setItemData(index, plain_tip(entry.help), Qt.ItemDataRole.ToolTipRole)
    box.currentIndexChanged.connect(lambda: changed(box.currentData()))
    return Field(box, lambda value: box.setCurrentIndex(max(0, box.findData(value))))


def _number(setting: Setting, changed: Write) -> Field:
    low, high = setting.limits or (-(10**9), 10**9)
    box: Any = _SpinBox() if isinstance(setting.default, int) else _DoubleSpinBox()
    box.setRange(low - setting.allows_auto, high)
    box.setSingleStep(setting.step)
    box.setSpecialValueText(AUTO if setting.allows_auto else setting.lowest_means)
    box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    box.valueChanged.connect(lambda value: changed(AUTO if value < low else value))

    def show(value: Any) -> None:
        if (number := box.minimum() if value == AUTO else max(low, min(high, value))) != box.value():
            box.setValue(number)

    return Field(box, show)


def _text(setting: Setting, changed: Write) -> Field:
    edit = QLineEdit(placeholderText=setting.placeholder, maxLength=MAX_PROMPT_CHARACTERS)
    edit.setAccessibleName(setting.label)
    edit.textEdited.connect(changed)

    def show(value: str) -> None:
        if value != edit.text():
            edit.setText(value)

    def browse() -> None:
        if setting.path == "python file":
            chosen = QFileDialog.getOpenFileName(edit, setting.label, "", "Python (*.py)")[0]
        else:
            chosen = QFileDialog.getExistingDirectory(edit, setting.label)
        if chosen:
            changed(chosen)

    if setting.path is None:
        return Field(edit, show)
    more = tool("…")
    both = QWidget()
    more.setAccessibleName(f"Browse for the {setting.label.lower()}")
    more.clicked.connect(browse)
    both.setLayout(row(edit, more, grow=edit))
    both.setFocusProxy(edit)
    return Field(both, show)


def _switch(setting: Setting, changed: Write) -> Field:
    box = QCheckBox(literal(setting.label))
    box.toggled.connect(changed)
    return Field(box, box.setChecked)


def field_for(setting: Setting, changed: Write) -> Field:
    if setting.choices:
        field = _choice(setting, changed)
    elif isinstance(setting.default, bool):
        field = _switch(setting, changed)
    else:
        field = (_text if isinstance(setting.default, str) else _number)(setting, changed)
    field.widget.setAccessibleName(setting.label)
    field.widget.setToolTip(plain_tip(setting.help))

    def show(value: Any) -> None:
        field.widget.blockSignals(True)
        field.show(value)
        field.widget.blockSignals(False)

    return Field(field.widget, show)
