"""A trace's own tokens as a vocabulary, so that a lookup needs no model at all."""

import re
from collections.abc import Sequence

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.engine.replay.cutting import longest_first
from draftscope.app.engine.replay.text import KnownText, ended_by_itself, has_blanks, tells_ids, tells_prompt
from draftscope.app.trace.events import Detail
from draftscope.app.trace.ids import OWN_IDS
from draftscope.app.trace.trace import Trace

_WORD = re.compile(r"'(?:[sdmt]|ll|ve|re)| ?[^\W\d_]+| ?\d+| ?(?:[^\s\w]|_)+|\s+(?!\S)|\s+")
_LONGEST_PIECE = 64
_PROMPT_BY_WORDS = "The prompt was cut at words, and by the reply's own tokens."
_BLANKS = "Tokens that the server didn't send by themselves, such as parts of an emoji, all count as the same."
_ADVICE = "For exact tokens, name the target."


class OwnVocabulary(Vocabulary):
    """Numbers a trace's tokens from 0, and grows by each word that they can't spell."""

    def __init__(self, trace: Trace, tokens: Sequence[int]) -> None:
        self.name = trace.header.target.name
        self.tokenizer = None
        self.added = set()
        self.stored_ids = list(dict.fromkeys(tokens))
        self.numbers = {token: number for number, token in enumerate(self.stored_ids)}
        self.special = {self.numbers[token] for token in trace.special & self.numbers.keys()}
        self.size = len(self.stored_ids)
        self._pieces = [trace.pieces[token] for token in self.stored_ids]
        self._known = {piece: number for number, piece in enumerate(self._pieces) if piece}
        self._words: dict[bytes, list[int]] = {}
        self._first_free = max(OWN_IDS, max(tokens) + 1) - self.size

    def add(self, piece: bytes) -> int:
        self._pieces.append(piece)
        self.stored_ids.append(self._first_free + self.size)
        self.size += 1
        return self.size - 1

    def _word(self, word: bytes) -> list[int]:
        if word not in self._words:
            self._words[word] = longest_first(word, self._known, _LONGEST_PIECE) or [self.add(word)]
        return self._words[word]

    def encode(self, text: str) -> list[int]:
        return [token for word in _WORD.findall(text) for token in self._word(word.encode())]

    def decode(self, tokens: Sequence[int]) -> str:
        return b"".join(self.piece(token) for token in tokens if token not in self.special).decode(errors="replace")

    def piece(self, token: int) -> bytes:
        return self._pieces[token] if token < self.size else b""

    @property
    def entries(self) -> dict[int, str]:
        return {token: piece.decode(errors="replace") for token, piece in enumerate(self._pieces)}


def read_alone(trace: Trace) -> KnownText:
    """The text of a trace whose pieces are tokens."""
    header = trace.header
    told_prompt = header.prompt_ids if tells_prompt(trace) else []
    vocabulary = OwnVocabulary(trace, [*told_prompt, *trace.tokens])
    prompt = [vocabulary.numbers[token] for token in told_prompt] or vocabulary.encode(
        header.settings.raw_prompt or " "
    )
    reply = [vocabulary.numbers[token] for token in trace.tokens]
    ends: frozenset[int] = frozenset()
    if ended_by_itself(trace):
        if not tells_ids(trace) and reply[-1] not in vocabulary.special:  # the end token is a blank, or is missing
            end = vocabulary.add(b"")
            vocabulary.special.add(end)
            reply = [*reply, end] if vocabulary.piece(reply[-1]) else [*reply[:-1], end]
        ends = frozenset(vocabulary.special & {reply[-1]})
    lacks: tuple[Detail, ...] = () if tells_ids(trace) and told_prompt else ("token ids",)
    notes = [] if told_prompt else [_PROMPT_BY_WORDS]
    notes += [_BLANKS] if has_blanks(trace) else []
    notes += [_ADVICE] if notes else []
    return KnownText(vocabulary, prompt, reply, ends, tuple(notes), lacks, vocabulary.stored_ids.__getitem__)
