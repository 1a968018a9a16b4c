"""The Runs page: everything that the library keeps."""

from contextlib import suppress
from datetime import datetime

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QLineEdit, QTreeWidgetItem

from app.analysis.labels import counted, harmless
from app.library.entries import Entry
from app.session.session import Session
from widgets.controls.actions import ActionSet
from widgets.controls.basic import Card, column, label, plain_tip, row, table
from widgets.controls.style import Appearance, icon

_COLUMNS = ("Name", "Models", "Date", "Results")
_ICONS = {"run": "message-text-outline", "result": "flask-outline", "benchmark": "timer-outline"}
_EMPTY = "Every run, lab result and benchmark is kept here. There are none yet: type a prompt below, and press Run."


def _local_time(created: str) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(created).astimezone().strftime("%d %b %Y, %H:%M")
    return ""


class LibraryPage(Card):
    def __init__(self, session: Session, actions: ActionSet, appearance: Appearance) -> None:
        super().__init__()
        self._library, self._appearance = session.library, appearance
        self._entries: list[Entry] = []
        self.search = QLineEdit(placeholderText="Search names, prompts, models and results", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the library")
        self.search.textChanged.connect(self._library.search)
        self.table = table("Library", _COLUMNS)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.header().setSectionResizeMode(2, QHeaderView.ResizeMode.ResizeToContents)
        self.table.itemSelectionChanged.connect(self._select)
        self.table.itemActivated.connect(lambda item: self._library.open(self._entry(item)))
        # Queued, because renaming rebuilds the table whose editor is still closing.
        self.table.itemDelegate().commitData.connect(self._rename, Qt.ConnectionType.QueuedConnection)
        self.details = label(role="aside", wrap=True)
        names = ("library-open", "library-compare", "library-rename", "library-pin", "library-delete")
        top = row(self.search, *map(actions.button, names), grow=self.search)
        self.setLayout(column(top, self.table, self.details, grow=self.table, margin=10))
        self.setFocusProxy(self.table)
        self._library.changed.connect(self._follow)
        self._library.rename_wanted.connect(self._start_renaming)
        appearance.changed.connect(self._follow)
        self._follow()

    def _entry(self, item: QTreeWidgetItem) -> Entry:
        return self._entries[self.table.indexOfTopLevelItem(item)]

    def _select(self) -> None:
        self._library.select([self._entry(item) for item in self.table.selectedItems()])
        self._describe()

    def _describe(self) -> None:
        selected = self._library.selected
        if len(selected) == 1:
            self.details.setText(" ".join(f"{selected[0].prompt[:300]}  ·  {selected[0].results}".strip(" ·").split()))
        elif self._library.entries:
            self.details.setText(f"{counted(len(self._entries), 'entry', 'entries')}. Select two runs to compare them.")
        else:
            self.details.setText(_EMPTY)

    def _start_renaming(self) -> None:
        self.table.editItem(self.table.selectedItems()[0], 0)

    def _rename(self) -> None:
        for index, entry in enumerate(self._entries):
            if (item := self.table.topLevelItem(index)) and item.text(0) != harmless(entry.name):
                self._library.rename(entry, item.text(0))
                return

    def _follow(self) -> None:
        colours, self._entries = self._appearance.theme.colours, self._library.found
        self.table.blockSignals(True)
        self.table.clear()
        for entry in self._entries:
            cells = [harmless(text) for text in (entry.name, entry.models, _local_time(entry.created), entry.results)]
            item = QTreeWidgetItem(self.table, cells)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            item.setIcon(0, icon("pin", colours.blue) if entry.pinned else icon(_ICONS[entry.kind], colours.muted))
            for place, text in enumerate((entry.prompt[:500] or entry.name, *cells[1:])):
                item.setToolTip(place, plain_tip(text))
            item.setSelected(entry in self._library.selected)
        self.table.blockSignals(False)
        self._describe()
