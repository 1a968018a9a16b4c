"""The EAGLE-3 head as it is trained, and its weights under their standard names."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from draftscope.app.models.learned.card import HeadShape
from draftscope.app.training.unrolling import Batch, HeadModule

TAPS = 3
_MIN_VALUE_WIDTH = 1024  # the next token reaches the layer only through its values
_SELF_ATTENDING_SHARE = 2 / 3


def eagle3_shape(hidden: int) -> HeadShape:
    head_size = next(size for size in (64, 32, 16, 8, 4, 2) if hidden % size == 0 and hidden >= 4 * size)
    heads = hidden // head_size
    group = next((size for size in (4, 3, 2) if heads % size == 0 and hidden >= size * _MIN_VALUE_WIDTH), 1)
    return HeadShape(hidden, hidden, heads, heads // group, mlp=2 * hidden)


def _column_blocks(outputs: int, width: int, blocks: int) -> nn.ParameterList:
    """One matrix in square-sided parts, because the optimizer's cost grows with a matrix's input width."""
    whole = nn.Linear(blocks * width, outputs, bias=False).weight.detach()
    return nn.ParameterList(nn.Parameter(block.clone()) for block in whole.chunk(blocks, dim=1))


def _split_halves(rows: Tensor, head_size: int) -> Tensor:
    """Undoes `pair_halves`, since checkpoints keep rotary partners half a head apart."""
    return rows.reshape(-1, head_size // 2, 2, rows.shape[1]).transpose(1, 2).flatten(0, 2)


class Eagle3Module(HeadModule):
    rotary_base = 100_000.0
    tap_scales: Tensor

    def __init__(self, shape: HeadShape) -> None:
        super().__init__()
        self.shape = shape
        width = shape.width
        self.embedding_norm, self.hidden_norm, self.mlp_norm, self.norm = (
            nn.RMSNorm(width, shape.epsilon) for _ in range(4)
        )
        self.register_buffer("tap_scales", torch.ones(TAPS * width))
        self.fc = _column_blocks(width, width, TAPS)
        self.qkv = _column_blocks((shape.heads + 2 * shape.kv_heads) * shape.head_size, width, 2)
        self.out = nn.Linear(width, width, bias=False)
        self.gate_up = nn.Linear(width, 2 * shape.mlp, bias=False)
        self.down = nn.Linear(shape.mlp, width, bias=False)

    @torch.no_grad()
    def calibrate(self, sample: Batch) -> None:
        """Scales the taps, and gives most heads equal queries and keys, so that each attends to its own token.

        Only attention brings the next token in, and a head that has to discover this wastes much of a short job.
        """
        shape = self.shape
        self.tap_scales.copy_(1 / sample.hidden.square().mean(0).sqrt().clamp_min(1e-6))
        _, normed = self.enter(sample.embedded, self.read(sample.hidden))
        group = shape.heads // shape.kv_heads
        chosen = round(shape.kv_heads * _SELF_ATTENDING_SHARE)
        for weight, inputs in zip(self.qkv, normed.chunk(2, dim=1), strict=True):
            queries, keys, values = weight.unflatten(0, (-1, shape.head_size)).split(
                [shape.heads, *[shape.kv_heads] * 2]
            )
            common = normalize(inputs.mean(0), dim=0)
            distinct = keys[:chosen] - (keys[:chosen] @ common)[..., None] * common
            keys[:chosen] = distinct * 0.8 / (distinct @ inputs.T).std().clamp_min(1e-6)
            queries[: chosen * group] = keys[:chosen].repeat_interleave(group, dim=0)
            if weight is self.qkv[0]:
                values[:chosen] *= 3

    def read(self, hidden: Tensor) -> Tensor:
        return linear(hidden * self.tap_scales, torch.cat([*self.fc], dim=1)).float()

    def enter(self, embedded: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
        return carried, torch.cat([self.embedding_norm(embedded), self.hidden_norm(carried)], dim=-1)

    def leave(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return x, self.norm(x)

    def qkv_weight(self) -> Tensor:
        return torch.cat([*self.qkv], dim=1)

    @torch.no_grad()
    def standard_weights(self) -> dict[str, Tensor]:
        size = self.shape.head_size
        queries, keys, values = self.qkv_weight().split([self.shape.width, *[self.shape.kv_heads * size] * 2])
        gate, up = self.gate_up.weight.chunk(2)
        weights = {
            "fc": torch.cat([*self.fc], dim=1) * self.tap_scales,
            "midlayer.input_layernorm": self.embedding_norm.weight,
            "midlayer.hidden_norm": self.hidden_norm.weight,
            "midlayer.self_attn.q_proj": _split_halves(queries, size),
            "midlayer.self_attn.k_proj": _split_halves(keys, size),
            "midlayer.self_attn.v_proj": values,
            "midlayer.self_attn.o_proj": self.out.weight,
            "midlayer.post_attention_layernorm": self.mlp_norm.weight,
            "midlayer.mlp.gate_proj": gate,
            "midlayer.mlp.up_proj": up,
            "midlayer.mlp.down_proj": self.down.weight,
            "norm": self.norm.weight,
        }
        return {f"{name}.weight": weight.to("cpu", torch.float16, copy=True) for name, weight in weights.items()}
