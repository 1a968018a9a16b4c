"""An EAGLE-3 head: one layer that reads the next token beside a fusion of the target's inner states."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from app.models.hub.layout import EAGLE3
from app.models.pytorch.heads.cached_head import CachedTorchHead
from app.models.pytorch.heads.parts import Parts
from app.models.pytorch.layers.stack import TorchStack
from app.models.pytorch.loading import TorchModel
from app.models.pytorch.network import Cache, TreeLayout


class _Projected:
    """Stands in for a block's query, key and value product, whose input here isn't the block's own."""

    def __init__(self) -> None:
        self.rows = torch.empty(0)

    def __call__(self, normed: Tensor) -> Tensor:
        return self.rows.view(*normed.shape[:-1], -1)


class Eagle3Head:
    def __init__(self, parts: Parts) -> None:
        config, width = parts.config, parts.shape.width
        self._config, self.taps, self._tapped_width = config, parts.taps, parts.tapped_width
        self._input_norm = None  # [parts that are normalized apart, their width]
        if config.norm_before_fc:
            self._input_norm = parts.norm("input_norm", parts.tapped_width)[None]
        elif config.fc_norm:
            names = (f"fc_norm.{tap}" for tap in range(len(parts.taps)))
            self._input_norm = torch.stack([parts.norm(name, config.target_width) for name in names])
        self._fc = parts.linear("fc", width, parts.tapped_width)
        first, others = parts.block(0, 2 * width), map(parts.block, range(1, config.num_hidden_layers))
        self._embedding_norm, self._hidden_norm = first.attention_norm, parts.norm("layers.0.hidden_norm")
        self._qkv, self._projected = first.qkv, _Projected()
        self._stack = TorchStack([replace(first, qkv=self._projected), *others], parts.frequencies)
        self._norm, self._embed, self._output = parts.norm("norm"), parts.embedding(), parts.output()
        self._window = config.reach(0).window
        self.info = parts.info(self._output)

    def _normalized(self, x: Tensor, weight: Tensor | None) -> Tensor:
        return torch.rms_norm(x, (x.shape[-1],), weight, self._config.rms_norm_eps)

    def new_cached_head(self) -> "CachedEagle3Head":
        return CachedEagle3Head(self)

    def new_cache(self) -> Cache:
        return self._stack.new_cache()

    def new_output(self) -> "Eagle3Head":
        return self

    def admit(self, tokens: Sequence[int]) -> None:
        """Its vocabulary is fixed, as in other engines."""

    def logits(self, states: Tensor) -> Tensor:
        return self._output.logits(states if self._config.norm_output else self._normalized(states, self._norm))

    def fused(self, hidden: Tensor) -> Tensor:
        """From the target's states, tapped ones first, to what stands for them in `forward`."""
        tapped = hidden[:, : self._tapped_width]
        if (weight := self._input_norm) is not None:
            tapped = (self._normalized(tapped.unflatten(1, weight.shape), None) * weight).flatten(1)
        return self._fc(tapped)

    def _within_window(self, cached: int, count: int, tree: TreeLayout | None) -> TreeLayout | None:
        if self._window is None or cached + count <= self._window:
            return tree
        slots = torch.arange(cached + count)
        positions, visible = tree or (slots[cached:], slots <= slots[cached:, None])
        return TreeLayout(positions, visible & (positions[:, None] - slots < self._window))

    def forward(self, hidden: Tensor, tokens: Sequence[int], cache: Cache, tree: TreeLayout | None = None) -> Tensor:
        embedded = self._normalized(self._embed(torch.tensor(tokens)), self._embedding_norm)
        normed = self._normalized(hidden, self._hidden_norm)
        self._projected.rows = self._qkv(torch.cat([embedded, normed], -1))
        residual = normed if self._config.norm_before_residual else hidden.clone()
        states = self._stack.run(residual[None], cache, self._within_window(cache.length, len(tokens), tree))[0]
        return self._normalized(states, self._norm) if self._config.norm_output else states


class CachedEagle3Head(CachedTorchHead):
    """Committed tokens come with the target's states, and guesses with the head's own."""

    def __init__(self, head: Eagle3Head) -> None:
        super().__init__(head)
        self._fused = head.fused

    def read(self, tokens: Sequence[int], hidden: Tensor) -> tuple[Tensor, Tensor]:
        return super().read(tokens, self._fused(hidden))


def load_eagle3(folder: Path, target: TorchModel, int8: bool, name: str = "") -> Eagle3Head:
    return Eagle3Head(Parts(EAGLE3, name or str(folder), folder, target, int8))
