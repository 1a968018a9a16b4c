"""Speculation for the draft model itself: its passes also take the tokens that a lookup expects it to guess next.

If it then does guess them, their logits are there already and it needs no pass. The guesses stay the model's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from draftscope.app.decoding.protocols import Target
from draftscope.app.drafters.matches import LONGEST_MATCH, MatchIndex

_PRIOR_CHANCES = (0.2, 0.4, 0.5, 0.6, 0.7, 0.8)  # that a copied token is asked for, by the length of the match
_LEARNING_RATE = 0.1
_ROW_COST = 0.16  # in passes of the draft model
_MOST_ROWS = 8
_MOST_CATCHING_UP = 3  # more tokens are read alone, since a pass that reads ahead computes logits for them all
_NO_STATES = torch.empty(0)


@dataclass(slots=True)
class _Row:
    """A token in the KV cache that may yet be rolled back."""

    place: int
    latest: tuple[int, ...]  # the text's last tokens, up to this one
    logits: Tensor = _NO_STATES
    children: dict[int, "_Row"] = field(default_factory=dict)
    match: int = 0  # the length of the match that it was copied from, if it was


class ReadAhead:
    """A `Target` without hidden states, around one that takes trees."""

    def __init__(self, model: Target) -> None:
        self._model = model
        self._index = MatchIndex()
        self._text = self._index.text
        self._chances = [0.0, *_PRIOR_CHANCES]
        self._begin()

    def _begin(self) -> None:
        self._root = _Row(-1, tuple(self._text[-LONGEST_MATCH:]))
        self._rows: list[_Row] = []
        self._parents: list[int] = []
        self._asked: list[_Row] = []

    @property
    def cache_length(self) -> int:
        """The KV cache's length, without the tokens that nobody has asked for."""
        return len(self._text) + len(self._asked)

    def _add(self, parent: _Row, token: int, match: int = 0) -> _Row:
        row = parent.children[token] = _Row(len(self._rows), (*parent.latest, token)[-LONGEST_MATCH:], match=match)
        self._rows.append(row)
        self._parents.append(parent.place)
        return row

    def _expected(self, latest: tuple[int, ...], room: int) -> list[tuple[int, int]]:
        """The tokens worth reading after these, each with the length of its match."""
        found = self._index.match(latest)
        if found is None:
            return []
        source, match = found
        chance = 1.0
        expected = []
        for token in self._text[source : source + max(0, room)]:
            chance *= self._chances[match]
            if chance < _ROW_COST:
                break
            expected.append((token, match))
            match = min(match + 1, LONGEST_MATCH)
        return expected

    def _pass(self, first: int, tip: _Row, expected: Sequence[tuple[int, int]]) -> None:
        for token, match in expected:
            tip = self._add(tip, token, match)
        rows = self._rows[first:]
        logits, _ = self._model.forward([row.latest[-1] for row in rows], self._parents[first:])
        for row, own in zip(rows, logits.split(1), strict=True):
            row.logits = own

    def prefill(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        if self._rows:
            self.commit([])
        catches_up = bool(self._text) and len(tokens) <= _MOST_CATCHING_UP
        self._index.extend(tokens)
        expected = self._expected(tuple(self._text[-LONGEST_MATCH:]), _MOST_ROWS - len(tokens)) if catches_up else []
        if not expected:
            self._begin()
            return self._model.prefill(tokens)[0], _NO_STATES
        for token in tokens:
            self._root = self._add(self._root, token)
        self._pass(0, self._root, expected)
        return self._root.logits, _NO_STATES

    def forward(self, tokens: Sequence[int], parents: Sequence[int]) -> tuple[Tensor, Tensor]:
        first = len(self._rows)
        for token, index in zip(tokens, parents, strict=True):
            parent = self._asked[index] if index >= 0 else self._root
            self._asked.append(parent.children.get(token) or self._add(parent, token))
        if new := self._rows[first:]:
            self._pass(first, new[0], self._expected(new[0].latest, _MOST_ROWS - len(new)))
        logits = [row.logits for row in self._asked[-len(tokens) :]]
        return torch.cat(logits) if len(logits) > 1 else logits[0], _NO_STATES

    def commit(self, path: Sequence[int]) -> None:
        asked = {row.place for row in self._asked}
        kept = [self._asked[index] for index in path]
        for parent in (self._root, *self._asked):
            for row in parent.children.values():
                if row.match:
                    change = _LEARNING_RATE * ((row.place in asked) - self._chances[row.match])
                    self._chances[row.match] += change
        for match, prior in enumerate(_PRIOR_CHANCES, 1):  # or a length that once fell too low is never tried again
            self._chances[match] += _LEARNING_RATE**2 * (prior - self._chances[match])
        self._model.commit([*range(self._root.place + 1), *(row.place for row in kept)])
        self._index.extend([row.latest[-1] for row in kept])
        self._begin()
