"""Asks which drafter the run on show is to be replayed through."""

from functools import partial
from typing import Any

from msgspec.structs import replace
from PySide6.QtWidgets import QFormLayout, QWidget

from draftscope.app.analysis.labels import short_name
from draftscope.app.engine.choosing import drafter_for, with_drafter
from draftscope.app.engine.options import SETTINGS, applies
from draftscope.app.engine.replay.request import CHOICES
from draftscope.app.session.session import Session
from draftscope.app.settings.declaration import Setting
from draftscope.widgets.controls.basic import button, literal, plain_tip
from draftscope.widgets.controls.dialog import FormDialog
from draftscope.widgets.controls.fields import Field, field_for
from draftscope.widgets.panels.model_picker import ModelPicker

_TARGET = SETTINGS["target"]
_DRAFTING = [each for each in CHOICES if each.section != "machine" and each.name not in ("target", "draft_int8")]
_TARGET_HELP = "Gives its tokenizer and chat template. Its weights are loaded only for a drafter that reads them."


class ReplayDialog(FormDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        self._session = session
        self.settings = session.replaying.settings
        self.fields = {setting: self._field(setting) for setting in (*_DRAFTING, _TARGET)}
        on_server = session.replaying.original.header.settings.server
        intro = (
            "Forces this run's own text through a drafter on this machine, and shows what it would have guessed. "
            f"The guesses are ours, and not {'the server’s' if on_server else 'the run’s own'}. Nothing is timed.\n"
        )
        entries = {setting.label: field.widget for setting, field in self.fields.items()}
        super().__init__(parent, "Replay through a drafter", intro, entries, "Replay")
        self.fields[_TARGET].widget.setToolTip(plain_tip(_TARGET_HELP))
        self.accepted.connect(lambda: session.replaying.replay(self.settings))
        self._follow()

    def _field(self, setting: Setting) -> Field:
        if setting.path != "model":
            return field_for(setting, partial(self.set, setting.name))
        picker = button("", partial(self._pick, setting))
        picker.setAutoDefault(False)

        def show(name: str) -> None:
            if setting is _TARGET:
                name = self._session.replaying.target_for(self.settings)
            unnamed = "Optional: for its tokenizer" if setting is _TARGET else "Choose a model"
            picker.setText(f"{literal(short_name(name)) or unnamed}  ▾")

        return Field(picker, show)

    def _pick(self, setting: Setting) -> None:
        settings = replace(self.settings, target=self._session.replaying.target_for(self.settings))
        picker = ModelPicker(
            self.parentWidget() or self, self._session, setting, settings, partial(self.set, setting.name)
        )
        picker.setParent(self, picker.windowFlags())  # it is sized by the window, and lies over this dialog
        picker.open()

    def set(self, name: str, value: Any) -> None:
        settings = self.settings
        if name == "drafter":
            settings = with_drafter(
                replace(settings, target=self._session.replaying.original.header.target.name), value
            )
            settings = replace(settings, target=self.settings.target)
        elif name == "draft_model":
            settings = replace(settings, drafter=drafter_for(value) or settings.drafter)
        self.settings = settings.with_values({name: value})
        self._follow()

    def _follow(self) -> None:
        form = self.findChild(QFormLayout)
        assert form is not None
        for setting, field in self.fields.items():
            field.show(self.settings.value(setting))
            form.setRowVisible(field.widget, applies(setting, self.settings))
        self.adjustSize()
