"""This sitting's runs, and what the one on show was made with."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QListWidget, QWidget

from app.analysis.labels import short_name
from app.analysis.race import run_title
from app.library.recordings import TITLES
from app.trace.events import ModelInfo
from app.trace.trace import Trace
from widgets.controls.basic import button, column, label, row


def _described(role: str, model: ModelInfo) -> str:
    return f"{role}: {short_name(model.name)[:80]}" + (f"\n   kernel: {model.kernel[:80]}" if model.kernel else "")


def _list(name: str) -> QListWidget:
    widget = QListWidget()
    widget.setAccessibleName(name)
    widget.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    widget.setMinimumHeight(40)
    return widget


class RunsPanel(QWidget):
    chosen = Signal(object)
    recording_chosen = Signal(str)
    race_requested = Signal()
    what_if_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.runs: list[Trace] = []
        self._numbers: dict[Trace, int] = {}
        self.list, recordings = _list("Runs"), _list("Recordings")
        recordings.addItems(list(TITLES.values()))
        recordings.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        for picked in (recordings.itemClicked, recordings.itemActivated):
            picked.connect(lambda item: self.recording_chosen.emit(list(TITLES)[recordings.row(item)]))
        self.list.currentRowChanged.connect(lambda index: self.chosen.emit(self.runs[index]) if index >= 0 else None)
        self.facts = label(role="note", wrap=True)
        race, what_if = (
            button("Race against plain", self.race_requested.emit),
            button("What if…", self.what_if_requested.emit),
        )
        layout = column(
            self.list, self.facts, row(race, what_if), label("Recordings to watch", "heading"), recordings, margin=4
        )
        layout.setStretchFactor(self.list, 2)
        layout.setStretchFactor(recordings, 3)
        self.setLayout(layout)

    def title(self, trace: Trace) -> str:
        return f"{self._numbers[trace]}. {run_title(trace)}" if trace in self._numbers else run_title(trace)

    def add(self, trace: Trace) -> None:
        if trace not in self._numbers:
            self._numbers[trace] = max(self._numbers.values(), default=0) + 1
            self.runs.append(trace)
            self.list.addItem(self.title(trace))

    def remove(self, trace: Trace) -> None:
        self.list.blockSignals(True)
        self.list.takeItem(self.runs.index(trace))
        self.list.blockSignals(False)
        self.runs.remove(trace)
        del self._numbers[trace]

    def show_current(self, trace: Trace) -> None:
        self.list.blockSignals(True)
        self.list.setCurrentRow(self.runs.index(trace) if trace in self._numbers else -1)
        self.list.blockSignals(False)
        header = trace.header
        self.facts.setText(
            f"{_described('Target', header.target)}\n{_described('Drafter', header.drafter)}\n{header.machine[:120]}"
        )
