"""A benchmark: its mean in a filled frame, above a sortable table whose rows open their traces."""

from statistics import fmean

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from draftscope.app.analysis.kernel_names import measured_on
from draftscope.app.analysis.labels import counted, harmless, percent, short_name
from draftscope.app.library.entries import Benchmark
from draftscope.app.results import BenchRow
from draftscope.app.session.session import Session
from draftscope.widgets.controls.basic import column, label, plain_tip
from draftscope.widgets.panels.lab.pay.parts import AnswerCard

_COLUMNS = ("kind", "prompt", "plain tok/s", "speculative", "speed-up", "accepted", "same")
_SPEEDS = (2, 3)  # the columns whose ranges are left to their tooltips
_RUN = Qt.ItemDataRole.UserRole


class _Cell(QTableWidgetItem):
    def __init__(self, text: str, value: float | str, run: str) -> None:
        super().__init__(harmless(text))
        self.value = value
        self.setData(_RUN, run)

    def __lt__(self, other: QTableWidgetItem) -> bool:
        return bool(self.value < other.value)  # type: ignore[attr-defined]


class BenchAnswer(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._benchmark: Benchmark | None = None
        self.card = AnswerCard("The measurement", measured=True)
        self.table = table = QTableWidget(0, len(_COLUMNS))
        table.setAccessibleName("Your settings on each prompt")
        table.setHorizontalHeaderLabels(_COLUMNS)
        table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setTabKeyNavigation(False)
        table.setWordWrap(False)
        table.verticalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        table.itemActivated.connect(lambda item: session.library.open_run(item.data(_RUN)))
        note = label(
            "Figures are medians. Point at a speed for its range. Double-click a row to open its run.",
            "note",
            wrap=True,
        )
        self.setLayout(column(self.card, table, note, grow=table))

    def show_benchmark(self, benchmark: Benchmark) -> None:
        if benchmark is self._benchmark:
            return
        self._benchmark = benchmark
        models = f"{short_name(benchmark.target)}, guessed by {short_name(benchmark.drafter)}"
        mean = fmean([each.speed_up for each in benchmark.rows] or [0])
        where = measured_on(benchmark.machine, benchmark.kernel)
        self.card.basis.setText(f"Measured for one user: {models}, on {where}.")
        self.card.headline.setText(f"The mean speed-up is {mean:.2f}, over {counted(len(benchmark.rows), 'prompt')}.")
        self.table.setSortingEnabled(False)  # or a row would move while it is being filled
        self.table.setRowCount(0)
        for result, run in zip(benchmark.rows, benchmark.runs, strict=False):
            self._add(result, run)
        self.table.setSortingEnabled(True)

    def _add(self, result: BenchRow, run: str) -> None:
        cells: list[tuple[str, float | str]] = [
            (result.kind, result.kind),
            (" ".join(result.prompt[:200].split()), result.prompt),
            *result.spreads("–"),
            (percent(result.acceptance_rate), result.acceptance_rate or 0.0),
            (result.verdict, result.verdict),
        ]
        self.table.insertRow(row := self.table.rowCount())
        for place, (text, value) in enumerate(cells):
            cell = _Cell(text.partition(" ")[0] if place in _SPEEDS else text, value, run)
            cell.setToolTip(plain_tip(text))
            self.table.setItem(row, place, cell)
