"""The lab's page for tuning: a time budget in, and a verdict, a chart and flags out."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QLineEdit,
    QSizePolicy,
    QStackedWidget,
    QWidget,
)

from draftscope.app.analysis.labels import harmless
from draftscope.app.errors import BadInputError
from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning.arguments import split_arguments
from draftscope.app.tuning.chart import chart_of
from draftscope.app.tuning.results import DEFAULT_MINUTES, MINUTES_LIMITS, RECORDED_SETTINGS, TuneRequest, TuneResult
from draftscope.widgets.controls.basic import button, column, combo, holder, label, row
from draftscope.widgets.drawing.result_chart import ResultChart
from draftscope.widgets.drawing.theme import Theme

_INTRODUCTION = (
    "Tuning tries every drafter that fits your target, ranks their settings, and races the best against plain "
    "decoding. It ends with one verdict and the flags to copy. Name your own llama-server to have it measured there."
)
_SHORTEST_MINUTES = 0.5


def _line(name: str, placeholder: str) -> QLineEdit:
    line = QLineEdit(placeholderText=placeholder)
    line.setAccessibleName(name)
    return line


class TunePage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.result: TuneResult | None = None
        self.minutes = QDoubleSpinBox(decimals=1, suffix=" minutes")
        self.minutes.setRange(_SHORTEST_MINUTES, MINUTES_LIMITS[1])
        self.minutes.setValue(DEFAULT_MINUTES)
        self.minutes.setAccessibleName("Time budget")
        self.llama_server = _line("llama-server", "Draftscope, or the path of your llama-server")
        self.llama_arguments = _line("Flags for llama-server", "its flags, such as -ngl 99")
        self.llama_arguments.setEnabled(False)
        self.llama_server.textChanged.connect(lambda text: self.llama_arguments.setEnabled(bool(text.strip())))
        self.as_watched = QCheckBox("Watched chats keep their own sampling")
        self.as_watched.setChecked(True)
        self.as_watched.setToolTip("Otherwise they are run with the sampling in your settings, as other prompts are.")
        controls = row(
            label("Time"),
            self.minutes,
            label("Measure on"),
            self.llama_server,
            button("Browse…", self._browse),
            self.llama_arguments,
        )
        for widget, stretch in ((self.llama_server, 3), (self.llama_arguments, 2)):
            controls.setStretchFactor(widget, stretch)

        self.verdict = label(role="prose", wrap=True)
        self.notes = label(role="note", wrap=True)
        self.verdict.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.chart = ResultChart("Speed-up by guesses")
        introduction = label(_INTRODUCTION, "prose", wrap=True)
        introduction.setAlignment(Qt.AlignmentFlag.AlignCenter)
        introduction.setMargin(24)
        self._stack = QStackedWidget()
        self._stack.addWidget(introduction)
        self._stack.addWidget(self.chart)

        self.engine = combo("Engine", {})
        self.engine.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.engine.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.engine.currentIndexChanged.connect(self._show_flags)
        self.flags = label(wrap=True)
        self.remark = label(role="note", wrap=True)
        self.flags.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.copy_button = button("Copy", self._copy)
        self._copying = holder(column(row(self.engine, self.flags, self.copy_button, grow=self.flags), self.remark))
        self.setLayout(
            column(self.verdict, self._stack, self.notes, self._copying, controls, self.as_watched, grow=self._stack)
        )
        self.show_result(None)

    def set_theme(self, theme: Theme) -> None:
        self.chart.set_theme(theme)

    def plan(self, settings: Settings, prompts: list[Prompt], folders: tuple[str, ...] = ()) -> TuneRequest:
        """`folders` are the user's own folders of models."""
        binary = self.llama_server.text().strip()
        try:
            arguments = split_arguments(self.llama_arguments.text()) if binary else ()
        except ValueError as error:
            raise BadInputError(f"Can't read the flags for llama-server: {error}.") from error
        overrides = () if self.as_watched.isChecked() else RECORDED_SETTINGS
        return TuneRequest(
            settings, prompts, self.minutes.value(), binary, arguments, folders=folders, overrides=overrides
        )

    def show_result(self, result: TuneResult | None) -> None:
        self.result = result
        charted = result is not None and bool(result.candidates)
        self._stack.setCurrentIndex(int(charted))
        if result and charted:
            self.chart.show_result(chart_of(result))
        pending = "No verdict yet: the leaders still have to race against plain decoding."
        self.verdict.setText(harmless(result.verdict or pending) if result else "")
        self.verdict.setVisible(result is not None)
        notes = [*result.notes, f"Measured with {result.engine}."] if result else []
        self.notes.setText(harmless(" ".join(notes))[:900])
        self.notes.setVisible(result is not None)
        self.engine.clear()
        for flags in result.flags if result and result.pays else ():
            self.engine.addItem(f"{flags.engine} ({'measured' if flags.measured else 'not measured there'})")
        self._copying.setVisible(self.engine.count() > 0)

    def _show_flags(self, index: int) -> None:
        flags = self.result.flags[index] if self.result and index >= 0 else None
        self.flags.setText(flags.text if flags else "")
        self.remark.setText(harmless(flags.remark) if flags else "")
        self.remark.setVisible(bool(self.remark.text()))
        self.copy_button.setEnabled(bool(self.flags.text()))
        self.copy_button.setText("Copy")

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.flags.text())
        self.copy_button.setText("Copied")

    def _browse(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Choose llama-server")[0]:
            self.llama_server.setText(name)
