"""The notes that llama-swap streams while it loads a model, dressed up as the model's reasoning.

They open with a rule and its name, and close with a rule and a blank line. Their chunks have no id or model.
"""

from dataclasses import replace

from msgspec import Raw

from draftscope.app.servers.chunks import Chunk
from draftscope.app.servers.reply_parts import Reasoning, parts_in

_RULE = "━"
_NAME = "llama-swap"
_CLOSING = f"{_RULE}\n \n"
_LONGEST_OPENING = 100  # characters


def _may_be_note(chunk: Chunk) -> bool:
    is_reasoning = parts_in(chunk) == [Reasoning(chunk.text)]
    return is_reasoning and not (chunk.stop or chunk.ids) and chunk.read(dict[str, Raw]).keys() == {"choices"}


class LoadingNotes:
    """Takes the notes out of one reply's chunks, and the time of the loading out of their arrivals."""

    def __init__(self) -> None:
        self.loading = False
        self._held: list[Chunk] = []  # they may yet turn out to be the opening
        self._tail = ""  # of the notes so far
        self._seconds = 0.0
        self._replying = False

    def without(self, chunk: Chunk) -> list[Chunk]:
        """The chunks that are now known to be the model's."""
        if not self._replying and chunk.text:
            if _may_be_note(chunk) and self._takes(chunk):
                return []
            self._replying = True
            self.loading = False
        elif not (self._replying or chunk.stop):
            return [self._shifted(chunk)]
        chunks = [*self._held, chunk]
        self._held = []
        return [self._shifted(each) for each in chunks]

    def _takes(self, chunk: Chunk) -> bool:
        if not self.loading:
            opening = "".join(each.text for each in (*self._held, chunk))
            words = opening.lstrip(f"{_RULE}\n")
            if not words.startswith(_NAME):
                may_open = opening.startswith(_RULE) and _NAME.startswith(words) and len(opening) < _LONGEST_OPENING
                if may_open:
                    self._held.append(chunk)
                return may_open
            self._held = []
        self._tail = (self._tail + chunk.text)[-len(_CLOSING) :]
        self.loading = self._tail != _CLOSING  # a second llama-swap behind this one may then open its own
        self._seconds = chunk.arrived
        return True

    def _shifted(self, chunk: Chunk) -> Chunk:
        return replace(chunk, arrived=chunk.arrived - self._seconds) if self._seconds else chunk
