"""Gives a server's run on show the best plain speed that there is, from the library or from its own passes."""

from collections.abc import Iterator
from pathlib import Path

from psygnal import Signal

from draftscope.app.library import store
from draftscope.app.library.plain_speeds import PlainSpeeds
from draftscope.app.library.reply_speeds import ReplySpeed, speed_of
from draftscope.app.session.chores import Chores
from draftscope.app.trace.trace import Trace


class Lending:
    lent = Signal(Trace)  # its plain speed has changed

    def __init__(self, sources: dict[Trace, Path], chores: Chores) -> None:
        self._sources = sources
        self._chores = chores
        self.speeds = PlainSpeeds()
        self._reading: Iterator[None] = iter(())

    def lend_to(self, trace: Trace) -> None:
        """Lends what is known at once, and then looks through the library for better."""
        speed = speed_of(trace) if trace.end else None
        if speed is None or speed.decoding != "speculative":
            return
        source = self._sources.get(trace)
        if source is None or source.parent != store.library_folder():  # its localhost may be another machine
            trace.lent_plain = speed.own_plain
            return
        self._update(trace, speed)
        self._chores.cancel(self._reading)
        self._reading = self._read(trace, speed)
        self._chores.add(self._reading, can_wait=True)

    def _update(self, trace: Trace, speed: ReplySpeed) -> None:
        plain = self.speeds.lend(speed)
        if plain != trace.lent_plain:
            trace.lent_plain = plain
            self.lent.emit(trace)

    def _read(self, trace: Trace, speed: ReplySpeed) -> Iterator[None]:
        for has_news in self.speeds.reading_for(speed):
            if has_news:
                self._update(trace, speed)
            if any(run.end is None for run in self._sources):  # it is being timed, and its end brings us back
                return
            yield
