"""Browsing the library: searching, opening, renaming, pinning, deleting and comparing."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from psygnal import Signal

from draftscope.app.analysis.labels import counted, number
from draftscope.app.analysis.plain_source import lent_words
from draftscope.app.errors import DraftscopeError
from draftscope.app.library import index, store, upkeep
from draftscope.app.library.entries import Entry, in_order
from draftscope.app.session.chores import Chores
from draftscope.app.session.comparison import Comparison
from draftscope.app.session.lab import Lab
from draftscope.app.session.layout import Layout
from draftscope.app.session.notices import Notices
from draftscope.app.session.runs import Runs
from draftscope.app.trace.lent_plain import LentPlain

_MAX_NAME = 200
_SHOW_EVERY_S = 0.5


class Library:
    """The library's page. Whatever reads or writes files is a chore, and shows its effect as it goes."""

    changed = Signal()
    selection_changed = Signal()
    rename_wanted = Signal()

    def __init__(
        self, runs: Runs, comparison: Comparison, lab: Lab, layout: Layout, chores: Chores, notices: Notices
    ) -> None:
        self._runs = runs
        self._comparison = comparison
        self._lab = lab
        self._layout = layout
        self._chores = chores
        self._notices = notices
        self._speeds = runs.lending.speeds
        self.entries: list[Entry] = []
        self.found: list[Entry] = []
        self.selected: list[Entry] = []
        self.query = ""
        self.listing = False  # so `entries` may lack some
        self.unread = 0  # entries whose results are still to be read
        self._known: dict[tuple[str, str], tuple[Entry, str]] = {}  # by kind and id, each with its searched text
        self._reading: Iterator[None] = iter(())
        self._shown_at = 0.0

    def _note(self, entry: Entry) -> None:
        self._known[entry.kind, entry.id] = (entry, entry.searched_text)
        self._speeds.note(entry)

    def _forget(self, entry: Entry) -> None:
        self._known.pop((entry.kind, entry.id), None)
        self._speeds.forget(entry.id)

    def _plain_for(self, entry: Entry) -> LentPlain | None:
        return self._speeds.lend(entry.speed) if entry.speed and not entry.has_speed_up else None

    def results_of(self, entry: Entry) -> str:
        """With any speed-up that rests on another entry. It isn't stored, since that one may come later, or go."""
        plain = self._plain_for(entry)
        if not (plain and entry.speed):
            return entry.results
        how = "by its own passes" if plain.source == "own passes" else "timed apart"
        return f"{number(entry.speed.tokens_per_s / plain.tokens_per_s, 2, '×')} ({how}), {entry.results}"

    def plain_source_of(self, entry: Entry) -> str:
        plain = self._plain_for(entry)
        return lent_words(plain)[0] if plain else ""

    def _show(self) -> None:
        self.entries = in_order(entry for entry, _ in self._known.values())
        self.search(self.query)
        self._shown_at = time.monotonic()

    def _showing(self, steps: Iterator[object]) -> Iterator[None]:
        try:
            for _ in steps:
                if time.monotonic() - self._shown_at > _SHOW_EVERY_S:
                    self._show()
                yield
        except DraftscopeError:
            self._show()
            raise
        self._show()

    def refresh(self) -> None:
        self._chores.cancel(self._reading)
        self._reading = self._showing(self._read())
        self.listing = True
        self._shown_at = time.monotonic()
        self._chores.add(self._reading, can_wait=True)

    def _read(self) -> Iterator[None]:
        gone = set(self._known)
        for entry in index.listed():
            gone.discard((entry.kind, entry.id))
            self._note(entry)
            yield
        for key in gone & self._known.keys():
            self._forget(self._known[key][0])
        undescribed = sum(not entry.is_described for entry, _ in self._known.values())
        self.listing = False
        self.unread = undescribed
        self._show()
        for entry in [entry for entry in self.entries if not entry.is_described]:
            if self._layout.now.page != "runs":  # nothing else shows the results, and a run may be being timed
                return
            described = yield from index.describing(entry)
            if (entry.kind, entry.id) in self._known:
                self._note(described)
            self.unread -= 1
            yield

    def search(self, query: str) -> None:
        words = query.casefold().split()
        chosen = {entry.id for entry in self.selected}
        found = self.entries
        for word in words:
            found = [entry for entry in found if word in self._known.get((entry.kind, entry.id), (entry, ""))[1]]
        self.query = query
        self.found = found
        self.selected = [entry for entry in found if entry.id in chosen]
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
            self._lab.reopen(store.load_measurement(entry))
            self._layout.set(page="lab")

    def _mark(self, entries: Sequence[Entry], **marks: Any) -> None:
        def marking() -> Iterator[None]:
            for entry in entries:
                self._note(index.mark(entry, **marks))
                yield

        self._chores.add(self._showing(marking()))

    def rename(self, entry: Entry, name: str) -> None:
        if name.strip():
            self._mark([entry], name=name.strip()[:_MAX_NAME], renamed=True)

    def toggle_pinned(self) -> None:
        self._mark(self.selected, pinned=not all(entry.pinned for entry in self.selected))

    @property
    def deletable(self) -> list[Entry]:
        return [entry for entry in self.selected if not entry.pinned]

    def ask_to_delete(self) -> None:
        doomed = self.deletable

        def deleting() -> Iterator[None]:
            for entry in doomed:
                if index.delete(entry):
                    self._forget(entry)
                yield

        what = f"“{doomed[0].name}”" if len(doomed) == 1 else counted(len(doomed), "entry", "entries")
        question = f"Delete {what} from the library? This can't be undone."
        self._notices.offer(question, "Delete", lambda: self._chores.add(self._showing(deleting())))

    def clear_watched(self, days: int) -> None:
        """Deletes the watched replies of at least this age, but for those that are pinned or renamed."""

        def clearing() -> Iterator[None]:
            for deleted in upkeep.clearing_watched(days):
                if deleted:
                    self._forget(deleted)
                yield

        self._chores.add(self._showing(clearing()))

    @property
    def can_compare(self) -> bool:
        return len(self.selected) == 2 and all(entry.kind == "run" for entry in self.selected)

    def compare(self) -> None:
        with self._notices.reporting():
            self._comparison.race(*(self._runs.load(store.run_path(entry.id)) for entry in self.selected))
