"""A layer with its small operations compiled into three GPU kernels, since launches, not bytes, bound a GPU's pass.

Matrix products, attention and the write to the cache stay torch's own. So what is compiled has no side effects,
doesn't depend on the cache's length, and serves every layer.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

from draftscope.app.errors import first_line
from draftscope.app.models.pytorch.layers.block import Block, Placement, attend, rotated
from draftscope.app.models.pytorch.network import Taps
from draftscope.app.storage.log import log_failure

_COMPILER_SETTINGS = {
    "recompile_limit": 256,  # once for each width of each model
    "run_gc_after_compile": False,  # it would destroy Qt objects on this thread
}


def _add_and_norm(x: Tensor, update: Tensor, weight: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    x = x + update
    return x, torch.rms_norm(x, (x.shape[-1],), weight, epsilon)


def _rotate(qkv: Tensor, rotation: Tensor, qk_norm: Tensor | None, epsilon: float) -> Tensor:
    """Norms and rotates queries and keys: [1, tokens, heads, head size] -> [1, heads, tokens, head size]."""
    qkv = qkv.transpose(1, 2)
    if qk_norm is not None:
        qk = qkv[:, : len(qk_norm)]
        values = qkv[:, len(qk_norm) :]
        qkv = torch.cat([torch.rms_norm(qk, (qk.shape[-1],), None, epsilon) * qk_norm, values], 1)
    return rotated(qkv, rotation).contiguous()


def _gate(gate_up: Tensor) -> Tensor:
    gate, up = gate_up.chunk(2, -1)
    return silu(gate) * up


@cache
def compiled(step: Callable[..., Any]) -> Callable[..., Any]:
    from torch._dynamo import config  # slow to import

    # In this process: a pool of compilers would outlive the few seconds that it is needed for.
    function = torch.compile(step, dynamic=False, options={"compile_threads": 1})
    patched: Callable[..., Any] = config.patch(_COMPILER_SETTINGS)(function)
    return patched


def has_compiler() -> bool:
    return find_spec("triton") is not None


@cache
def unsupported_reason(device: torch.device) -> str | None:
    """Why nothing can be compiled here, if so. Triton also needs a C compiler and a recent GPU."""
    if not has_compiler():
        return "Triton isn't installed"
    generator = torch.Generator().manual_seed(0)
    x, rotation = (torch.randn(size, generator=generator).to(device) for size in ((1, 3, 4, 16), (4, 3, 8, 2)))
    trials: dict[Callable[..., Any], tuple[Any, ...]] = {
        _add_and_norm: (x, x.cos(), x[0, 0, 0].clone(), 1e-5),
        _rotate: (x, rotation, None, 1e-5),
        _gate: (x,),
    }
    try:
        for step, arguments in trials.items():
            torch.testing.assert_close(compiled(step)(*arguments), step(*arguments), rtol=1e-3, atol=1e-3)
    except Exception as error:
        log_failure(error)
        return f"torch.compile failed ({first_line(error)})"
    return None


def run_layers(blocks: Sequence[Block], x: Tensor, store: Tensor, placement: Placement, taps: Taps) -> Tensor:
    """Runs the layers as `Block` does, except that a layer's last addition waits for the next layer's norm."""
    add_and_norm, rotate, gate = map(compiled, (_add_and_norm, _rotate, _gate))
    shape = blocks[0].shape
    rotation = torch.view_as_real(placement.rotation)
    assert placement.slots is not None
    update = torch.zeros_like(x)
    inputs = []
    for block, entries in zip(blocks, store, strict=True):
        x, normed = add_and_norm(x, update, block.attention_norm, shape.epsilon)
        inputs.append(x)
        qkv = rotate(block.qkv(normed).unflatten(-1, (-1, shape.head_size)), rotation, block.qk_norm, shape.epsilon)
        entries.index_copy_(2, placement.slots, qkv[:, shape.heads :])
        keys, values = entries.chunk(2, dim=1)
        attended = attend(qkv[:, : shape.heads], keys, values, placement.mask)
        x, normed = add_and_norm(x, block.out(attended), block.mlp_norm, shape.epsilon)
        update = block.down(gate(block.gate_up(normed)))
    inputs.append(x + update)
    return torch.cat([inputs[tap] for tap in (*taps, -1)], -1) if taps else inputs[-1]
