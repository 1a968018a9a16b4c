"""A matrix in one of GGUF's quantized types, as its file stores it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gguf import GGMLQuantizationType, quant_shape_from_byte_shape, quants
from torch import Tensor


@dataclass(frozen=True)
class Blocks:
    """Rows of blocks, each a few dozen small integers with their scales."""

    type: str  # such as Q4_K
    data: np.ndarray[Any, Any]  # [rows, bytes]

    @property
    def shape(self) -> tuple[int, ...]:
        return quant_shape_from_byte_shape(self.data.shape, GGMLQuantizationType[self.type])

    @property
    def nbytes(self) -> int:
        return int(self.data.nbytes)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Tensor) -> Tensor:
        """These rows, in float32."""
        return torch.from_numpy(getattr(quants, self.type).dequantize_rows(self.data[rows.numpy()]))
