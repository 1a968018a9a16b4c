"""Browsing the library: searching, opening, renaming, pinning, deleting and comparing."""

from collections.abc import Sequence

from psygnal import Signal

from app.analysis.labels import counted
from app.library import store
from app.library.entries import Entry
from app.session.comparison import Comparison
from app.session.lab import Lab
from app.session.layout import Layout
from app.session.notices import Notices
from app.session.runs import Runs
from app.trace.trace import Trace

_MAX_NAME = 200


class Library:
    changed = Signal()
    selection_changed = Signal()
    rename_wanted = Signal()

    def __init__(self, runs: Runs, comparison: Comparison, lab: Lab, layout: Layout, notices: Notices) -> None:
        self._runs, self._comparison, self._lab, self._layout, self._notices = runs, comparison, lab, layout, notices
        self.entries: list[Entry] = []
        self.selected: list[Entry] = []
        self.query = ""

    @property
    def found(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.matches(self.query)]

    def refresh(self) -> None:
        with self._notices.reporting():
            self.entries = store.entries()
        self.search(self.query)

    def search(self, query: str) -> None:
        self.query, chosen = query, {entry.id for entry in self.selected}
        self.selected = [entry for entry in self.found if entry.id in chosen]
        self.changed.emit()

    def select(self, entries: Sequence[Entry]) -> None:
        self.selected = list(entries)
        self.selection_changed.emit()

    def open_run(self, entry_id: str) -> None:
        with self._notices.reporting():
            self._runs.show(self._runs.load(store.run_path(entry_id)))

    def open(self, entry: Entry) -> None:
        if entry.kind == "run":
            self.open_run(entry.id)
            return
        with self._notices.reporting():
            measurement = store.load(entry)
            assert not isinstance(measurement, Trace)
            self._lab.reopen(measurement)
            self._layout.set(page="lab")

    def rename(self, entry: Entry, name: str) -> None:
        with self._notices.reporting():
            if name.strip():
                store.update(entry, name=name.strip()[:_MAX_NAME], renamed=True)
        self.refresh()

    def toggle_pinned(self) -> None:
        pinned = not all(entry.pinned for entry in self.selected)
        with self._notices.reporting():
            for entry in self.selected:
                store.update(entry, pinned=pinned)
        self.refresh()

    @property
    def deletable(self) -> list[Entry]:
        return [entry for entry in self.selected if not entry.pinned]

    def ask_to_delete(self) -> None:
        doomed = self.deletable

        def delete() -> None:
            with self._notices.reporting():
                for entry in doomed:
                    store.delete(entry)
            self.refresh()

        what = f"“{doomed[0].name}”" if len(doomed) == 1 else counted(len(doomed), "entry", "entries")
        self._notices.offer(f"Delete {what} from the library? This can't be undone.", "Delete", delete)

    @property
    def can_compare(self) -> bool:
        return [entry.kind for entry in self.selected] == ["run", "run"]

    def compare(self) -> None:
        with self._notices.reporting():
            self._comparison.race(*(self._runs.load(store.run_path(entry.id)) for entry in self.selected))
