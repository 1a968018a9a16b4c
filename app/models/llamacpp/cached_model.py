"""The app's handles on KV caches in llama.cpp's process."""

import weakref
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from draftscope.app.models.llamacpp.messages import BATCH_TOKENS, WEIGHTS
from draftscope.app.models.llamacpp.process import LlamaProcess


class RemoteCache:
    """A KV cache in llama.cpp's process; the decoder's `Target`. An MTP head's also takes each token's hidden state."""

    def __init__(
        self,
        process: LlamaProcess,
        threads: int,
        rollback: int,
        between_chunks: Callable[[], None] = lambda: None,
        mtp_head: bool = False,
    ) -> None:
        self._process = process
        self._between_chunks = between_chunks
        self._handle: int = process.call(WEIGHTS, "new_cache", threads, rollback, mtp_head)
        weakref.finalize(self, process.released.append, self._handle)
        self._committed = self._pending = 0

    @property
    def cache_length(self) -> int:
        return self._committed + self._pending

    def prefill(self, tokens: Sequence[int], hidden: Tensor | None = None) -> tuple[Tensor, Tensor]:
        states: list[Tensor] = []
        for start in range(0, len(tokens), BATCH_TOKENS):
            if states:
                self._between_chunks()
            chunk = list(tokens[start : start + BATCH_TOKENS])
            given = None if hidden is None else hidden[start : start + BATCH_TOKENS].contiguous().numpy()
            logits, state = self._process.call(self._handle, "prefill", chunk, given, len(tokens) - start - len(chunk))
            self._committed += len(chunk)
            states.append(torch.from_numpy(state))
        return torch.from_numpy(logits), torch.cat(states)

    def forward(
        self, tokens: Sequence[int], parents: Sequence[int], hidden: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        given = None if hidden is None else hidden.contiguous().numpy()
        logits, states = self._process.call(self._handle, "forward", list(tokens), list(parents), given)
        self._pending += len(tokens)
        return torch.from_numpy(logits), torch.from_numpy(states)

    def commit(self, path: Sequence[int]) -> None:
        if self._pending:
            self._process.call(self._handle, "commit", list(path))
        self._committed += len(path)
        self._pending = 0

    def rewind(self, length: int) -> int:
        self._committed = int(self._process.call(self._handle, "rewind", length))
        self._pending = 0
        return self._committed

    def admit(self, tokens: Sequence[int]) -> None:
        """Does nothing: an MTP layer guesses from the whole vocabulary."""
