"""The types in which a GGUF file stores tensors, and where each tensor's bytes lie."""

import math
from dataclasses import dataclass
from pathlib import Path

# ggml's `ggml_type`, in order; a dash stands for one that it has dropped.
_TYPES = """
    F32 F16 Q4_0 Q4_1 - - Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K IQ2_XXS IQ2_XS IQ3_XXS IQ1_S IQ4_NL IQ3_S
    IQ2_S IQ4_XS I8 I16 I32 I64 F64 IQ1_M BF16 - - - TQ1_0 TQ2_0 - - - MXFP4 NVFP4 Q1_0 Q2_0 F8_E4M3
"""
TYPE_NAMES = {number: name for number, name in enumerate(_TYPES.split()) if name != "-"}
# The weights and the bytes of a block, for the types that Draftscope reads itself. A plan imports no `gguf`.
BLOCK_SIZES = {
    "F32": (1, 4),
    "F16": (1, 2),
    "BF16": (1, 2),
    "Q4_0": (32, 18),
    "Q5_0": (32, 22),
    "Q8_0": (32, 34),
    "Q4_K": (256, 144),
    "Q5_K": (256, 176),
    "Q6_K": (256, 210),
}


@dataclass(frozen=True)
class StoredTensor:
    """A tensor in its file. Its blocks can be counted only if its type is in `BLOCK_SIZES`."""

    path: Path
    type: str
    shape: tuple[int, ...]  # with the length of a row first
    start: int  # in the file

    @property
    def is_quantized(self) -> bool:
        return BLOCK_SIZES[self.type][0] > 1

    @property
    def has_whole_blocks(self) -> bool:
        return bool(self.shape) and self.shape[0] % BLOCK_SIZES[self.type][0] == 0

    @property
    def bytes(self) -> int:
        weights, size = BLOCK_SIZES[self.type]
        return math.prod(self.shape) // weights * size
