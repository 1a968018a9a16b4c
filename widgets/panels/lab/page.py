"""The lab's page: pick a question, see a real result, and measure it on your own models."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFileDialog, QListWidget, QProgressBar, QStackedWidget

from app.analysis.labels import short_name
from app.drafters.registry import check_options
from app.engine.worker import experiment_job
from app.errors import DraftscopeError
from app.experiments.results import BENCHMARK_TOKENS, QUESTIONS, Plan, Result, bundled_result
from app.progress import Progress
from app.settings.prompts import Prompt, benchmark_prompts, read_prompts
from app.settings.schema import Settings
from widgets.controls.basic import Card, button, column, combo, holder, label, row
from widgets.panels.lab.bench import BenchTable
from widgets.panels.lab.calculator import Calculator
from widgets.panels.lab.chart import ResultChart
from widgets.shell.jobs import Jobs
from widgets.shell.playback import Playback

_TOPICS = QUESTIONS | {"bench": "Benchmark", "calculator": "Calculator (theory)"}
_SOURCES = {"benchmark": "The benchmark's ten prompts", "setup": "The prompt in Setup", "file": "Prompts from a file…"}


class LabPage(Card):
    def __init__(self, playback: Playback, jobs: Jobs, current_settings: Callable[[], Settings]) -> None:
        super().__init__()
        self._playback, self._jobs, self._current_settings = playback, jobs, current_settings
        self.measured: dict[str, Result] = {}
        self._presented: Result | None = None
        self._accepting = False
        self.topics = QListWidget()
        self.topics.setWordWrap(True)
        self.topics.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.topics.setSpacing(4)
        self.topics.setAccessibleName("Experiments")
        self.topics.addItems(list(_TOPICS.values()))
        self.heading, self.provenance = label(role="heading"), label(role="note", wrap=True)
        self.conclusion, self.status = label(role="prose", wrap=True), label(role="note", wrap=True)
        self.chart, self.table, self.calculator = ResultChart(), BenchTable(), Calculator(playback)
        self._stack = QStackedWidget()
        for page in (self.chart, self.table, self.calculator):
            self._stack.addWidget(page)

        self.group = combo("Series", {})
        self.group.activated.connect(self._draw)
        self.source = combo("Prompts", _SOURCES)
        self.accept_all = QCheckBox("Accept every guess")
        self.accept_all.toggled.connect(self._show_topic)
        self.run_button, self.stop_button = (
            button("Run on my models", self.run, primary=True),
            button("Stop", jobs.stop),
        )
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress of the experiment")
        self.controls = holder(
            column(row(self.source, self.accept_all, self.run_button, self.stop_button), self.status, self.bar)
        )
        main = holder(
            column(
                row(self.heading, None, self.group),
                self.provenance,
                self._stack,
                self.conclusion,
                self.controls,
                grow=self._stack,
            )
        )
        self.setLayout(row(self.topics, main, grow=main, margin=10))

        self.topics.currentRowChanged.connect(self._show_topic)
        self.topics.setCurrentRow(0)
        jobs.result_arrived.connect(self._take)
        jobs.progressed.connect(self._show_progress)
        jobs.busy_changed.connect(self._set_busy)
        playback.state_changed.connect(self._follow_theme)
        self._set_busy(jobs.busy)
        self._follow_theme(force=True)

    @property
    def topic(self) -> str:
        return list(_TOPICS)[self.topics.currentRow()]

    def visible_chart(self) -> ResultChart:
        return self.calculator.chart if self._stack.currentWidget() is self.calculator else self.chart

    def _follow_theme(self, force: bool = False) -> None:
        theme = self._playback.theme
        if force or theme != self.chart.theme:
            self.topics.setFixedWidth(15 * theme.unit)
            self.chart.set_theme(theme)
            self.calculator.chart.set_theme(theme)

    def present(self, result: Result | None) -> None:
        """For a lesson: one result, and no controls. None brings the lab back."""
        self._presented = result
        self.topics.setVisible(result is None)
        self._show_topic()

    def _key(self, topic: str, accept_all: bool) -> str:
        return "lossless-broken" if topic == "lossless" and accept_all else topic

    def _show_topic(self) -> None:
        topic = self._presented.experiment if self._presented else self.topic
        self.heading.setText(_TOPICS[topic])
        self._stack.setCurrentWidget({"bench": self.table, "calculator": self.calculator}.get(topic, self.chart))
        self.controls.setVisible(topic != "calculator" and not self._presented)
        self.conclusion.setVisible(topic != "calculator" and not self._presented)
        self.accept_all.setVisible(topic == "lossless")
        self.provenance.setVisible(topic in QUESTIONS)
        self.group.hide()
        if topic not in QUESTIONS:
            self.conclusion.setText(self.table.conclusion())
            return
        key = self._key(topic, self.accept_all.isChecked())
        own = None if self._presented else self.measured.get(key)
        result = self.chart.result = self._presented or own or bundled_result(key)
        origin = "Bundled result" if own is None else "Your result" if own.complete else "Your result, incomplete"
        self.provenance.setText(f"{origin}: {short_name(result.target)} on {result.machine}.")
        self.conclusion.setText(result.conclusion)
        groups = dict.fromkeys(each.name.partition(": ")[0] for each in result.series if ": " in each.name)
        chosen = self.group.currentData()
        self.group.clear()
        self.group.addItem("All prompts together", "")
        for group in groups:
            self.group.addItem(f"By kind of prompt: {group}", f"{group}: ")
        self.group.setCurrentIndex(max(0, self.group.findData(chosen)))
        self.group.setVisible(bool(groups) and not self._presented)
        self._draw()

    def _draw(self) -> None:
        if self.chart.result:
            self.chart.show_result(self.chart.result, self.group.currentData() or "")

    def _prompts(self, settings: Settings) -> list[Prompt]:
        if self.source.currentData() == "file":
            name = QFileDialog.getOpenFileName(self, "Choose a file of prompts")[0]
            return read_prompts(Path(name)) if name else []
        return benchmark_prompts() if self.source.currentData() == "benchmark" else [Prompt(settings.prompt)]

    def run(self) -> None:
        settings = self._current_settings()
        settings = replace(settings, max_new_tokens=min(settings.max_new_tokens, BENCHMARK_TOKENS))
        try:
            check_options(settings)
            prompts = self._prompts(settings)
        except DraftscopeError as error:
            self._jobs.failed.emit(str(error))
            return
        if prompts:
            if self.topic == "bench":
                self.table.reset_results()
            self._playback.set_playing(False)  # drawing would get into the timings
            self._accepting = self.accept_all.isChecked()
            self._jobs.start(experiment_job(self.topic, Plan(settings, prompts, accept_all=self._accepting)))

    def _take(self, result: object) -> None:
        if isinstance(result, Result):
            self.measured[self._key(result.experiment, self._accepting)] = result
        elif isinstance(result, tuple):
            self.table.add(*result)
        self._show_topic()

    def _set_busy(self, busy: bool) -> None:
        self.run_button.setEnabled(not busy)
        for widget in (self.stop_button, self.status, self.bar):
            widget.setVisible(busy)

    def _show_progress(self, progress: Progress) -> None:
        self.status.setText(progress.message)
        self.bar.setValue(round(100 * (progress.fraction or 0)))
