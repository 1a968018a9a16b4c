"""A loaded model whose passes a `Network` makes, in this process."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from draftscope.app.decoding.model import Model
from draftscope.app.models.pytorch.cached_model import CachedBatch, CachedModel
from draftscope.app.models.pytorch.devices import machine_description
from draftscope.app.models.pytorch.network import Network


@dataclass(frozen=True)
class NetworkModel(Model):
    network: Network
    device: torch.device

    @property
    def vocabulary_size(self) -> int:
        return self.network.vocabulary_size

    @property
    def tree_unsupported_reason(self) -> str | None:
        return self.network.tree_unsupported_reason

    @property
    def machine(self) -> str:
        return machine_description(self.device)

    def new_cache(
        self, rollback: int, between_chunks: Callable[[], None] = lambda: None, taps: tuple[int, ...] = ()
    ) -> CachedModel:
        return CachedModel(self.network, rollback, between_chunks, taps)

    @property
    def takes_batches(self) -> bool:
        return True

    def new_batch(self, users: int, rollback: int, between_chunks: Callable[[], None] = lambda: None) -> CachedBatch:
        return CachedBatch(self.network, users, rollback, between_chunks)
