"""A DFlash drafter: a few layers that fill a block of masks in one pass, attending to the target's inner states."""

from pathlib import Path

import torch
from torch import Tensor

from draftscope.app.drafters.dflash import DFLASH
from draftscope.app.models.learned.config import Reach
from draftscope.app.models.pytorch.heads.checkpoint_reader import CheckpointReader
from draftscope.app.models.pytorch.layers.block import BlockCache, Placement, masked_placement
from draftscope.app.models.pytorch.loading import TorchModel


class DflashNetwork:
    """DFlash's layers. Their KV cache has an entry for each token that the target has read."""

    portable = True

    def __init__(self, reader: CheckpointReader) -> None:
        config = reader.config
        width = reader.shape.width
        layers = range(reader.config.num_hidden_layers)
        self._config = config
        self._shape = reader.shape
        self._frequencies = reader.frequencies
        self._device = reader.pack.device
        self._dtype = reader.pack.dtype
        self.taps = reader.taps
        self._tapped_width = reader.tapped_width
        self.block_size = config.block_size
        self._fc = reader.fusion()
        self._hidden_norm = reader.norm("hidden_norm")
        self._blocks = list(map(reader.block, layers))
        self._reaches = list(map(config.reach, layers))
        self._entries = reader.fused([(layer, name) for layer in layers for name in "kv"], width)
        self._norm = reader.norm("norm")
        self._embed = reader.embedding()
        self._output = reader.output()
        self.info = reader.info(self._output, config.block_size)

    def _normalized(self, x: Tensor, weight: Tensor | None) -> Tensor:
        return torch.rms_norm(x, (x.shape[-1],), weight, self._shape.epsilon)

    def new_cache(self) -> BlockCache:
        return BlockCache(len(self._blocks), self._shape, self._device, self._dtype)

    def prefill(self, hidden: Tensor, cache: BlockCache) -> None:
        """Adds the target's states, tapped ones first, to the KV cache. No layer runs on them."""
        shape = self._shape
        count = len(hidden)
        context = self._normalized(self._fc(hidden[:, : self._tapped_width]), self._hidden_norm)
        entries = self._entries(context).view(count, len(self._blocks), -1, shape.head_size).permute(1, 2, 0, 3)
        angles = torch.arange(cache.length, cache.length + count, device=self._device)[:, None] * self._frequencies
        cos, sin = angles.cos(), angles.sin()
        for block, layer, (slots, _, _) in zip(self._blocks, entries, cache.append(count), strict=True):
            keys, values = layer.chunk(2)
            if block.qk_norm is not None:
                keys = self._normalized(keys, None) * block.qk_norm[shape.heads :]
            first, second = keys.unflatten(-1, (-1, 2)).unbind(-1)
            rotated = torch.stack([first * cos - second * sin, first * sin + second * cos], -1)
            slots[0, : shape.kv_heads] = rotated.flatten(-2)
            slots[0, shape.kv_heads :] = values

    def _placement(self, reach: Reach, cached: int) -> Placement:
        slots = torch.arange(cached + self.block_size, device=self._device)
        distance = slots[cached:, None] - slots
        visible = distance.abs() < (reach.window or len(slots))
        if reach.causal:
            visible &= distance >= 0
        return masked_placement(self._shape, self._frequencies, slots[cached:], visible, self._dtype)

    def fill(self, last_token: int, cache: BlockCache, guesses: int) -> Tensor:
        """The logits of the block's first masks. The block is always whole, as in training."""
        config = self._config
        block_ids = torch.tensor([[last_token, *[config.mask_token_id] * (self.block_size - 1)]])
        x = self._embed(block_ids) * config.input_embedding_scale
        placements = {reach: self._placement(reach, cache.length) for reach in set(self._reaches)}
        for block, reach, slots in zip(self._blocks, self._reaches, cache.append(self.block_size), strict=True):
            block(x, slots, placements[reach])
        cache.drop(self.block_size)
        states = self._normalized(x[0, 1 : 1 + guesses], self._norm)
        return self._output.logits(states, config.output_multiplier, config.final_logit_softcapping)


def load_dflash(folder: Path, target: TorchModel, int8: bool, name: str = "") -> DflashNetwork:
    return DflashNetwork(CheckpointReader(DFLASH, name or str(folder), folder, target, int8))
