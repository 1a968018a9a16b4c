"""The table of misses up to the cursor. A click goes to one."""

from bisect import bisect_left
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from app.analysis.diagnosis import miss_of
from app.analysis.labels import visible
from app.trace.rounds import TokenRef
from app.trace.trace import Trace
from widgets.shell.playback import Playback

_COLUMNS = ("round", "guess", "correction", "miss")
Index = QModelIndex | QPersistentModelIndex


class _Misses(QAbstractTableModel):
    def __init__(self, trace: Trace, parent: QTableView) -> None:
        super().__init__(parent)
        self.trace, self.count = trace, 0

    def rowCount(self, parent: Index | None = None) -> int:
        return self.count

    def columnCount(self, parent: Index | None = None) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        return (
            _COLUMNS[section]
            if orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
            else None
        )

    def data(self, index: Index, role: int = 0) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        number = self.trace.rejections[index.row()]
        miss = miss_of(self.trace.rounds[number])
        tokens = [visible(self.trace.pieces.get(token, b"")) for token in (miss.guess, miss.correction)]
        return (str(number + 1), *tokens, "near" if miss.near else "confident")[index.column()]


class MissesTable(QTableView):
    def __init__(self, playback: Playback) -> None:
        super().__init__()
        self._playback, self._model = playback, _Misses(playback.trace, self)
        self.setModel(self._model)
        self.setAccessibleName("Misses")
        self.setToolTip("Near: the target gave the guess at least a third of its first choice's probability.")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setShowGrid(False)
        self.verticalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.clicked.connect(self._jump)
        self.activated.connect(self._jump)
        playback.changed.connect(self._follow)

    def _follow(self) -> None:
        frame, unit = self._playback.frame, self._playback.theme.unit
        judged = frame.round_index + (frame.round is not None and frame.round.judged is not None)
        shown = (frame.trace, bisect_left(frame.trace.rejections, judged))
        if shown != (self._model.trace, self._model.count):
            self._model.beginResetModel()
            self._model.trace, self._model.count = shown
            self._model.endResetModel()
        self.setColumnWidth(0, round(3.6 * unit))
        self.verticalHeader().setDefaultSectionSize(round(1.6 * unit))

    def _jump(self, index: QModelIndex) -> None:
        number = self._model.trace.rejections[index.row()]
        self._playback.select(TokenRef(number, "guess", self._model.trace.rounds[number].rejected[-1]))
