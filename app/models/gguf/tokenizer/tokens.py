"""What a back end tells of a file's tokens."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tokens:
    pieces: list[bytes]
    special: set[int]
    added: set[int]
    ends: frozenset[int]
    first: int  # the token that begins a text, or -1
    last: int  # the token that ends one, or -1
