"""The Setup panel: a preset, a prompt and a drafter, with the rest folded away."""

from msgspec.structs import replace
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QLineEdit,
    QProgressBar,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from app.analysis.labels import short_name
from app.models.hub.cache import is_local
from app.progress import Progress
from app.settings.presets import Preset, catalogue, default_preset
from app.settings.schema import Settings
from widgets.controls import fields
from widgets.controls.basic import Card, button, column, combo, holder, label, row, tool

_ALWAYS_SHOWN = ("drafter", "k", "oracle_error", "drafter_file")
_FROM_PRESET = ("target", "drafter", "draft_model", "draft_int8", "mtp_head", "k", "branches")


def _matching_preset(settings: Settings) -> Preset | None:
    candidates = [
        preset
        for preset in catalogue().presets
        if preset.settings.target == settings.target
        and (settings.drafter != "model" or preset.settings.draft_model == settings.draft_model)
    ]
    return min(candidates, key=lambda preset: preset.settings.drafter != settings.drafter, default=None)


def _footprint(preset: Preset | None, settings: Settings) -> str:
    needed = [settings.target, *([settings.draft_model] if settings.drafter == "model" else [])]
    missing = [short_name(name) for name in needed if name and not is_local(name)]
    if preset is None:
        return f"Run will download {' and '.join(missing)}." if missing else "Your own choice of models."
    download = (
        f"Run downloads up to {preset.download_gb:g} GB" if missing else f"Downloaded ({preset.download_gb:g} GB)"
    )
    return f"{download}. Needs {preset.memory_gb:g} GB of memory. {preset.caveat}".strip()


class SetupPanel(Card):
    run_requested = Signal()
    stop_requested = Signal()
    skip_requested = Signal()

    def __init__(self, settings: Settings | None) -> None:
        super().__init__()
        self.fields = fields.new_fields()
        self._models = ("", "", "")
        self.preset = combo("Preset", {preset.name: preset.title for preset in catalogue().presets})
        self.preset.setPlaceholderText("Your own models")
        self.preset.activated.connect(self._apply_preset)
        self.footprint = label(role="note", wrap=True)
        examples = catalogue().examples
        self.example = combo(
            "Example prompt",
            {each.prompt: f"{each.title} ({'easy' if each.easy else 'hard'} to guess)" for each in examples},
        )
        self.example.setPlaceholderText("Your own prompt")
        self.example.activated.connect(lambda: fields.write(self.fields["prompt"][1], self.example.currentData()))
        self.baseline = QCheckBox("Compare with plain")

        self._forms: dict[str, QFormLayout] = {}
        self._captions: dict[str, QWidget] = {}
        basic = self._form(_ALWAYS_SHOWN)
        self.more = holder(self._form(tuple(name for name in self.fields if name not in (*_ALWAYS_SHOWN, "prompt"))))
        self.more.hide()
        self.unfold = tool("More settings", checkable=True)
        self.unfold.setSizePolicy(self.preset.sizePolicy())
        self.unfold.toggled.connect(self.more.setVisible)
        prompt = self.fields["prompt"][1]
        prompt.setMinimumHeight(90)
        prompt.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        top = (
            label("Models", "heading"),
            self.preset,
            self.footprint,
            label("Prompt", "heading"),
            self.example,
            prompt,
        )
        form = holder(column(*top, basic, self.baseline, self.unfold, self.more, grow=prompt))
        form.setObjectName("form")
        scroll = QScrollArea(widgetResizable=True)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(form)

        self.run_button = button("Run", self.run_requested.emit, primary=True)
        self.stop_button = button("Stop", self.stop_requested.emit)
        self.skip_button = button("Skip", self.skip_requested.emit)
        self.status, self.bar = label(role="note", wrap=True), QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        actions = row(self.run_button, self.stop_button, grow=self.run_button)
        self.setLayout(
            column(
                scroll, row(self.status, self.skip_button, grow=self.status), self.bar, actions, grow=scroll, margin=8
            )
        )

        self.set_settings(settings or replace(default_preset().settings, prompt=examples[0].prompt))
        for _, widget in self.fields.values():
            fields.on_change(widget, self._follow_fields)
        self.set_busy(False)

    def _form(self, names: tuple[str, ...]) -> QFormLayout:
        form = QFormLayout()
        form.setContentsMargins(0, 0, 0, 0)
        for name in names:
            caption, widget = self.fields[name]
            self._forms[name] = form
            if isinstance(widget, fields.PathField | QLineEdit):  # too long to stand beside a caption
                self._captions[name] = label(caption)
                form.addRow(self._captions[name])
            if name in self._captions or isinstance(widget, QCheckBox):
                form.addRow(widget)
            else:
                widget.setMinimumWidth(60)
                form.addRow(label(caption), widget)
        return form

    def settings(self) -> Settings:
        return fields.read_settings(self.fields, Settings())

    def set_settings(self, settings: Settings) -> None:
        for name, (_, widget) in self.fields.items():
            fields.write(widget, getattr(settings, name))
        self._follow_fields()

    def _apply_preset(self, index: int) -> None:
        chosen = catalogue().presets[index].settings
        self.set_settings(replace(self.settings(), **{name: getattr(chosen, name) for name in _FROM_PRESET}))

    def _follow_fields(self) -> None:
        settings = self.settings()
        for name, form in self._forms.items():
            for widget in filter(None, (self.fields[name][1], self._captions.get(name))):
                form.setRowVisible(widget, fields.applies(name, settings))
        self.example.setCurrentIndex(self.example.findData(settings.prompt))
        models = (settings.target, settings.drafter, settings.draft_model)
        if models != self._models:
            preset = _matching_preset(settings)
            if self._models[2] not in ("", settings.draft_model) and preset is None:
                fields.write(self.fields["draft_int8"][1], False)  # a user's own draft is left as it is unless they ask
            self._models = models
            self.preset.setCurrentIndex(self.preset.findData(preset.name) if preset else -1)
            self.footprint.setText(_footprint(preset, settings))

    def set_busy(self, busy: bool) -> None:
        self.run_button.setEnabled(not busy)
        self.stop_button.setEnabled(busy)
        for widget in (self.status, self.bar):
            widget.setVisible(busy)
        self.skip_button.hide()
        self.footprint.setText(_footprint(_matching_preset(self.settings()), self.settings()))

    def show_progress(self, progress: Progress, skippable: bool) -> None:
        self.status.setText(progress.message)
        self.bar.setValue(round(20 * (progress.fraction or 0)) * 5)  # coarse, so that it seldom repaints
        self.skip_button.setVisible(skippable)
