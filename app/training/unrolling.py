"""What MTP and EAGLE-3 heads share in training: one layer, run for several guesses on its own output."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

from draftscope.app.models.learned.card import HeadShape
from draftscope.app.models.pytorch.layers.block import rotary_frequencies


class Batch(NamedTuple):
    """Several texts end to end. Entry i pairs the target's states at a position with the token after it."""

    hidden: Tensor  # [entries, states that the head reads]
    embedded: Tensor  # [entries, hidden]
    lengths: list[int]


class HeadModule(nn.Module):
    """A head in training. Queries and keys have their rotary partners side by side, as the lean pass has."""

    rotary_base = 10_000.0
    shape: HeadShape
    norm: nn.RMSNorm
    mlp_norm: nn.RMSNorm
    out: nn.Linear
    gate_up: nn.Linear
    down: nn.Linear

    def calibrate(self, sample: Batch) -> None:
        """Fits the first weights to the scale of the target's states."""

    def read(self, hidden: Tensor) -> Tensor:
        """The target's states, in the form in which the head passes on its own."""
        raise NotImplementedError

    def enter(self, embedded: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
        """The layer's residual, and its attention's input."""
        raise NotImplementedError

    def leave(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """What the next guess starts from, and what the output layer reads."""
        raise NotImplementedError

    def qkv_weight(self) -> Tensor:
        raise NotImplementedError

    def _heads(self, normed: Tensor, weight: Tensor, positions: Tensor, rotated: int) -> Tensor:
        """[entries, heads, head size], the first `rotated` heads turned to their positions."""
        heads = (normed @ weight.T).float().unflatten(-1, (-1, self.shape.head_size // 2, 2))
        frequencies = rotary_frequencies(self.shape.head_size, self.rotary_base).to(normed.device)
        angles = (positions[:, None] * frequencies)[:, None]
        turning, still = heads.split([rotated, heads.shape[1] - rotated], dim=1)
        real, imaginary = turning.unbind(-1)
        cos, sin = angles.cos(), angles.sin()
        turned = torch.stack([real * cos - imaginary * sin, real * sin + imaginary * cos], dim=-1)
        return torch.cat([turned, still], dim=1).flatten(-2)

    def unroll(self, batch: Batch, origins: Sequence[Tensor]) -> Iterator[Tensor]:
        """For each depth, the head's states for the rounds that start at `origins[depth]`.

        Each list of origins is sorted, and part of the one before. As in decoding, a guess sees
        the target's real states up to its round's start, and after that only its own chain.
        """
        shape = self.shape
        device = batch.hidden.device
        query_weight, entry_weight = self.qkv_weight().split([shape.width, 2 * shape.kv_heads * shape.head_size])
        text_of = torch.arange(len(batch.lengths)).repeat_interleave(torch.tensor(batch.lengths)).to(device)
        positions = torch.cat([torch.arange(length) for length in batch.lengths]).to(device)

        carried = self.read(batch.hidden)
        x, normed = self.enter(batch.embedded, carried)
        real = self._heads(normed, entry_weight, positions, shape.kv_heads).split(batch.lengths)
        chain = list[Tensor]()
        for depth, starts in enumerate(origins):
            here = positions[starts] + depth
            if depth == 0:
                x = x.index_select(0, starts)
                normed = normed.index_select(0, starts)
            else:
                kept = torch.searchsorted(origins[depth - 1], starts)
                x, normed = self.enter(batch.embedded[starts + depth], carried.index_select(0, kept))
                own = self._heads(normed, entry_weight, here, shape.kv_heads)
                chain = [*(entries.index_select(0, kept) for entries in chain), own]
            queries = self._heads(normed, query_weight, here, shape.heads)
            counts = text_of[starts].bincount(minlength=len(batch.lengths)).tolist()
            by_text = zip(real, *(part.split(counts) for part in (queries, positions[starts], *chain)), strict=True)
            x = x + self.out(torch.cat([_attend(*parts) for parts in by_text if len(parts[1])]))
            gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, dim=-1)
            carried, state = self.leave(x + self.down(silu(gate) * up))
            yield state


def _attend(real: Tensor, queries: Tensor, origins: Tensor, *chain: Tensor) -> Tensor:
    own = torch.eye(len(queries), dtype=torch.bool, device=queries.device)
    visible = torch.cat([torch.arange(len(real), device=queries.device) <= origins[:, None], *[own] * len(chain)], 1)
    keys, values = torch.cat([real, *chain]).transpose(0, 1)[None].chunk(2, dim=1)
    with torch.autocast(queries.device.type, enabled=False):  # such small products gain nothing from bfloat16
        attended = scaled_dot_product_attention(queries.transpose(0, 1)[None], keys, values, visible, enable_gqa=True)
    return attended[0].transpose(0, 1).flatten(1)
