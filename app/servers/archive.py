"""Records the relay's replies on a thread of its own, so that no fault or slow disk reaches a client."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from draftscope.app.errors import DraftscopeError
from draftscope.app.servers import sse
from draftscope.app.servers.chunks import parse_chunk
from draftscope.app.servers.faults import cut_off
from draftscope.app.servers.messages import Remark, ReplyEnded, ReplyEvent, ReplyTotals, WatchMessage, WatchTotals
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.trace.events import End, Event, Header, Stop
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.file import SUFFIX, Journal
from draftscope.app.trace.trace import Trace


class Archive:
    def __init__(self, folder: Path, put: Callable[[WatchMessage], None]) -> None:
        self.folder = folder
        self.put = put
        self.thread = ThreadPoolExecutor(1, "recording")
        self.numbers = itertools.count(1)
        self._by_kind: dict[str, ReplyTotals] = {}

    def add(self, ended: ReplyEnded) -> None:
        self._by_kind[ended.kind] = self._by_kind.get(ended.kind, ReplyTotals()) + ended.tally
        self.put(ended)
        self.put(WatchTotals(sum(self._by_kind.values(), ReplyTotals()), dict(self._by_kind)))


class Recording:
    """One reply. Its public methods return at once, and never raise."""

    def __init__(self, archive: Archive, subject: Callable[[], Subject], in_words: Callable[[Exception], str]) -> None:
        self._archive = archive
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
            self._recorder = ReplyRecorder(subject())
        except Exception as error:
            self._archive.put(Remark(f"A reply isn't being recorded. {self._in_words(error)}"))

    def _feed(self, payload: Callable[[], bytes], arrived: float) -> None:
        try:
            if self._recorder and (data := payload()):
                self._saw_done = data == sse.DONE
                self._publish([] if self._saw_done else self._recorder.feed(parse_chunk(data, arrived)))
        except Exception as error:
            self._close("error", self._in_words(error))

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
                    self._publish(recorder.finish(stop, message))
            if self._trace and self._trace.end:
                path = self._journal.path if self._journal else None
                kind = "tool call" if recorder.calls_tool else "code" if "```" in self._trace.text else "prose"
                tally = ReplyTotals.of(run_figures(self._trace))
                self._archive.add(ReplyEnded(self._number, kind, self._trace.end.stop, tally, path))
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
