"""The MTP head as it is trained. `app.models.pytorch.heads.trained` runs the same weights while decoding."""

import torch
from torch import Tensor, nn

from draftscope.app.models.learned.card import HeadShape
from draftscope.app.training.unrolling import HeadModule

_MAX_WIDTH = 1024


def mtp_shape(hidden: int, width: int | None = None) -> HeadShape:
    width = width or min(hidden, _MAX_WIDTH)
    head_size = 64 if width >= 256 else 16
    heads = max(1, width // head_size)
    group = next(size for size in (3, 4, 2, 1) if heads % size == 0)
    return HeadShape(hidden, heads * head_size, heads, heads // group, mlp=2 * heads * head_size)


class MtpModule(HeadModule):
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

    def read(self, hidden: Tensor) -> Tensor:
        return hidden

    def enter(self, embedded: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
        x = self.fc(torch.cat([self.embedding_norm(embedded), self.hidden_norm(carried)], dim=-1)).float()
        return x, self.attention_norm(x)

    def leave(self, x: Tensor) -> tuple[Tensor, Tensor]:
        state = self.norm(self.widen(x).float())
        return state, state

    def qkv_weight(self) -> Tensor:
        return self.qkv.weight
