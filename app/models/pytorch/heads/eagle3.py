"""An EAGLE-3 head: one layer that reads the next token beside a fusion of the target's inner states."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.models.pytorch.heads.checkpoint_reader import CheckpointReader
from draftscope.app.models.pytorch.heads.eagle3_layer import Layer, LayerWeights, TorchLayer
from draftscope.app.models.pytorch.heads.head import CachedTorchHead, TorchHead
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.network import KVCache, TreeLayout

_CHUNK_TOKENS = 256  # bounds the memory that a long prefill takes


def _build_layer(weights: LayerWeights) -> Layer:
    if hasattr(weights.blocks[0].qkv, "add_steps"):  # so that other kernels never import the compiler
        from draftscope.app.models.pytorch.heads.compiled_eagle3 import CompiledLayer

        if CompiledLayer.suits(weights):
            return CompiledLayer(weights)
    return TorchLayer(weights)


class Eagle3Head(TorchHead):
    def __init__(self, reader: CheckpointReader) -> None:
        config = reader.config
        width = reader.shape.width
        self._config = config
        self.taps = reader.taps
        self._tapped_width = reader.tapped_width
        self._input_norm = None  # [reader that are normalized apart, their width]
        if config.norm_before_fc:
            self._input_norm = reader.norm("input_norm", reader.tapped_width)[None]
        elif config.fc_norm:
            names = (f"fc_norm.{tap}" for tap in range(len(reader.taps)))
            self._input_norm = torch.stack([reader.norm(name, config.target_width) for name in names])
        self._fc = reader.fusion()
        blocks = [reader.block(0, 2 * width), *map(reader.block, range(1, config.num_hidden_layers))]
        norms = reader.norm("layers.0.hidden_norm"), reader.norm("norm")
        self._layer = _build_layer(LayerWeights(blocks, reader.frequencies, *norms, config.norm_before_residual))
        self._width = width
        self._embed = reader.embedding()
        self._output = reader.output()
        self._window = config.reach(0).window
        self.info = reader.info(self._output)

    def new_cached_head(self) -> "CachedEagle3Head":
        return CachedEagle3Head(self)

    def new_cache(self) -> KVCache:
        return self._layer.new_cache()

    def new_output(self) -> "Eagle3Head":
        return self

    def admit(self, tokens: Sequence[int]) -> None:
        """Does nothing: its vocabulary is fixed, as in other engines."""

    def logits(self, states: Tensor) -> Tensor:
        return self._output.logits(states[:, -self._width :])

    def fused(self, hidden: Tensor) -> Tensor:
        """Turns the target's states, tapped ones first, into what stands for them in `forward`."""
        tapped = hidden[:, : self._tapped_width]
        if (weight := self._input_norm) is not None:
            apart = tapped.unflatten(1, weight.shape)
            tapped = (torch.rms_norm(apart, weight.shape[1:], None, self._config.rms_norm_eps) * weight).flatten(1)
        return self._fc(tapped)

    def _within_window(self, cached: int, count: int, tree: TreeLayout | None) -> TreeLayout | None:
        if self._window is None or cached + count <= self._window:
            return tree
        slots = torch.arange(cached + count)
        positions, visible = tree or (slots[cached:], slots <= slots[cached:, None])
        return TreeLayout(positions, visible & (positions[:, None] - slots < self._window))

    def forward(self, hidden: Tensor, tokens: Sequence[int], cache: KVCache, tree: TreeLayout | None = None) -> Tensor:
        """The head's states. Each starts with what the next guess goes on from, and ends with its logits' input."""
        tree = self._within_window(cache.length, len(tokens), tree)
        states = self._layer.run(self._embed(torch.tensor(tokens)), hidden[:, : self._width], cache, tree)
        return states[:, self._width :] if self._config.norm_output else states


class CachedEagle3Head(CachedTorchHead):
    """An EAGLE-3 head and its KV cache. Committed tokens come with the target's states, and guesses with its own."""

    def __init__(self, head: Eagle3Head) -> None:
        super().__init__(head)
        self._fused = head.fused

    def prefill(self, tokens: Sequence[int], hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Prefills in chunks, and so gives the states of the last few tokens only."""
        for start in range(0, len(tokens), _CHUNK_TOKENS):
            chunk = slice(start, start + _CHUNK_TOKENS)
            result = super().prefill(tokens[chunk], self._fused(hidden[chunk]))
        return result


def load_eagle3(folder: Path, target: TorchModel, int8: bool, name: str = "") -> Eagle3Head:
    return Eagle3Head(CheckpointReader(EAGLE3, name or str(folder), folder, target, int8))
