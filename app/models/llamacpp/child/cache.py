"""One text in one context: a committed prefix, then a tree of tokens that may yet be rolled back.

The text is llama.cpp's sequence 0. Each further branch of a tree is a sequence that shares its ancestors' cells.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from draftscope.app.models.llamacpp.child.context import BatchToken, LlamaContext, Rows
from draftscope.app.models.llamacpp.messages import BATCH_TOKENS

_PREFIX = -1


class _Pending(NamedTuple):
    token: int
    position: int
    sequence: int  # one that holds it and its ancestors


class SequenceCache:
    def __init__(self, context: LlamaContext) -> None:
        self._context = context
        self._text: list[int] = []
        self._pending: list[_Pending] = []
        self._tips = [_PREFIX]  # the last node of each sequence
        self._checkpoint: tuple[int, Any] | None = None  # a length, and the recurrent state there

    def close(self) -> None:
        self._context.close()

    def prefill(self, tokens: Sequence[int], states: Rows | None, still_to_come: int) -> tuple[Rows, Rows]:
        """Adds one batch to the KV cache for good."""
        self._context.reserve(len(self._text) + len(tokens) + still_to_come)
        output = self._append(tokens, states)
        if not still_to_come:
            self._take_checkpoint()
        return output

    def _append(self, tokens: Sequence[int], states: Rows | None = None) -> tuple[Rows, Rows]:
        entries = [BatchToken(token, position) for position, token in enumerate(tokens, len(self._text))]
        output = self._context.run(entries, 1, states)
        self._text += tokens
        return output

    def _take_checkpoint(self) -> None:
        if self._context.recurrent and not (self._checkpoint and self._checkpoint[0] == len(self._text)):
            self._checkpoint = (len(self._text), self._context.save_recurrent_state())

    def forward(self, tokens: Sequence[int], parents: Sequence[int], states: Rows | None) -> tuple[Rows, Rows]:
        known = len(self._pending)
        if not known and len(tokens) - 1 > self._context.snapshots:
            self._take_checkpoint()
        leaves = sorted(set(range(known, known + len(tokens))) - set(parents))
        self._context.reserve(len(self._text) + known + len(tokens), len(self._tips) + len(leaves) - (not known))
        members: list[list[int]] = [[] for _ in tokens]
        for leaf in leaves:
            branch = []
            node = leaf
            while node >= known:
                branch.append(node - known)
                node = parents[node - known]
            sequence = self._sequence_after(node, leaf)
            for row in branch:
                members[row].append(sequence)
        for token, parent, sequences in zip(tokens, parents, members, strict=True):
            self._pending.append(_Pending(token, self._end_of(parent), sequences[0]))
        entries = [
            BatchToken(node.token, node.position, sequences)
            for node, sequences in zip(self._pending[known:], members, strict=True)
        ]
        return self._context.run(entries, len(entries), states)

    def _end_of(self, node: int) -> int:
        return len(self._text) if node == _PREFIX else self._pending[node].position + 1

    def _sequence_after(self, node: int, leaf: int) -> int:
        """A sequence that ends at this cached node, and is from now on the leaf's."""
        if node in self._tips:
            sequence = self._tips.index(node)
            self._tips[sequence] = leaf
            return sequence
        source = 0 if node == _PREFIX else self._pending[node].sequence
        self._context.share(source, len(self._tips), 0, self._end_of(node))
        self._tips.append(leaf)
        return len(self._tips) - 1

    def commit(self, path: Sequence[int]) -> None:
        committed = len(self._text)
        kept = [self._pending[node] for node in path]
        whole = len(kept) == len(self._pending)
        if kept and kept[-1].sequence:
            self._context.remove(0, committed)
            self._context.share(kept[-1].sequence, 0, committed, committed + len(kept))
        self._drop_branches()
        self._text += [node.token for node in kept]
        if not whole:
            text = self._text
            missing = text[self._truncate(len(text)) :]
            for start in range(0, len(missing), BATCH_TOKENS):
                self._append(missing[start : start + BATCH_TOKENS])

    def rewind(self, length: int) -> int:
        untouched = length >= len(self._text) and not self._pending
        self._drop_branches()
        return len(self._text) if untouched else self._truncate(min(length, len(self._text)))

    def _drop_branches(self) -> None:
        for sequence in range(1, len(self._tips)):
            self._context.remove(sequence, 0)
        self._pending = []
        self._tips = [_PREFIX]

    def _truncate(self, length: int) -> int:
        """Cuts the text to this length, or to the longest one below it that the context can return to."""
        context = self._context
        if self._checkpoint and self._checkpoint[0] > length:
            self._checkpoint = None
        if not (length and context.remove(0, length) and context.has_window_at(length)):
            length, state = self._checkpoint or (0, None)
            if not (length and context.restore_recurrent_state(state) and context.remove(0, length)):
                context.clear()
                length = 0
                self._checkpoint = None
        if length < len(self._text):
            self._text = self._text[:length]
        return length
