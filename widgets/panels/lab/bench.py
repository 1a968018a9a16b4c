"""The benchmark as a sortable table whose rows open their traces."""

from statistics import fmean

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from app.analysis.labels import percent
from app.experiments.results import BenchRow
from app.trace.trace import Trace

_COLUMNS = ("kind", "prompt", "plain tok/s", "speculative", "speed-up", "accepted", "same")
_ROW = Qt.ItemDataRole.UserRole


class _Cell(QTableWidgetItem):
    def __init__(self, text: str, value: float | str, row: int) -> None:
        super().__init__(text)
        self.value = value
        self.setData(_ROW, row)

    def __lt__(self, other: QTableWidgetItem) -> bool:
        return bool(self.value < other.value)  # type: ignore[attr-defined]


class BenchTable(QTableWidget):
    opened = Signal(object)

    def __init__(self) -> None:
        super().__init__(0, len(_COLUMNS))
        self.results: list[tuple[BenchRow, Trace]] = []
        self.setAccessibleName("Benchmark")
        self.setHorizontalHeaderLabels(_COLUMNS)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.itemActivated.connect(lambda item: self.opened.emit(self.results[item.data(_ROW)][1]))

    def reset_results(self) -> None:
        self.results = []
        self.setRowCount(0)

    def add(self, result: BenchRow, trace: Trace) -> None:
        cells: list[tuple[str, float | str]] = [
            (result.kind, result.kind),
            (" ".join(result.prompt[:200].split()), result.prompt),
            *result.spreads("–"),
            (percent(result.acceptance_rate), result.acceptance_rate or 0.0),
            (result.verdict, result.verdict),
        ]
        self.setSortingEnabled(False)  # or the row would move while it is being filled
        self.insertRow(len(self.results))
        for place, (text, value) in enumerate(cells):
            self.setItem(len(self.results), place, _Cell(text, value, len(self.results)))
        self.results.append((result, trace))
        self.setSortingEnabled(True)

    def conclusion(self) -> str:
        if not self.results:
            return (
                "Plain against speculative on each prompt, with the settings of the Setup panel. Press Run to measure."
            )
        mean = fmean(result.speed_up for result, _ in self.results)
        return (
            f"The mean speed-up is {mean:.2f}. Cells give the median and the range. Double-click a row to open its run."
        )
