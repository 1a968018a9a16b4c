"""The controls behind each setting, read and written by the setting's name."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from app.models.hub.cache import cached_models
from app.settings import schema as limits
from app.settings.presets import catalogue
from app.settings.schema import DRAFTERS, TREE_DRAFTERS, Settings
from widgets.controls.basic import combo, row, tool

_AUTO = -1


class PathField(QWidget):
    """A name that can be typed, picked from a list, or browsed for."""

    changed = Signal()

    def __init__(self, name: str, browse: Callable[[QWidget], str], choices: list[str], placeholder: str = "") -> None:
        super().__init__()
        self.box = combo(name, {choice: choice for choice in choices}, editable=True)
        self.box.view().setMinimumWidth(self.box.view().sizeHintForColumn(0) + 40)
        if editor := self.box.lineEdit():
            editor.setPlaceholderText(placeholder)
        self.box.editTextChanged.connect(self.changed)
        more = tool("…")
        more.setAccessibleName(f"Browse for the {name.lower()}")
        more.clicked.connect(lambda: self.box.setEditText(browse(self) or self.box.currentText()))
        self.setLayout(row(self.box, more, grow=self.box))


def _folder(parent: QWidget) -> str:
    return QFileDialog.getExistingDirectory(parent, "Choose a folder")


def _python_file(parent: QWidget) -> str:
    return QFileDialog.getOpenFileName(parent, "Choose a drafter", "", "Python (*.py)")[0]


def _whole(low: int, high: int, lowest_means: str = "") -> QSpinBox:
    box = QSpinBox(minimum=low, maximum=high)
    box.setSpecialValueText(lowest_means)
    return box


def _decimal(low: float, high: float, step: float, lowest_means: str = "") -> QDoubleSpinBox:
    box = QDoubleSpinBox(minimum=low, maximum=high, singleStep=step)
    box.setSpecialValueText(lowest_means)
    return box


def new_fields() -> dict[str, tuple[str, QWidget]]:
    presets = [name for preset in catalogue().presets for name in (preset.settings.target, preset.settings.draft_model)]
    models = list(dict.fromkeys([*cached_models(), *filter(None, presets)]))
    fields: dict[str, tuple[str, QWidget]] = {
        "prompt": ("Prompt", QPlainTextEdit(tabChangesFocus=True)),
        "drafter": ("Drafter", combo("Drafter", DRAFTERS)),
        "k": ("Guesses", _whole(_AUTO, limits.MAX_K, "auto")),
        "oracle_error": ("Wrong share", _decimal(0, 1, 0.1)),
        "drafter_file": ("Drafter file", PathField("Drafter file", _python_file, [], "draft(token_ids, k)")),
        "target": ("Target", PathField("Target", _folder, models, "hub name or folder")),
        "draft_model": ("Draft model", PathField("Draft model", _folder, models, "hub name or folder")),
        "mtp_head": ("MTP head", PathField("MTP head", _folder, [], "its own, or the bundled one")),
        "draft_int8": ("Quantize the drafter", QCheckBox("Quantize the drafter")),
        "branches": ("Branches", _whole(1, limits.MAX_BRANCHES, "1 (a chain)")),
        "tree_nodes": ("Tree nodes", _whole(1, limits.MAX_TREE_NODES)),
        "max_new_tokens": ("New tokens", _whole(1, limits.MAX_NEW_TOKENS)),
        "temperature": ("Temperature", _decimal(0, 100, 0.1, "0 (greedy)")),
        "top_k": ("Top-k", _whole(0, 1_000_000, "off")),
        "top_p": ("Top-p", _decimal(0, 1, 0.05)),
        "min_p": ("Min-p", _decimal(0, 1, 0.05, "off")),
        "seed": ("Seed", _whole(0, limits.MAX_SEED)),
        "repetition_penalty": ("Repeat penalty", _decimal(0.01, 100, 0.05)),
        "system": (
            "System message",
            QLineEdit(placeholderText="the model's default", maxLength=limits.MAX_PROMPT_CHARACTERS),
        ),
        "raw": ("No chat template", QCheckBox("No chat template")),
        "device": ("Device", combo("Device", {name: name for name in limits.DEVICES})),
        "kernels": ("Kernels", combo("Kernels", {name: name for name in limits.KERNELS})),
    }
    for caption, widget in fields.values():
        widget.setAccessibleName(caption)
    return fields


def applies(name: str, settings: Settings) -> bool:
    drafter = settings.drafter
    conditions = {
        "k": drafter != "none",
        "oracle_error": drafter == "oracle",
        "drafter_file": drafter == "custom",
        "draft_model": drafter == "model",
        "mtp_head": drafter == "mtp",
        "draft_int8": drafter in TREE_DRAFTERS,
        "branches": drafter in TREE_DRAFTERS,
        "tree_nodes": settings.grows_trees,
    }
    return not settings.greedy if name in ("top_k", "top_p", "min_p", "seed") else conditions.get(name, True)


def on_change(widget: QWidget, slot: Callable[[], None]) -> None:
    signals = ("changed", "valueChanged", "toggled", "currentIndexChanged", "textChanged")
    next(getattr(widget, name) for name in signals if hasattr(widget, name)).connect(lambda *_: slot())


def _read(widget: Any) -> object:
    if isinstance(widget, PathField):
        return widget.box.currentText().strip()
    if isinstance(widget, QSpinBox | QDoubleSpinBox):
        return "auto" if widget.value() == _AUTO else widget.value()
    if isinstance(widget, QComboBox):
        return widget.currentData()
    if isinstance(widget, QCheckBox):
        return widget.isChecked()
    return widget.toPlainText() if isinstance(widget, QPlainTextEdit) else widget.text()


def write(widget: Any, value: Any) -> None:
    if isinstance(widget, PathField):
        widget.box.setEditText(value)
    elif isinstance(widget, QSpinBox | QDoubleSpinBox):
        clamped: Any = _AUTO if value == "auto" else max(widget.minimum(), min(widget.maximum(), value))
        widget.setValue(clamped)
    elif isinstance(widget, QComboBox):
        widget.setCurrentIndex(max(0, widget.findData(value)))
    elif isinstance(widget, QCheckBox):
        widget.setChecked(value)
    elif isinstance(widget, QPlainTextEdit):
        widget.setPlainText(value)
    else:
        widget.setText(value)


def read_settings(fields: dict[str, tuple[str, QWidget]], base: Settings) -> Settings:
    settings = replace(base, **{name: _read(widget) for name, (_, widget) in fields.items()})
    return settings if applies("branches", settings) else replace(settings, branches=1)
