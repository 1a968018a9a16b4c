"""The longest stalls of the window on a large library that it has never seen. It fails if one is over 200 ms.

python -m scripts.bench_library [RUNS]

The runs are the bundled recordings under other names. Two in five are dressed as a coding agent's watched replies.
"""

import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle, islice, pairwise

import msgspec
from msgspec.structs import replace
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest

from draftscope.app.library import store
from draftscope.app.library.recordings import TITLES, recording_path
from draftscope.app.library.usage import usage_in_words
from draftscope.app.settings.messages import Message
from draftscope.app.trace.events import Chat
from draftscope.app.trace.file import SUFFIX, load_header
from draftscope.widgets.panels.library_page import LibraryPage
from scripts.driving import open_window, wait

_LIMIT_MS = 200
_AGENT_HISTORY = (Message("user", "def parse(line):\n    return line.split()\n" * 4000),)
_AGENT_PROMPT = "Fix the failing test in the parser, and explain why it failed. " * 40
_SERVER = "http://127.0.0.1:8080"
_PLAIN_EVENTS = (b'{"event":"paired"', b'{"event":"baseline"')  # without them, a reply borrows its plain speed
_TURNS = 10


def _fill(count: int) -> None:
    folder = store.writable_folder()
    now = datetime.now(UTC)
    paths = map(recording_path, TITLES)
    recordings = [(load_header(path), path.read_bytes().partition(b"\n")[2]) for path in paths]
    for number, (header, rest) in enumerate(islice(cycle(recordings), count)):
        created = now - timedelta(minutes=20 * number)
        name = f"{number:012x}"
        header = replace(header, run_id=name, title="", created=created.isoformat(timespec="seconds"))
        if number % 5 < 2:
            asked = {"prompt": f"{number}. {_AGENT_PROMPT}", "history": _AGENT_HISTORY, "server": _SERVER}
            header = replace(header, settings=replace(header.settings, **asked), label="agent")
            rest = b"".join(line for line in rest.splitlines(keepends=True) if not line.startswith(_PLAIN_EVENTS))
            name = f"{created:%Y-%m-%d-%H%M%S}-{number:04}-{name}"
        else:
            header = replace(header, chat=Chat(str(number // _TURNS), 1))
        (folder / f"{name}{SUFFIX}").write_bytes(msgspec.json.encode(header) + b"\n" + rest)


def main(count: int) -> int:
    window = open_window()
    session = window.session
    library = window.session.library
    _fill(count)
    ticks: list[float] = []
    heartbeat = QTimer(window, interval=1, timerType=Qt.TimerType.PreciseTimer)
    heartbeat.timeout.connect(lambda: ticks.append(time.perf_counter()))
    heartbeat.start()
    stalls = []

    def measure(what: str, action: Callable[[], object], until: Callable[[], object] | None = None) -> None:
        """Prints an action's longest stall: the time between two turns of the event loop, which includes painting."""
        ticks[:] = [time.perf_counter()]
        action()
        wait(until or (lambda: not session.chores.busy), seconds=0.05)
        stalls.append(1000 * max(after - before for before, after in pairwise(ticks)))
        print(f"{what:48} {ticks[-1] - ticks[0]:6.1f} s, longest stall {stalls[-1]:4.0f} ms", flush=True)

    measure("launching", session.greet)
    measure("opening Runs, until all are listed", window.commands["page-runs"].trigger, lambda: not library.listing)
    page = window.pages["runs"]
    assert isinstance(page, LibraryPage)
    assert len(library.entries) == count

    def type_keys(text: str) -> None:
        for key in text:
            QTest.keyClicks(page.search, key)
            wait()

    def search(when: str) -> None:
        measure(f"selecting all, {when}", page.table.selectAll, lambda: True)
        assert len(library.selected) == count
        for word in ("smol", " 360m", " sky"):  # all runs have the first, and ever fewer the others
            measure(f"typing “{word.strip()}”", partial(type_keys, word), lambda: True)
        measure("clearing the search", page.search.clear, lambda: True)

    search("while their results are read")
    measure("reading the rest of their results", lambda: None)
    assert all(entry.results for entry in library.entries)
    print(usage_in_words(library.entries))
    search("afterwards")
    turn = next(entry for entry in library.entries if entry.chat)
    measure("opening a turn of a chat", partial(library.open, turn))
    reply = next(entry for entry in library.entries if library.plain_source_of(entry))
    measure("opening a reply that borrows its plain speed", partial(library.open, reply))
    measure("opening Runs again", window.commands["page-runs"].trigger)
    measure("clearing watched replies older than 30 days", partial(library.clear_watched, 30))
    page.table.selectAll()
    measure("pinning all", window.commands["library-pin"].trigger)
    measure("unpinning all", window.commands["library-pin"].trigger)
    library.ask_to_delete()
    measure("deleting all", session.notices.accept)
    assert not store.file_names()
    print(f"the longest stall of all: {max(stalls):.0f} ms")
    return int(max(stalls) > _LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 5000))
