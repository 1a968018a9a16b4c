"""A matrix in one of GGUF's quantized types, as its file stores it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gguf import GGMLQuantizationType, dequantize, quant_shape_from_byte_shape
from torch import Tensor

BLOCK_TYPE_NAMES = ("Q4_K", "Q5_K", "Q6_K", "Q4_0", "Q5_0", "Q8_0")  # that the compiled kernels multiply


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
        return torch.from_numpy(dequantize(self.data[rows.numpy()], GGMLQuantizationType[self.type]))
