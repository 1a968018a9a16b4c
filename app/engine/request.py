"""One run as it is asked for. Kept apart from the engine, so that asking needs no torch."""

import threading
from dataclasses import dataclass

from draftscope.app.drafters.remembered import Memory
from draftscope.app.engine.branch import Branch
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Chat


@dataclass(frozen=True)
class Request:
    """A run's settings, and what is to go with it."""

    settings: Settings
    baseline: bool = False  # race against plain decoding, which finishes after the run
    skip_baseline: threading.Event | None = None  # once set, plain decoding is left unfinished
    branch: Branch | None = None
    title: str = ""
    chat: Chat | None = None
    widths: bool = False  # measure the cost of wide passes, even if automatic k doesn't need it
    memory: Memory = ()  # earlier runs, for a drafter that remembers
