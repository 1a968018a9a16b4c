"""Cuts bytes into a vocabulary's tokens."""

from collections.abc import Mapping
from functools import cached_property

from draftscope.app.decoding.model import Vocabulary

_ANCHOR = "\n"


def longest_first(text: bytes, ids: Mapping[bytes, int], longest: int) -> list[int] | None:
    """The text as the longest known piece at each place, or None if no piece fits somewhere."""
    tokens = []
    start = 0
    while start < len(text):
        ends = range(min(len(text), start + longest), start, -1)
        end = next((end for end in ends if text[start:end] in ids), None)
        if end is None:
            return None
        tokens.append(ids[text[start:end]])
        start = end
    return tokens


class Cutter:
    """Finds tokens whose bytes are exactly a text's, which a tokenizer doesn't promise for a part of a text."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """Each token by its bytes. Those that stand for a raw byte come early, so an ordinary one replaces them."""
        pieces = ((self._vocabulary.piece(token), token) for token in range(self._vocabulary.size))
        return {piece: token for piece, token in pieces if piece}

    def cut(self, text: bytes) -> list[int] | None:
        """None if the vocabulary can't spell it."""
        vocabulary = self._vocabulary
        words = text.decode(errors="replace")
        # SentencePiece puts a space in front of a text, so it is also tried behind another.
        for anchor in ("", _ANCHOR):
            tokens = vocabulary.encode(anchor + words)[len(vocabulary.encode(anchor)) :]
            if b"".join(map(vocabulary.piece, tokens)) == text:
                return tokens
        return longest_first(text, self.ids, max(map(len, self.ids)))
