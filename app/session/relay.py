"""Watching the chats that a client sends to the user's own server, as they pass through the relay."""

from collections.abc import Iterator

from psygnal import Signal

from draftscope.app.analysis.label_comparison import LabelComparison, Setup, compare_labels
from draftscope.app.analysis.labelled import LabelledReply, checked_label
from draftscope.app.library.labelled_replies import reading_library
from draftscope.app.library.store import run_path, writable_folder
from draftscope.app.servers import messages as relayed
from draftscope.app.session.chores import Chores
from draftscope.app.session.jobs.job import Job, JobContext
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.layout import Layout
from draftscope.app.session.notices import Notices
from draftscope.app.session.playback import Playback
from draftscope.app.session.runs import Runs
from draftscope.app.trace.events import End, Header
from draftscope.app.trace.trace import Trace

_OPEN_REPLIES = 20  # older ones are still in the library


class Watching:
    changed = Signal()

    def __init__(self, runs: Runs, playback: Playback, layout: Layout, notices: Notices, chores: Chores) -> None:
        self._runs = runs
        self._playback = playback
        self._layout = layout
        self._notices = notices
        self._chores = chores
        self.jobs = Jobs(notices)  # its own, since it goes on beside other work
        self.listening: relayed.Listening | None = None
        self.label = ""  # of the replies from now on
        self.totals: relayed.WatchTotals | None = None  # they stay after watching stops
        self.comparisons: list[LabelComparison] = []  # of the library's labels, once they have been read
        self.reading_labels = False
        self._replies: dict[int, Trace] = {}
        self._labelled: list[LabelledReply] = []
        self._latest: Setup | None = None  # of the latest reply, if it has a label
        self._reading: Iterator[None] = iter(())

    def set_label(self, text: str) -> None:
        with self._notices.reporting():
            self.label = checked_label(text)
        if self.label and not self._labelled:
            self.read_labels(can_wait=True)
        self.changed.emit()

    def read_labels(self, can_wait: bool = False) -> None:
        """Reads the library anew, since replies may have been deleted, or watched by the command."""

        def reading() -> Iterator[None]:
            yield from reading_library(self._labelled)
            self.reading_labels = False
            self._compare()

        self._chores.cancel(self._reading)
        self._labelled = []
        self._reading = reading()
        self.reading_labels = True
        self._chores.add(self._reading, can_wait)

    def _compare(self) -> None:
        if not self.reading_labels:
            self.comparisons = compare_labels(self._labelled)
            self.changed.emit()

    @property
    def latest_comparison(self) -> LabelComparison | None:
        """That of the replies whose totals are on show."""
        own = (each for each in self.comparisons if self._latest in (each.baseline, each.other))
        return next(own, None) if self.totals else None

    def dismiss(self) -> None:
        self.totals = None
        self.changed.emit()

    def start(self, server: str, port: int, api_key: str = "") -> None:
        def work(context: JobContext) -> Iterator[object]:
            from draftscope.app.servers.watch import watch

            return watch(server, port, writable_folder(), context.monitor, api_key, label=lambda: self.label)

        self.jobs.start(Job(work, self._receive, self._finish))

    def _receive(self, messages: list[object]) -> None:
        for message in messages:
            match message:
                case relayed.ReplyEvent(event=Header() as header):
                    self._open(message.reply, Trace(header))
                case relayed.ReplyEvent() if message.reply in self._replies:
                    self._replies[message.reply].append(message.event)
                    self._follow(self._replies[message.reply], message.event)
                case relayed.ReplyEnded():
                    self._keep(message)
                case relayed.Listening():
                    self.listening = message
                    self.totals = None
                    self.changed.emit()
                case relayed.WatchTotals():
                    self.totals = message
                    self.changed.emit()
                case relayed.Remark():
                    self._notices.tell(message.text)
        if self._playback.trace in self._replies.values():
            self._playback.notice_growth()

    def _keep(self, ended: relayed.ReplyEnded) -> None:
        if ended.path and ended.reply in self._replies:
            self._runs.add(self._replies[ended.reply], ended.path)
        self._latest = Setup.of(ended.labelled) if ended.labelled else None
        if ended.labelled:
            self._labelled.append(ended.labelled)
            self._compare()

    def _open(self, number: int, trace: Trace) -> None:
        self._replies[number] = trace
        self._runs.add(trace, run_path(trace.header.run_id))
        for old in [each for each, reply in self._replies.items() if reply.end][:-_OPEN_REPLIES]:
            if self._replies[old] is not self._playback.trace:
                self._runs.close(self._replies.pop(old))

    def _follow(self, trace: Trace, event: object) -> None:
        """Shows a reply from its first token on, unless the user is busy with something on the stage."""
        now = self._layout.now
        playback = self._playback
        free = now.page == "watch" and now.dictated is None and playback.scene.selection is None
        if event is trace.prefill and free and playback.trace.end is not None:
            self._runs.show(trace, 0)
            playback.catch_up()

    def _finish(self) -> None:
        for trace in self._replies.values():
            if trace.end is None:
                trace.append(End("cancelled", trace.text))
        self._playback.notice_growth()
        self.listening = None
        self._replies = {}
        self.changed.emit()
