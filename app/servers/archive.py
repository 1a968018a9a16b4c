"""Records the relay's replies on a thread of its own, so that no fault or slow disk reaches a client."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from draftscope.app.analysis.labelled import labelled_reply
from draftscope.app.analysis.text_kinds import main_kind
from draftscope.app.errors import DraftscopeError
from draftscope.app.library import index, store
from draftscope.app.servers import sse
from draftscope.app.servers.chat_turns import ChatTurns
from draftscope.app.servers.chunks import Chunk, parse_chunk
from draftscope.app.servers.faults import cut_off
from draftscope.app.servers.messages import Remark, ReplyEnded, ReplyEvent, ReplyTotals, WatchMessage, WatchTotals
from draftscope.app.servers.overlap import Overlap, Span
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.trace.events import End, Event, Header, Stop
from draftscope.app.trace.file import SUFFIX, Journal, load_trace
from draftscope.app.trace.trace import Trace

_RECALLED_REPLIES = 20


class Archive:
    def __init__(self, folder: Path, put: Callable[[WatchMessage], None]) -> None:
        self.folder = folder
        self.put = put
        self.thread = ThreadPoolExecutor(1, "recording")
        self.numbers = itertools.count(1)
        self.overlap = Overlap()
        self.chats = ChatTurns()
        self._by_label: dict[str, dict[str, ReplyTotals]] = {}
        self.thread.submit(self._recall_chats)

    def _recall_chats(self) -> None:
        """So that a chat goes on across a restart, as when its user gives another label."""
        watched = sorted(path for path in self.folder.glob(f"*{SUFFIX}") if store.is_watched(path.stem))
        for path in watched[-_RECALLED_REPLIES:]:
            with suppress(DraftscopeError):
                self.chats.remember(load_trace(path))

    def note_request(self, span: Span) -> None:
        self.thread.submit(self.overlap.open, span)

    def note_end(self, span: Span, at: float) -> None:
        self.thread.submit(self.overlap.close, span, at)

    def note_new_server(self) -> None:
        self.thread.submit(self.overlap.forget_server)

    def add(self, number: int, trace: Trace, path: Path | None) -> None:
        end = trace.end
        assert end is not None
        self.chats.remember(trace)
        if path and self.folder == store.library_folder().absolute():
            index.describe_written(path.stem, trace)
        kind = main_kind(trace)
        tally = ReplyTotals.of(trace)
        label = trace.header.label
        by_kind = self._by_label.setdefault(label, {})
        by_kind[kind] = by_kind.get(kind, ReplyTotals()) + tally
        self.put(ReplyEnded(number, kind, end.stop, tally, path, end.users or 1.0, labelled_reply(trace)))
        self.put(WatchTotals(sum(by_kind.values(), ReplyTotals()), dict(by_kind), label))


class Recording:
    """One reply. Its public methods return at once, and never raise."""

    def __init__(
        self, archive: Archive, span: Span, subject: Callable[[], Subject], in_words: Callable[[Exception], str]
    ) -> None:
        self._archive = archive
        self._span = span
        self._latest = span.sent  # when its last token so far came
        self._in_words = in_words
        self._number = 0
        self._trace: Trace | None = None
        self._journal: Journal | None = None
        self._files = ExitStack()
        self._recorder: ReplyRecorder | None = None
        self._saw_done = False
        archive.thread.submit(self._start, subject)

    def add_event(self, event: bytes, arrived: float) -> None:
        self._archive.thread.submit(self._feed, lambda: sse.json_in(event), arrived)

    def add_rest(self, rest: bytes, content_type: str, arrived: float) -> None:
        """Adds what followed the stream's last blank line."""
        self._archive.thread.submit(self._feed, lambda: sse.last_json_in(rest, content_type), arrived)

    def add_body(self, body: bytes, arrived: float) -> None:
        self._archive.thread.submit(self._feed, lambda: body, arrived)

    def end(self, fault: Exception | None = None, cancelled: bool = False) -> None:
        self._archive.thread.submit(self._end, fault, cancelled)

    def _start(self, subject: Callable[[], Subject]) -> None:
        try:
            asked = subject()
            chat = self._archive.chats.chat_of(asked.settings, asked.label)
            self._recorder = ReplyRecorder(replace(asked, chat=chat))
        except Exception as error:
            self._archive.put(Remark(f"A reply isn't being recorded. {self._in_words(error)}"))

    def _feed(self, payload: Callable[[], bytes], arrived: float) -> None:
        try:
            if self._recorder and (data := payload()):
                self._saw_done = data == sse.DONE
                if not self._saw_done:
                    self._take(parse_chunk(data, arrived), self._recorder)
        except Exception as error:
            self._close("error", self._in_words(error))

    def _take(self, chunk: Chunk, recorder: ReplyRecorder) -> None:
        self._publish(recorder.feed(chunk))
        if chunk.text or chunk.stop:
            self._latest = self._span.sent + chunk.arrived
        if recorder.started and not chunk.stop and self._span.streamed:
            self._archive.overlap.begin(self._span, self._span.sent + chunk.arrived)
        if chunk.stop:
            self._archive.overlap.finish(self._span, self._latest)

    def _with_users(self, end: End) -> End:
        overlap = self._archive.overlap
        told_seconds = (end.totals.seconds if end.totals else None) or 0.0
        overlap.begin(self._span, max(self._span.sent, self._latest - told_seconds))  # if it came all at once
        overlap.finish(self._span, self._latest)
        return msgspec.structs.replace(end, users=overlap.users(self._span))

    def _end(self, fault: Exception | None, cancelled: bool) -> None:
        if self._recorder and (self._recorder.stop or self._saw_done):  # clients hang up as soon as they have it all
            self._close(None, "")
        elif cancelled:
            self._close("cancelled", "")
        else:
            self._close("error", self._in_words(fault or cut_off()))

    def _close(self, stop: Stop | None, message: str) -> None:
        recorder = self._recorder
        self._recorder = None
        if recorder is None:
            return
        if message:
            self._archive.put(Remark(message))
        try:
            with self._files:
                if recorder.started or stop is None:
                    last = recorder.finish(stop, message)
                    self._publish([self._with_users(event) if isinstance(event, End) else event for event in last])
            if self._trace and self._trace.end:
                self._archive.add(self._number, self._trace, self._journal.path if self._journal else None)
        except Exception as error:
            self._archive.put(Remark(f"A reply wasn't recorded to its end. {self._in_words(error)}"))
            if self._trace and not self._trace.end:
                self._archive.put(ReplyEvent(self._number, End("error", self._trace.text, self._in_words(error))))

    def _publish(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, Header):
                self._number = next(self._archive.numbers)
                self._trace = Trace(event)
            elif self._trace:
                self._trace.append(event)
            self._save(event)
            self._archive.put(ReplyEvent(self._number, event))

    def _save(self, event: Event) -> None:
        try:
            if isinstance(event, Header):
                name = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{self._number:04}-{event.run_id}{SUFFIX}"
                self._journal = self._files.enter_context(Journal(self._archive.folder / name, private=True))
            if self._journal:
                self._journal.write(event)
        except DraftscopeError as error:
            self._journal = None
            self._archive.put(Remark(f"Reply {self._number} isn't being saved. {error}"))
