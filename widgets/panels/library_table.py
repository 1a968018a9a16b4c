"""The table of the library's entries. It asks only for the rows in sight, so their number doesn't matter."""

from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
)
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from draftscope.app.analysis.labels import harmless
from draftscope.app.library.entries import Entry
from draftscope.app.session.library import Library
from draftscope.widgets.controls.basic import plain_tip
from draftscope.widgets.controls.style import Appearance, icon

_COLUMNS = ("Name", "Models", "Date", "Results")
_NAME = 0
_MODELS = 1
_DATE = 2
_ICONS = {"run": "message-text-outline", "result": "flask-outline", "benchmark": "timer-outline"}
_DATE_FORMAT = "%d %b %Y, %H:%M"
_Role = Qt.ItemDataRole
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsEditable


def _local_time(created: str) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(created).astimezone().strftime(_DATE_FORMAT)
    return ""


class _Model(QAbstractTableModel):
    def __init__(self, table: QTableView, library: Library, appearance: Appearance) -> None:
        super().__init__(table)
        self._library = library
        self._appearance = appearance
        self.entries: list[Entry] = []

    def _cell(self, entry: Entry, column: int) -> str:
        if column == _DATE:
            return _local_time(entry.created)
        if column == _NAME:
            return harmless(entry.name)
        return harmless(entry.models if column == _MODELS else self._library.results_of(entry))

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.entries)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(_COLUMNS)

    def flags(self, index: _Index) -> Qt.ItemFlag:
        return _FLAGS

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        return _COLUMNS[section] if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal else None

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        if role in (_Role.DisplayRole, _Role.EditRole):
            return self._cell(self.entries[index.row()], index.column())
        if role == _Role.DecorationRole and index.column() == _NAME:
            entry = self.entries[index.row()]
            colours = self._appearance.theme.colours
            return icon("pin", colours.blue) if entry.pinned else icon(_ICONS[entry.kind], colours.muted)
        if role == _Role.ToolTipRole:
            entry = self.entries[index.row()]
            column = index.column()
            return plain_tip(entry.prompt[:500] if column == _NAME and entry.prompt else self._cell(entry, column))
        return None

    def setData(self, index: _Index, value: Any, role: int = _Role.EditRole) -> bool:
        entry = self.entries[index.row()]
        if value != self._cell(entry, _NAME):
            self._library.rename(entry, str(value))
        return True


class LibraryTable(QTableView):
    def __init__(self, library: Library, appearance: Appearance) -> None:
        super().__init__()
        self._library = library
        self._appearance = appearance
        self._model = _Model(self, library, appearance)
        self._following = False
        self.setModel(self._model)
        self.setAccessibleName("Library")
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.verticalHeader().hide()
        header = self.horizontalHeader()
        # A header that shared the table's selection would ask after every selected row whenever it is painted.
        header.setSelectionModel(QItemSelectionModel(self._model, self))
        header.setSectionsClickable(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(_DATE, QHeaderView.ResizeMode.Fixed)
        self.selectionModel().selectionChanged.connect(self._select)
        self.activated.connect(lambda index: library.open(self._model.entries[index.row()]))
        self.itemDelegate().closeEditor.connect(self._follow, Qt.ConnectionType.QueuedConnection)
        library.changed.connect(self._follow)
        library.rename_wanted.connect(self._start_renaming)
        appearance.changed.connect(self._fit)
        self._fit()
        self._follow()

    def _fit(self) -> None:
        self.ensurePolished()
        unit = self._appearance.theme.unit
        metrics = self.fontMetrics()
        self.verticalHeader().setDefaultSectionSize(metrics.height() + 2 * (unit // 4) + 2)
        self.setColumnWidth(_DATE, metrics.horizontalAdvance(datetime(2000, 5, 20).strftime(_DATE_FORMAT)) + 2 * unit)

    def _selected_rows(self) -> list[int]:
        selection = self.selectionModel().selection()
        parts = map(selection.at, range(selection.count()))
        return list(dict.fromkeys(row for part in parts for row in range(part.top(), part.bottom() + 1)))

    def _select(self) -> None:
        if not self._following:
            self._library.select([self._model.entries[row] for row in self._selected_rows()])

    def _start_renaming(self) -> None:
        index = self._model.index(self._selected_rows()[0], _NAME)
        self.scrollTo(index)
        self.edit(index)

    def _follow(self) -> None:
        if self.state() == QAbstractItemView.State.EditingState:  # a reset would drop the name that is being typed
            return
        found = self._library.found
        before = [entry.id for entry in self._model.entries]
        ids = [entry.id for entry in found]
        if ids == before:
            self._model.entries = found
            self.viewport().update()
            return
        current = before[self.currentIndex().row()] if self.currentIndex().isValid() else None
        self._following = True
        self._model.beginResetModel()
        self._model.entries = found
        self._model.endResetModel()
        if current not in ids and self._library.selected:
            current = self._library.selected[0].id
        if current in ids:
            index = self._model.index(ids.index(current), _NAME)
            self.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
        self.selectionModel().select(self._selection_of(ids), QItemSelectionModel.SelectionFlag.Select)
        self._following = False

    def _selection_of(self, ids: list[str]) -> QItemSelection:
        """One range for each stretch of selected rows."""
        chosen = {entry.id for entry in self._library.selected}
        selection = QItemSelection()
        first = 0
        for is_chosen, stretch in groupby(ids, chosen.__contains__):
            last = first + len(list(stretch)) - 1
            if is_chosen:
                selection.select(self._model.index(first, 0), self._model.index(last, len(_COLUMNS) - 1))
            first = last + 1
        return selection
