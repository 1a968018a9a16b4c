"""A part of a matrix that is yet to be packed."""

from typing import NamedTuple

import torch
from torch import Tensor


class Rows(NamedTuple):
    """Some of a matrix's rows, as a checkpoint stores them, and the order in which they are wanted."""

    weight: Tensor
    order: Tensor | None = None

    @property
    def indices(self) -> Tensor:
        return torch.arange(len(self.weight)) if self.order is None else self.order
