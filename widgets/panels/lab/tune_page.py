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
from draftscope.app.session.lab import Lab
from draftscope.app.tuning.chart import chart_of
from draftscope.app.tuning.results import MINUTES_LIMITS, TuneResult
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
    """The lab's choices for tuning, under its latest result."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self.result: TuneResult | None = None
        self.minutes = QDoubleSpinBox(decimals=1, suffix=" minutes")
        self.minutes.setRange(_SHORTEST_MINUTES, MINUTES_LIMITS[1])
        self.minutes.setAccessibleName("Time budget")
        self.llama_server = _line("llama-server", "Draftscope, or the path of your llama-server")
        self.llama_arguments = _line("Flags for llama-server", "its flags, such as -ngl 99")
        self.as_watched = QCheckBox("Watched chats keep their own sampling")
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
        self._introduction = label(_INTRODUCTION, "prose", wrap=True)
        self._introduction.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._introduction.setMargin(24)
        self._stack = QStackedWidget()
        self._stack.addWidget(self._introduction)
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
        self._follow()

        self.minutes.valueChanged.connect(lambda minutes: lab.set_tuning(minutes=minutes))
        self.llama_server.textChanged.connect(lambda text: lab.set_tuning(llama_server=text))
        self.llama_arguments.textChanged.connect(lambda text: lab.set_tuning(llama_arguments=text))
        self.as_watched.clicked.connect(lambda ticked: lab.set_tuning(as_watched=ticked))
        lab.changed.connect(self._follow)

    def set_theme(self, theme: Theme) -> None:
        self.chart.set_theme(theme)

    def _follow(self) -> None:
        choices = self._lab.tuning_choices
        if self.minutes.value() != choices.minutes:
            self.minutes.setValue(choices.minutes)
        for line, text in ((self.llama_server, choices.llama_server), (self.llama_arguments, choices.llama_arguments)):
            if line.text() != text:  # setting it would move the cursor
                line.setText(text)
        self.llama_arguments.setEnabled(bool(choices.llama_server.strip()))
        self.as_watched.setChecked(choices.as_watched)
        if self._lab.tuning is not self.result:
            self.show_result(self._lab.tuning)

    def show_result(self, result: TuneResult | None) -> None:
        self.result = result
        charted = result is not None and bool(result.candidates)
        self._stack.setCurrentWidget(self.chart if charted else self._introduction)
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
