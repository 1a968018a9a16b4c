"""The MTP head as it is trained. `app.models.pytorch.heads.trained` runs the same weights while decoding."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

from app.models.pytorch.heads.card import HeadShape
from app.models.pytorch.layers.block import rotary_frequencies

_MAX_WIDTH = 1024


def default_shape(hidden: int, width: int | None = None) -> HeadShape:
    width = width or min(hidden, _MAX_WIDTH)
    head_size = 64 if width >= 256 else 16
    heads = max(1, width // head_size)
    group = next(size for size in (3, 4, 2, 1) if heads % size == 0)
    return HeadShape(hidden, heads * head_size, heads, heads // group, mlp=2 * heads * head_size)


class Batch(NamedTuple):
    """Several texts end to end. Entry i pairs the hidden state at a position with the token after it."""

    hidden: Tensor  # [entries, hidden]
    embedded: Tensor  # [entries, hidden]
    lengths: list[int]


class HeadModule(nn.Module):
    def __init__(self, shape: HeadShape) -> None:
        super().__init__()
        self.shape = shape
        self.embedding_norm, self.hidden_norm, self.norm = (nn.RMSNorm(shape.hidden, shape.epsilon) for _ in range(3))
        self.attention_norm, self.mlp_norm = (nn.RMSNorm(shape.width, shape.epsilon) for _ in range(2))
        self.fc = nn.Linear(2 * shape.hidden, shape.width, bias=False)
        self.qkv = nn.Linear(shape.width, (shape.heads + 2 * shape.kv_heads) * shape.head_size, bias=False)
        self.out = nn.Linear(shape.width, shape.width, bias=False)
        self.gate_up = nn.Linear(shape.width, 2 * shape.mlp, bias=False)
        self.down = nn.Linear(shape.mlp, shape.width, bias=False)
        self.widen = nn.Identity() if shape.width == shape.hidden else nn.Linear(shape.width, shape.hidden, bias=False)

    def _join(self, embedded: Tensor, hidden: Tensor) -> Tensor:
        joined: Tensor = self.fc(torch.cat([self.embedding_norm(embedded), self.hidden_norm(hidden)], dim=-1))
        return joined

    def _heads(self, normed: Tensor, weight: Tensor, positions: Tensor, rotated: int) -> Tensor:
        """[entries, heads, head size], the first `rotated` heads turned to their positions."""
        heads = (normed @ weight.T).unflatten(-1, (-1, self.shape.head_size // 2, 2))
        angles = (positions[:, None] * rotary_frequencies(self.shape.head_size).to(normed.device))[:, None]
        real, imaginary = heads[:, :rotated].unbind(-1)
        cos, sin = angles.cos(), angles.sin()
        turned = torch.stack([real * cos - imaginary * sin, real * sin + imaginary * cos], dim=-1)
        return torch.cat([turned, heads[:, rotated:]], dim=1).flatten(-2)

    def unroll(self, batch: Batch, origins: Sequence[Tensor]) -> Iterator[Tensor]:
        """For each depth, the head's states for the rounds that start at `origins[depth]`.

        Each list of origins is sorted, and part of the one before. As in decoding, a guess sees
        the target's real states up to its round's start, and after that only its own chain.
        """
        shape, device = self.shape, batch.hidden.device
        query_weight, entry_weight = self.qkv.weight.split([shape.width, 2 * shape.kv_heads * shape.head_size])
        text_of = torch.arange(len(batch.lengths)).repeat_interleave(torch.tensor(batch.lengths)).to(device)
        positions = torch.cat([torch.arange(length) for length in batch.lengths]).to(device)

        x = self._join(batch.embedded, batch.hidden)
        real = self._heads(self.attention_norm(x), entry_weight, positions, shape.kv_heads).split(batch.lengths)
        state, chain = x, list[Tensor]()
        for depth, starts in enumerate(origins):
            here = positions[starts] + depth
            if depth == 0:
                x = x[starts]
            else:
                kept = torch.searchsorted(origins[depth - 1], starts)
                x = self._join(batch.embedded[starts + depth], state[kept])
                own = self._heads(self.attention_norm(x), entry_weight, here, shape.kv_heads)
                chain = [*(entries[kept] for entries in chain), own]
            queries = self._heads(self.attention_norm(x), query_weight, here, shape.heads)
            counts = text_of[starts].bincount(minlength=len(batch.lengths)).tolist()
            by_text = zip(real, *(part.split(counts) for part in (queries, positions[starts], *chain)), strict=True)
            x = x + self.out(torch.cat([_attend(*parts) for parts in by_text if len(parts[1])]))
            gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, dim=-1)
            state = self.norm(self.widen(x + self.down(silu(gate) * up)))
            yield state


def _attend(real: Tensor, queries: Tensor, origins: Tensor, *chain: Tensor) -> Tensor:
    own = torch.eye(len(queries), dtype=torch.bool, device=queries.device)
    visible = torch.cat([torch.arange(len(real), device=queries.device) <= origins[:, None], *[own] * len(chain)], 1)
    keys, values = torch.cat([real, *chain]).transpose(0, 1)[None].chunk(2, dim=1)
    attended = scaled_dot_product_attention(queries.transpose(0, 1)[None], keys, values, visible, enable_gqa=True)
    return attended[0].transpose(0, 1).flatten(1)
