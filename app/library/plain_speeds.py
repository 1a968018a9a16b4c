"""The speeds of the library's server replies, in memory, so that each file is looked at only once."""

from collections.abc import Iterator

from draftscope.app.library import index, store
from draftscope.app.library.entries import Entry
from draftscope.app.library.reply_speeds import ReplySpeed, plain_for
from draftscope.app.trace.lent_plain import LentPlain


class PlainSpeeds:
    def __init__(self) -> None:
        self._speeds: dict[str, ReplySpeed | None] = {}  # by the entry's id; None if no server wrote the run
        self._lent: dict[ReplySpeed, LentPlain | None] = {}

    def note(self, entry: Entry) -> None:
        if entry.kind == "run":
            if entry.speed != self._speeds.get(entry.id):
                self._lent.clear()
            self._speeds[entry.id] = entry.speed

    def forget(self, entry_id: str) -> None:
        if self._speeds.pop(entry_id, None):
            self._lent.clear()

    def lend(self, run: ReplySpeed) -> LentPlain | None:
        if run not in self._lent:
            self._lent[run] = plain_for(run, filter(None, self._speeds.values()))
        return self._lent[run]

    def reading_for(self, run: ReplySpeed) -> Iterator[bool | None]:
        """Catches up with the disk, as far as it bears on this run. A step is true if it may change what is lent."""
        on_disk = set(store.run_ids())
        for entry_id in self._speeds.keys() - on_disk:
            self.forget(entry_id)
        for entry_id in on_disk - self._speeds.keys():
            if entry := index.entry_of(entry_id):
                self.note(entry)
            yield False
        yield True
        unread = [
            (speed.conversation != run.conversation, abs(speed.created - run.created), entry_id)
            for entry_id, speed in self._speeds.items()
            if speed and speed.model == run.model and not speed.whole
        ]
        for *_, entry_id in sorted(unread):
            if entry := index.entry_of(entry_id):
                if not entry.is_described:
                    entry = yield from index.describing(entry)
                self.note(entry)
                yield bool(entry.speed and entry.speed.is_plain)
