"""Computes a few positions in every kind of pass, and measures how far they are from transformers' own."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from draftscope.app.kernels.linear import Packer, stock_kernel
from draftscope.app.models.pytorch.network import Network
from draftscope.app.models.pytorch.networks import selfcheck
from draftscope.app.models.pytorch.source import ModelSource

# Errors are shares of the logits' spread. For SmolLM2-135M in bfloat16, rounding gives 0.013, and a wrong mask 0.26.
_TOLERANCE = 0.005
_TOLERANCE_IN_16_BITS = 0.1

_TEXT = (
    "The ferry left the harbour at seven, and by noon the island was a grey line behind it. Nobody on board had "
    "thought to ask the captain where they were going, or why he kept looking at the sky."
)
_TOKENS = 40  # so that the prompt takes the widest CUDA graph
_PASSES: dict[str, Callable[[Network, Sequence[int]], Tensor]] = {
    "single": selfcheck.stepwise_logits,
    "wide": selfcheck.wide_logits,
    "rolled-back": selfcheck.rolled_back_logits,
    "tree": selfcheck.tree_logits,
}


def tolerance(dtype: torch.dtype) -> float:
    return _TOLERANCE if dtype == torch.float32 else _TOLERANCE_IN_16_BITS


def _error(logits: Tensor, expected: Tensor) -> float:
    """The rows' mean relative error. It is a mean because rounding alone can send one token to another expert."""
    error = float(((logits - expected).std(dim=1) / expected.std(dim=1).clamp_min(1e-9)).mean())
    return error if math.isfinite(error) else 1.0


class ReferenceLogits:
    def __init__(self, source: ModelSource, dtype: torch.dtype) -> None:
        self._source = source
        self._dtype = dtype

    @cached_property
    def _text(self) -> list[int]:
        size = self._source.config.text.vocab_size
        ids = [token % size for token in self._source.vocabulary.encode(_TEXT)] or [0]
        return (ids * _TOKENS)[:_TOKENS]

    @cached_property
    @torch.inference_mode()
    def _expected(self) -> Tensor:
        """One pass without a KV cache, in a GPU's own type, so that the weights stay mapped and needn't fit twice."""
        from draftscope.app.models.pytorch.networks.stock import StockNetwork  # slow to import

        name, config, checkpoint, _ = self._source
        cpu = torch.device("cpu")
        pack = Packer([stock_kernel(cpu, self._dtype)], cpu, self._dtype)
        model = StockNetwork(name, checkpoint.folder, config.whole, pack).model
        logits: Tensor = model(input_ids=torch.tensor([self._text]), use_cache=False).logits
        return logits[0, -selfcheck.ROWS :].float()

    @torch.inference_mode()
    def run_passes(self, network: Network) -> dict[str, Tensor]:
        kinds = [kind for kind in _PASSES if kind != "tree" or network.tree_unsupported_reason is None]
        return {kind: _PASSES[kind](network, self._text).cpu().float() for kind in kinds}

    def errors(self, logits: dict[str, Tensor]) -> dict[str, float]:
        return {kind: _error(rows, self._expected) for kind, rows in logits.items()}
