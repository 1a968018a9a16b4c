"""The Runs page: everything that the library keeps."""

from PySide6.QtWidgets import QLineEdit

from draftscope.app.analysis.labels import counted
from draftscope.app.library.usage import usage_in_words
from draftscope.app.session.session import Session
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import Card, ElidedLabel, column, label, row
from draftscope.widgets.controls.style import Appearance
from draftscope.widgets.panels.library_table import LibraryTable

_EMPTY = "Every run, lab result and benchmark is kept here. There are none yet: type a prompt below, and press Run."


class LibraryPage(Card):
    def __init__(self, session: Session, actions: ActionSet, appearance: Appearance) -> None:
        super().__init__()
        self._library = library = session.library
        self._retention = session.retention
        self.search = QLineEdit(
            placeholderText="Search names, prompts, models, labels and results", clearButtonEnabled=True
        )
        self.search.setAccessibleName("Search the library")
        self.search.textChanged.connect(library.search)
        self.table = LibraryTable(library, appearance)
        self.details = label(role="aside", wrap=True)
        self.usage = ElidedLabel("aside")
        names = ("library-open", "library-compare", "library-rename", "library-pin", "library-delete")
        top = row(self.search, *map(actions.button, names), grow=self.search)
        bottom = row(self.usage, *map(actions.button, ("compare-labels", "library-clear")), grow=self.usage)
        self.setLayout(column(top, self.table, self.details, bottom, grow=self.table, margin=10))
        self.setFocusProxy(self.table)
        library.changed.connect(self._follow)
        library.selection_changed.connect(self._describe)
        self._follow()

    def _follow(self) -> None:
        if self._library.listing:
            self.usage.setText("Reading the library…")
        else:
            self.usage.setText(usage_in_words(self._library.entries, self._retention.days))
        self._describe()

    def _describe(self) -> None:
        library = self._library
        selected = self._library.selected
        if len(selected) == 1:
            [entry] = selected
            parts = (entry.prompt[:300], library.results_of(entry), library.plain_source_of(entry))
            text = " ".join(" · ".join(filter(None, parts)).split())
        elif selected:
            text = f"{len(selected):,} selected."
        elif library.query.strip():
            text = f"{counted(len(library.found), 'entry', 'entries')} found."
        else:
            text = "Select two runs to compare them." if library.entries else "" if library.listing else _EMPTY
        if library.unread:
            text += f" The results of {counted(library.unread, 'entry', 'entries')} are still being read."
        self.details.setText(text.strip())
