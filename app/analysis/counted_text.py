"""A run's text as tokens to count a lookup's guesses on, without a tokenizer.

Tokens are numbered by their bytes, so those of different traces compare. Where a server told only text, each word is
cut as the reply cuts that word. One that the reply never uses can't be a right guess, and stays in one piece.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

from draftscope.app.drafters.memory import Passage
from draftscope.app.drafters.remembered import Remembered
from draftscope.app.trace.trace import Trace

# From U+2E80 on are the scripts that put no space between words.
_WORDS = re.compile(r" ?[^\W\d\u2e80-\U0010ffff]+| ?[^\w\s\u2e80-\U0010ffff]+| ?\S|\s")
_LONGEST_PHRASE = 64  # words that no token's end parts, as in an indent


def _words(text: bytes) -> list[bytes]:
    return [word.encode(errors="surrogateescape") for word in _WORDS.findall(text.decode(errors="surrogateescape"))]


class CountedText:
    def __init__(self, trace: Trace) -> None:
        # Not the trace itself, since this is cached under it.
        self._pieces = trace.pieces
        self._reply = trace.tokens
        self._numbers: dict[bytes, int] = {}
        header = trace.header
        is_told = "prompt" not in trace.lacks
        self.prompt = self._own(header.prompt_ids) if is_told else self._cut(header.settings.raw_prompt)

    def _numbered(self, pieces: Iterable[bytes]) -> list[int]:
        return [self._numbers.setdefault(piece, len(self._numbers)) for piece in pieces]

    def _own(self, tokens: Iterable[int]) -> list[int]:
        return self._numbered(self._pieces.get(token, b"") for token in tokens)

    def reply(self, start: int = 0, stop: int | None = None) -> list[int]:
        return self._own(self._reply[start:stop])

    @cached_property
    def _phrases(self) -> Mapping[bytes, Sequence[bytes]]:
        """The reply's shortest stretches of whole words that are whole tokens too, and each start of one."""
        pieces = [self._pieces[token] for token in self._reply]
        word_ends = set(accumulate(map(len, _words(b"".join(pieces)))))
        phrases: dict[bytes, Sequence[bytes]] = {}
        phrase = []
        for piece, end in zip(pieces, accumulate(map(len, pieces)), strict=True):
            phrase.append(piece)
            if end in word_ends and piece:
                text = b"".join(phrase)
                for start in accumulate(_words(text)[:_LONGEST_PHRASE]):
                    phrases.setdefault(start, ())
                phrases[text] = phrase
                phrase = []
        return phrases

    def _cut(self, text: str) -> list[int]:
        words = _words(text.encode(errors="replace"))
        pieces: list[bytes] = []
        place = 0
        while place < len(words):
            taken = 1
            cut: Sequence[bytes] = words[place : place + 1]
            for count, phrase in enumerate(accumulate(words[place : place + _LONGEST_PHRASE]), 1):
                if phrase not in self._phrases:
                    break
                if self._phrases[phrase]:
                    taken = count
                    cut = self._phrases[phrase]
            pieces += cut
            place += taken
        return self._numbered(pieces)

    def passage(self, run: Remembered) -> Passage:
        prompt = run.prompt
        return Passage(
            run,
            self._cut(prompt) if isinstance(prompt, str) else self._numbered(run.pieces[token] for token in prompt),
            self._cut(run.text_of(run.reply))
            if run.in_chunks
            else self._numbered(map(run.pieces.__getitem__, run.reply)),
        )
