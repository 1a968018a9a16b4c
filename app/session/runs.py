"""The runs that are open, and which of them is on show."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from psygnal import Signal

from draftscope.app.analysis.race import run_title
from draftscope.app.drafters.remembered import Memory
from draftscope.app.errors import DraftscopeError
from draftscope.app.library import index, store
from draftscope.app.library.entries import run_name
from draftscope.app.library.recordings import TITLES, recording_path
from draftscope.app.library.remembering import memory_of
from draftscope.app.session.chat import earlier_turns
from draftscope.app.session.chores import Chores
from draftscope.app.session.layout import Layout
from draftscope.app.session.lending import Lending
from draftscope.app.session.notices import Notices
from draftscope.app.session.outcome import Outcome
from draftscope.app.session.playback import Playback
from draftscope.app.settings.preferences import Preferences
from draftscope.app.trace.file import CUT_SHORT, load_trace, loading, save_trace
from draftscope.app.trace.trace import Trace


class Runs:
    changed = Signal()
    showing = Signal()  # the user has asked for a run, so whatever else held the stage gives way

    def __init__(
        self, playback: Playback, layout: Layout, chores: Chores, notices: Notices, preferences: Preferences
    ) -> None:
        self._playback = playback
        self._layout = layout
        self._notices = notices
        self._preferences = preferences
        self._chores = chores
        self.sources: dict[Trace, Path] = {}  # every open run, and the file that holds it
        self.unsaved: list[Trace] = []  # runs that the library couldn't take, until the user saves or closes them
        self._followed: tuple[Trace, int] | None = None  # the run on show, and how far it had grown
        self.outcome = Outcome(playback, layout, notices)
        self.lending = Lending(self.sources, chores)
        self.lending.lent.connect(self._follow_lending)
        for signal in (playback.state_changed, playback.grown):
            signal.connect(self._follow_playback, priority=1)  # before the actions ask what is on offer

    def _follow_playback(self) -> None:
        trace = self._playback.trace
        if (trace, len(trace.events)) != self._followed:
            self._followed = (trace, len(trace.events))
            self.lending.lend_to(trace)
            self._layout.follow(trace)

    def _follow_lending(self, trace: Trace) -> None:
        if trace is self._playback.trace:
            self._playback.changed.emit()
            self.outcome.renew(trace)

    @property
    def open(self) -> list[Trace]:
        return list(self.sources)

    def is_recording(self, trace: Trace) -> bool:
        source = self.sources.get(trace)
        return source is None or source in map(recording_path, TITLES)

    def memory(self, before: Trace | None = None) -> Memory:
        """The user's open runs, for a lookup to draw on."""
        return memory_of((run for run in self.open if not self.is_recording(run)), before.header if before else None)

    def title(self, trace: Trace) -> str:
        return trace.header.title or f"{run_name(trace.header)} ({run_title(trace)})"

    def add(self, trace: Trace, source: Path) -> None:
        self.sources[trace] = source
        if trace.end:  # a watched reply, which may be the plain one that the run on show lacks
            self.lending.lend_to(self._playback.trace)
        self.changed.emit()

    def show(self, trace: Trace, step: int | None = None, play: bool = False) -> None:
        """Shows a run, by default at its end."""
        self.showing.emit()
        self._layout.set(page="watch")
        self._followed = None  # the library may have changed since it was last shown
        step = trace.steps - 1 if step is None else step
        self._playback.open(trace, step, play, earlier_turns(trace, self.open), self.memory(trace))
        self.changed.emit()

    def load(self, path: Path) -> Trace:
        """Opens it without showing it, and soon after the other turns of its chat."""
        trace = load_trace(path)
        for known, source in self.sources.items():
            if source == path and known.header == trace.header:
                return known
        self.sources[trace] = path
        if trace.header.chat and path.parent == store.library_folder():
            self._chores.add(self._loading_turns(trace.header.chat.id))
        return trace

    def _loading_turns(self, chat: str) -> Iterator[None]:
        turns = []
        for entry in index.listed():
            if entry.chat == chat:
                turns.append(entry)
            yield
        turns.sort(key=lambda entry: (entry.created, entry.modified))
        # A watched agent may take hundreds of steps in a turn, and only the last is shown for it.
        for entry in {entry.turn if store.is_watched(entry.id) else entry.id: entry for entry in turns}.values():
            path = store.run_path(entry.id)
            with suppress(DraftscopeError):  # one damaged turn doesn't keep the others shut
                if path not in self.sources.values():
                    turn = yield from loading(path)
                    self.sources[turn] = path
        if self._playback.trace in self.sources:  # a lesson's step stands alone
            self._playback.set_options(earlier_turns=earlier_turns(self._playback.trace, self.open))
        self.changed.emit()

    def open_file(self, path: Path) -> None:
        with self._notices.reporting():
            trace = self.load(path)
            self.show(trace, 1)
            self._preferences.remember_file(path)
            if trace.cut_short:
                self._notices.tell(CUT_SHORT)

    def open_recording(self, name: str) -> None:
        with self._notices.reporting():
            self.show(self.load(recording_path(name)), 1, play=True)

    def save(self, path: Path) -> None:
        trace = self._playback.trace
        with self._notices.reporting():
            save_trace(trace, path)
            if trace in self.unsaved and trace.end:
                self.unsaved.remove(trace)
                self.sources[trace] = path
            self._preferences.remember_file(path)

    def can_close(self, trace: Trace) -> bool:
        return trace in self.sources and len(self.sources) > 1 and trace.end is not None

    def close(self, trace: Trace) -> None:
        if self.can_close(trace):
            del self.sources[trace]
            self.unsaved = [each for each in self.unsaved if each is not trace]
            if trace is self._playback.trace:
                self.show(self.open[-1])
            self.changed.emit()
