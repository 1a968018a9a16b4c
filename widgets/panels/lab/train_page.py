"""The lab's page for training: a target, a time budget and a text in, and curves, a card and a head out."""

from itertools import takewhile
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDoubleSpinBox, QFileDialog, QGridLayout, QProgressBar, QStackedWidget, QWidget

from draftscope.app.analysis.labels import counted, harmless, percent, short_name
from draftscope.app.engine.options import SETTINGS
from draftscope.app.models.learned.card import HeadCard
from draftscope.app.session.session import Session
from draftscope.app.trace.metrics import ratio
from draftscope.app.training.request import HEAD_LABELS, MINUTES_LIMITS
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import (
    ElidedLabel,
    button,
    column,
    combo,
    holder,
    label,
    literal,
    plain_tip,
    restyle,
    row,
)
from draftscope.widgets.drawing.theme import Theme
from draftscope.widgets.drawing.training_charts import HitRateChart, LossChart
from draftscope.widgets.panels.model_picker import ModelPicker

_PROMPT_FILES = "Prompts or chats (*.json *.jsonl *.csv *.tsv *.txt);;All files (*)"
_SOURCES = {
    "templated": "Templated prompts",
    "library": "My chats in the library",
    "file": "",
    "": "A prompt set or my chats, from a file…",
}
_STAGES = {
    "1  Write": "The target answers the prompts, for up to half of the time.",
    "2  Train": "A head of one layer learns to guess those answers. Its curves appear here.",
    "3  Measure": "It guesses on prompts that it never saw, and is then ready to use.",
}
_OF_THE_CURVES = "On the training text. A guess counts only where those before it were right."
_REDRAW_MS = 500  # the charts share the processor with the training
_LONGEST_NAME = 32


def card_words(card: HeadCard) -> str:
    minutes = f"{card.text_minutes + card.training_minutes:.1f} minutes"
    trained = f"The {HEAD_LABELS[card.kind]} for {short_name(card.target)} learned from {card.training_tokens:,} tokens"
    if not card.held_out_judged:
        return f"{trained} in {minutes}. Its hit rate hasn't been measured."
    return f"{trained} in {minutes}. Its hit rate on {counted(card.held_out_prompts, 'prompt')} that it never saw:"


def _introduction() -> QWidget:
    stages = row(margin=12)
    stages.setSpacing(30)
    for name, words in _STAGES.items():
        title = label(name, "display")
        text = label(words, "prose", wrap=True)
        title.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        text.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        stages.addLayout(column(title, text, grow=text), 1)
    note = label("You can stop at any time, and resume later.", "aside")
    note.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return holder(column(None, holder(stages), note, None))


class _Figures(QWidget):
    """The card's hit rates, as a row of tiles."""

    def __init__(self) -> None:
        super().__init__()
        self._tiles = row()
        self.setLayout(self._tiles)

    def show_card(self, card: HeadCard | None) -> None:
        while (item := self._tiles.takeAt(0)) and (tile := item.widget()):
            tile.hide()
            tile.deleteLater()
        counts = zip(card.held_out_accepted, card.held_out_judged, strict=False) if card else ()
        for depth, (accepted, judged) in enumerate(takewhile(lambda pair: pair[1], counts), 1):
            rate = label(percent(ratio(accepted, judged)), "display")
            words = label(f"guess {depth}: {accepted:,} of {judged:,}", "note")
            for each in (rate, words):
                each.setAlignment(Qt.AlignmentFlag.AlignCenter)
            self._tiles.addWidget(holder(lines := column(rate, words)), 1)
            lines.setSpacing(0)


class TrainPage(QWidget):
    def __init__(self, session: Session, actions: ActionSet) -> None:
        super().__init__()
        self._session = session
        self._training = session.lab.training
        self._card: HeadCard | None = None
        self._form = holder(self._new_form())

        self.loss = LossChart()
        self.hit_rates = HitRateChart()
        self.introduction = _introduction()
        charts = holder(row(self.loss, self.hit_rates))
        self._stack = QStackedWidget()
        self._stack.addWidget(self.introduction)
        self._stack.addWidget(holder(column(charts, label(_OF_THE_CURVES, "note", wrap=True), grow=charts)))

        self.summary = label(role="prose", wrap=True)
        self.figures = _Figures()
        self.status = ElidedLabel("aside")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress of the training")
        self.start_button = button("", self._training.start)
        self.stop_button = actions.button("stop")
        self.use_button = button("Use this head", self._use_head, primary=True)
        buttons = row(self.status, self.start_button, self.stop_button, self.use_button, grow=self.status)
        self.setLayout(column(self._form, self._stack, self.summary, self.figures, buttons, self.bar, grow=self._stack))

        self._redraw = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        self._redraw.timeout.connect(self._show_curves)
        self._training.advanced.connect(self._redraw_soon)
        for signal in (self._training.changed, session.jobs.changed, session.setup.changed):
            signal.connect(self._follow)
        session.jobs.progressed.connect(self._follow_progress)
        self._follow()

    def _new_form(self) -> QGridLayout:
        training = self._training
        self.kind = combo("Kind of head", HEAD_LABELS)
        self.source = combo("Text", {})
        self.kind.activated.connect(lambda: training.choose(kind=self.kind.currentData()))
        self.source.activated.connect(self._choose_source)
        self.target = button("", lambda: ModelPicker(self, self._session, SETTINGS["target"]).open())
        self.target.setAccessibleName("Target to train for")
        self.minutes = QDoubleSpinBox(decimals=1, suffix=" minutes")
        self.minutes.setRange(0.1, MINUTES_LIMITS[1])
        self.minutes.setAccessibleName("Time budget")
        self.minutes.setToolTip(plain_tip("For the whole job, with the time that it has had already."))
        self.minutes.valueChanged.connect(lambda minutes: training.choose(minutes=minutes))
        self.folder = ElidedLabel()
        self.folder.setAccessibleName("Folder")
        grid = QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        lines = (
            (label("Kind"), self.kind, label("Target"), self.target, label("Time"), self.minutes),
            (label("Text"), self.source, label("Folder"), self.folder, None, button("Choose…", self._choose_folder)),
        )
        for line, widgets in enumerate(lines):
            for place, widget in enumerate(widgets):
                if widget:
                    grid.addWidget(widget, line, place, 1, 2 if widget is self.folder else 1)
        grid.setColumnStretch(1, 2)
        grid.setColumnStretch(3, 3)
        return grid

    def set_theme(self, theme: Theme) -> None:
        self.loss.set_theme(theme)
        self.hit_rates.set_theme(theme)

    def _choose_source(self) -> None:
        if source := self.source.currentData():
            self._training.choose(source=source)
        elif name := QFileDialog.getOpenFileName(self, "Choose a file of prompts or chats", "", _PROMPT_FILES)[0]:
            self._training.choose_prompts(Path(name))
        self._show_choices()

    def _choose_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Choose the head's folder, or that of a job to resume"):
            self._training.choose_folder(Path(name))

    def _use_head(self) -> None:
        self._training.use_head()
        self._session.show_page("watch")
        self._session.setup.prompt_wanted.emit()

    def _show_choices(self) -> None:
        training = self._training
        choices = self._training.choices
        self.kind.setCurrentIndex(self.kind.findData(choices.kind))
        self.source.clear()
        for source, text in (_SOURCES | {"file": harmless(Path(choices.prompts_file).name)}).items():
            if text:
                self.source.addItem(text, source)
        self.source.setCurrentIndex(self.source.findData(choices.source))
        self.target.setText(literal(short_name(training.target)[:_LONGEST_NAME] or "Choose a model") + "  ▾")
        self.minutes.blockSignals(True)
        self.minutes.setValue(choices.minutes)
        self.minutes.blockSignals(False)
        self.folder.setText(str(training.folder))
        self.folder.setToolTip(plain_tip(str(training.folder)))

    def _redraw_soon(self) -> None:
        if not self._redraw.isActive():
            self._redraw.start()

    def _show_curves(self) -> None:
        points = self._training.points
        self._stack.setCurrentIndex(int(len(points) > 1))
        self.loss.show_points(points)
        self.hit_rates.show_points(points)

    def _follow(self) -> None:
        training = self._training
        card = self._training.card
        running = self._training.job is not None
        self._show_choices()
        self._show_curves()
        self._form.setEnabled(not running)
        if card != self._card:
            self._card = card
            self.figures.show_card(card)
        self.summary.setText(card_words(card) if card else "")
        for widget in (self.summary, self.figures, self.use_button):
            widget.setVisible(card is not None)
        self.start_button.setText("Train further" if card else "Resume" if training.has_saved_work else "Start")
        restyle(self.start_button, "primary", card is None)
        self.start_button.setVisible(not running and (card is None or training.has_saved_work))
        self.start_button.setEnabled(not self._session.jobs.busy)
        self.stop_button.setVisible(self._session.jobs.busy)
        self.bar.setVisible(running)
        self._follow_progress()

    def _follow_progress(self) -> None:
        training = self._training
        jobs = self._session.jobs
        if training.job:
            self.status.setText(jobs.progress.message)
            self.bar.setValue(round(100 * (jobs.progress.fraction or 0)))
        elif jobs.busy:
            self.status.setText("Something else is running.")
        elif training.card:
            self.status.setText("To train it further, first raise the time." if training.has_saved_work else "")
        else:
            self.status.setText("This folder holds an unfinished job." if training.has_saved_work else "")
