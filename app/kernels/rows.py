"""A part of a matrix that is yet to be packed."""

from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from draftscope.app.kernels.blocks import Blocks

Weight = TypeVar("Weight", bound=Tensor | Blocks, covariant=True)


class Rows(NamedTuple, Generic[Weight]):
    """Some of a matrix's rows, as a checkpoint stores them, and the order in which they are wanted."""

    weight: Weight
    order: Tensor | None = None

    @property
    def indices(self) -> Tensor:
        return torch.arange(len(self.weight)) if self.order is None else self.order
