"""The benchmark as a sortable table whose rows open their traces."""

from statistics import fmean

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from draftscope.app.analysis.labels import harmless, percent
from draftscope.app.library.entries import Benchmark
from draftscope.app.results import BenchRow

_COLUMNS = ("kind", "prompt", "plain tok/s", "speculative", "speed-up", "accepted", "same")
_RUN = Qt.ItemDataRole.UserRole


class _Cell(QTableWidgetItem):
    def __init__(self, text: str, value: float | str, run: str) -> None:
        super().__init__(harmless(text))
        self.value = value
        self.setData(_RUN, run)

    def __lt__(self, other: QTableWidgetItem) -> bool:
        return bool(self.value < other.value)  # type: ignore[attr-defined]


class BenchTable(QTableWidget):
    opened = Signal(str)  # a run in the library

    def __init__(self) -> None:
        super().__init__(0, len(_COLUMNS))
        self._benchmark: Benchmark | None = None
        self.setAccessibleName("Benchmark")
        self.setHorizontalHeaderLabels(_COLUMNS)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.itemActivated.connect(lambda item: self.opened.emit(item.data(_RUN)))

    def show_benchmark(self, benchmark: Benchmark | None) -> None:
        if benchmark and benchmark is not self._benchmark:
            self._benchmark = benchmark
            self.setRowCount(0)
            for result, run in zip(benchmark.rows, benchmark.runs, strict=False):
                self._add(result, run)

    def _add(self, result: BenchRow, run: str) -> None:
        cells: list[tuple[str, float | str]] = [
            (result.kind, result.kind),
            (" ".join(result.prompt[:200].split()), result.prompt),
            *result.spreads("–"),
            (percent(result.acceptance_rate), result.acceptance_rate or 0.0),
            (result.verdict, result.verdict),
        ]
        self.setSortingEnabled(False)  # or the row would move while it is being filled
        self.insertRow(row := self.rowCount())
        for place, (text, value) in enumerate(cells):
            self.setItem(row, place, _Cell(text, value, run))
        self.setSortingEnabled(True)

    def conclusion(self) -> str:
        if not self._benchmark:
            return "Plain against speculative on each prompt, with the models chosen above. Press Run to measure."
        mean = fmean(result.speed_up for result in self._benchmark.rows)
        return (
            f"The mean speed-up is {mean:.2f}. Cells give the median and the range. Double-click a row to open its run."
        )
