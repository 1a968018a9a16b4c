"""A tuning's result: the verdict in a filled frame, its details, and the flags to copy."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QComboBox, QFileDialog, QHeaderView, QSizePolicy, QTreeWidget, QTreeWidgetItem, QWidget

from draftscope.app.analysis.labels import number, one_line, short_name
from draftscope.app.exports.titles import file_stem
from draftscope.app.session.session import Session
from draftscope.app.tuning.chart import chart_of
from draftscope.app.tuning.results import FEWEST_TURNS, MeasuredSpeedUp, TuneResult
from draftscope.widgets.controls.basic import button, column, combo, plain_tip, row, table
from draftscope.widgets.drawing.result_chart import ResultChart
from draftscope.widgets.panels.lab.pay.parts import AnswerCard, Points, Sheets, say, scrolling, sentence


def _measured(measured: MeasuredSpeedUp | None) -> str:
    if measured is None:
        return "not raced"
    low, high = measured.interval
    return f"×{measured.speed_up:.2f}" + (f" ({low:.2f} to {high:.2f})" if measured.turns >= FEWEST_TURNS else "")


def _table(name: str, *columns: str) -> QTreeWidget:
    result = table(name, columns)
    result.setObjectName("figures")
    result.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    return result


def _fill(widget: QTreeWidget, rows: Iterable[Sequence[str]]) -> None:
    widget.clear()
    for cells in rows:
        item = QTreeWidgetItem([one_line(cell) for cell in cells])
        item.setToolTip(0, plain_tip(cells[0]))
        widget.addTopLevelItem(item)


class _FlagsToCopy(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.engine = combo("Engine", {})
        self.engine.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.engine.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.text = sentence()
        self.remark = sentence("note")
        self.copy_button = button("Copy the flags", self._copy)
        self.setLayout(column(row(self.engine, None, self.copy_button), self.text, self.remark))
        self.engine.currentIndexChanged.connect(self._show_flags)

    def show_result(self, result: TuneResult) -> None:
        self.engine.clear()
        for flags in result.flags if result.pays else ():
            self.engine.addItem(f"{flags.engine} ({'measured' if flags.measured else 'not measured there'})", flags)
            if flags.measured:
                self.engine.setCurrentIndex(self.engine.count() - 1)
        self.setVisible(self.engine.count() > 0)

    def _show_flags(self) -> None:
        flags = self.engine.currentData()
        say(self.text, flags.text if flags else "")
        say(self.remark, flags.remark if flags else "")
        self.copy_button.setEnabled(bool(self.text.text()))
        self.copy_button.setText("Copy the flags")

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.engine.currentData().text)
        self.copy_button.setText("Copied")


class TuningAnswer(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._lab = session.lab
        self._preferences = session.preferences
        self._result: TuneResult | None = None
        self.whole_request = sentence()
        self.card = AnswerCard("The measurement", self.whole_request, measured=True)
        self.kinds = _table("The verdict by kind of prompt", "kind of prompt", "verdict", "measured", "runs")
        self.candidates = _table("The candidates", "drafter and guesses", "verdict", "measured", "predicted")
        self.candidates.header().setStretchLastSection(False)
        self.candidates.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)  # a long name is elided
        self.chart = ResultChart("Speed-up by guesses")
        self.notes = Points()
        self._notes = scrolling(self.notes, "Notes")
        self.sheets = Sheets(
            {
                "By kind of prompt": self.kinds,
                "Which drafter?": self.candidates,
                "Which k?": self.chart,
                "Notes": self._notes,
            }
        )
        self.save_button = button("Save as a page…", self._ask_where_to_save)
        self.save_button.setToolTip(plain_tip("One HTML file for your team: the verdict, its conditions and flags."))
        self.sheets.bar.addWidget(self.save_button)
        self.flags = _FlagsToCopy()
        self.setLayout(column(self.card, self.sheets, self.flags, grow=self.sheets))

    def show_result(self, result: TuneResult) -> None:
        if result is self._result:
            return
        self._result = result
        self.card.basis.setText(f"Measured: {short_name(result.target)} with {result.engine}.")
        self.card.headline.setText(result.verdict or "No verdict until the race against plain decoding is over.")
        self.card.basis.setVisible(result.leader is not None)
        say(self.whole_request, result.whole_request.in_words if result.whole_request else "")
        kinds = (
            (each.kind, each.outcome.value, _measured(each.measured), str(each.measured.turns if each.measured else 0))
            for each in result.by_kind
        )
        _fill(self.kinds, kinds)
        candidates = (
            (
                each.choice.in_words,
                each.measured.outcome.value if each.measured else "",
                _measured(each.measured),
                number(each.predicted, 2, "about "),
            )
            for each in result.shown
        )
        _fill(self.candidates, candidates)
        if result.candidates:
            self.chart.show_result(chart_of(result))
        worked_out = result.whole_request and result.whole_request.worked_out
        notes = [worked_out.in_words, *result.notes] if worked_out else result.notes
        self.notes.show_points(notes)
        sheets: dict[QWidget, object] = {
            self.kinds: len(result.by_kind) > 1,
            self.candidates: result.candidates,
            self.chart: result.candidates,
            self._notes: notes,
        }
        self.sheets.offer([sheet for sheet, is_filled in sheets.items() if is_filled])
        if result.complete and sheets[self.kinds]:
            self.sheets.show_sheet(self.kinds)
        self.save_button.setVisible(result.complete)
        self.flags.show_result(result)

    def _ask_where_to_save(self) -> None:
        assert self._result is not None
        dialog = QFileDialog(self, "Save as a page", self._preferences.export_folder or str(Path.home()), "*.html")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("html")
        dialog.selectFile(file_stem(short_name(self._result.target).removesuffix(".gguf"), "will it pay") + ".html")
        dialog.fileSelected.connect(lambda name: self._lab.save_report(Path(name)))
        dialog.open()
