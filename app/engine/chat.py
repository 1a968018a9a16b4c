"""Keeps a chat's KV caches from one turn to the next."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from draftscope.app.decoding.model import Model
from draftscope.app.decoding.protocols import Rewindable, Target
from draftscope.app.errors import Cancelled
from draftscope.app.models.store import ModelStore


def _shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(one), len(other)))


class ReusedCache:
    """A KV cache that looks empty to a run, but whose first `prefill` skips what the run before has left in it."""

    def __init__(self, model: Model, rollback: int, taps: tuple[int, ...] = ()) -> None:
        self.rollback = rollback
        self.taps = taps
        self.reused = 0
        self.sound = True  # not after a failure in the middle of a pass
        self._between_chunks: list[Callable[[], None]] = []  # a list, since a cycle would keep a model in memory
        hooks = self._between_chunks
        self._cache: Target = model.new_cache(rollback, lambda: hooks[0](), taps)
        self._tokens: list[int] = []
        self._states: list[Tensor] = []  # the hidden state of each, for drafters that start from them
        self._pending: list[tuple[int, Tensor]] = []
        self._resumed = False

    def restart(self, between_chunks: Callable[[], None]) -> None:
        self._between_chunks[:] = [between_chunks]
        self._resumed = False

    @property
    def cache_length(self) -> int:
        return self._cache.cache_length if self._resumed else 0

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.sound = False
        try:
            yield
        except Cancelled:  # it comes between passes, or the model goes too
            self.sound = True
            raise
        self.sound = True

    def _resume(self, text: Sequence[int]) -> None:
        assert isinstance(self._cache, Rewindable)
        self.reused = self._cache.rewind(_shared_length(self._tokens, text[:-1]))  # the last gives the logits
        self._tokens = self._tokens[: self.reused]
        self._pending = []
        self._states = [torch.cat(self._states)[: self.reused]] if self.reused else []
        self._resumed = True

    def prefill(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        first = not self._resumed
        with self._changing():
            if first:
                self._resume(tokens)
                tokens = tokens[self.reused :]
            logits, hidden = self._cache.prefill(tokens)
            self._tokens += tokens
            self._states.append(hidden)
        return logits, torch.cat(self._states) if first else hidden

    def forward(self, tokens: Sequence[int], parents: Sequence[int]) -> tuple[Tensor, Tensor]:
        with self._changing():
            logits, hidden = self._cache.forward(tokens, parents)
            self._pending += zip(tokens, hidden.clone().split(1), strict=True)
        return logits, hidden

    def commit(self, path: Sequence[int]) -> None:
        if self._resumed:
            with self._changing():
                self._cache.commit(path)
                self._tokens += [self._pending[node][0] for node in path]
                self._states += [self._pending[node][1].clone() for node in path]
                self._pending = []


class RunCaches:
    """Hands out one run's KV caches. A chat's are borrowed from the store, so that no two runs ever hold the same."""

    def __init__(self, models: ModelStore, chat: bool, between_chunks: Callable[[], None]) -> None:
        self._models = models
        self._chat = chat
        self._between_chunks = between_chunks
        self._borrowed: dict[str, tuple[dict[str, ReusedCache], ReusedCache]] = {}

    def open(self, purpose: str, model: Model, rollback: int, taps: tuple[int, ...] = ()) -> Target:
        if not self._chat:
            return model.new_cache(rollback, self._between_chunks, taps)
        shelf: dict[str, ReusedCache] = self._models.kept_with(model)
        cache = self._borrowed[purpose][1] if purpose in self._borrowed else shelf.pop(purpose, None)
        # A KV cache that can hold a tree goes back any distance, as long as it was made to go back at all.
        any_distance = model.tree_unsupported_reason is None
        if cache is None or not cache.sound or cache.taps != taps or not (any_distance or rollback <= cache.rollback):
            cache = ReusedCache(model, max(1, rollback) if any_distance else rollback, taps)
        cache.restart(self._between_chunks)
        self._borrowed[purpose] = (shelf, cache)
        return cache

    def reused(self, purpose: str) -> int:
        return self._borrowed[purpose][1].reused if purpose in self._borrowed else 0

    def give_back(self) -> None:
        while self._borrowed:
            purpose, (shelf, cache) = self._borrowed.popitem()
            shelf[purpose] = cache
