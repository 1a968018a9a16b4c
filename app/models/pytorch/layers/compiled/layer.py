"""A whole Llama-style layer in compiled code, so that a pass spends its time reading weights.

Keys and values are stored as panels too, which makes attention two more uses of the same tile.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, prange, types
from numba.extending import intrinsic

from app.models.pytorch.kernels.compiled.cache import cached_njit
from app.models.pytorch.kernels.compiled.matrix import Array, Packed, multiply
from app.models.pytorch.kernels.compiled.tile import NARROW, attention_tile

PANEL, MAX_ROWS = NARROW.panel, NARROW.rows
_F = np.float32
_LOWEST_EXPONENT = -87.0
_jit = cached_njit(error_model="numpy")


@intrinsic
def _power_of_two(typing: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integer = ir.IntType(32)
        biased = builder.add(builder.fptosi(values[0], integer), integer(127))
        return builder.bitcast(builder.shl(biased, integer(23)), ir.FloatType())

    return types.float32(types.float32), generate


@njit(inline="always")
def _exp(x: Any) -> Any:
    """Within a float32 rounding of exp(x). Unlike the C library's, it runs in vector registers."""
    x = min(max(x, _F(_LOWEST_EXPONENT)), _F(-_LOWEST_EXPONENT))
    halvings = np.floor(x * _F(1.44269504) + _F(0.5))
    rest = x - halvings * _F(0.693359375) + halvings * _F(2.12194440e-4)  # ln 2 in two parts, for precision
    series = ((_F(1 / 5040) * rest + _F(1 / 720)) * rest + _F(1 / 120)) * rest + _F(1 / 24)
    series = (((series * rest + _F(1 / 6)) * rest + _F(1 / 2)) * rest + _F(1)) * rest + _F(1)
    return series * _power_of_two(halvings)


@cached_njit(error_model="numpy", fastmath={"reassoc"})
def _inverse_rms(row: Array, epsilon: float) -> Any:
    total = _F(0)
    for index in range(len(row)):
        total += row[index] * row[index]
    return _F(1 / np.sqrt(total / len(row) + epsilon))


@_jit
def _normalized(x: Array, weight: Array, epsilon: float) -> Array:
    out = np.empty(x.shape, np.float32)
    for row in range(len(x)):
        scale = _inverse_rms(x[row], epsilon)
        for column in range(x.shape[1]):
            out[row, column] = x[row, column] * scale * weight[column]
    return out


@_jit
def _add(x: Array, update: Array) -> None:
    for row in range(len(x)):
        for column in range(x.shape[1]):
            x[row, column] += update[row, column]


@_jit
def _gated(gate_up: Array) -> Array:
    width = gate_up.shape[1] // 2
    out = np.empty((len(gate_up), width), np.float32)
    for row in range(len(out)):
        gate, up, target = gate_up[row, :width], gate_up[row, width:], out[row]
        for column in range(width):
            target[column] = gate[column] / (_F(1) + _exp(-gate[column])) * up[column]
    return out


@_jit
def _rotate(qkv: Array, rotated_heads: int, qk_norm: Array, rotation: Array, epsilon: float) -> None:
    """qkv is [batch, tokens, heads, head size]; rotation is [tokens, head size], cosine and sine in turn."""
    for sequence in range(qkv.shape[0]):
        for token in range(qkv.shape[1]):
            turn = rotation[token]
            for head in range(rotated_heads):
                vector = qkv[sequence, token, head]
                if len(qk_norm):
                    scale = _inverse_rms(vector, epsilon)
                    for index in range(len(vector)):
                        vector[index] = vector[index] * scale * qk_norm[head, index]
                for pair in range(len(vector) // 2):
                    real, imaginary = vector[2 * pair], vector[2 * pair + 1]
                    vector[2 * pair] = real * turn[2 * pair] - imaginary * turn[2 * pair + 1]
                    vector[2 * pair + 1] = real * turn[2 * pair + 1] + imaginary * turn[2 * pair]


@_jit
def _store(qkv: Array, heads: int, keys: Array, values: Array, cached: int) -> None:
    kv_heads = keys.shape[1]
    for sequence in range(qkv.shape[0]):
        for head in range(kv_heads):
            for token in range(qkv.shape[1]):
                slot = cached + token
                key, value = qkv[sequence, token, heads + head], qkv[sequence, token, heads + kv_heads + head]
                for index in range(len(key)):
                    keys[sequence, head, slot // PANEL, index, slot % PANEL] = key[index]
                    values[sequence, head, index // PANEL, slot, index % PANEL] = value[index]


@_jit
def _softmax(scores: Array, seen: int, visible: Array, scale: Any) -> None:
    for slot in range(len(visible)):
        if not visible[slot]:
            scores[slot] = -np.inf
    peak = _F(-np.inf)
    for slot in range(seen):
        peak = max(peak, scores[slot])
    for slot in range(seen):
        exponent = (scores[slot] - peak) * scale
        scores[slot] = _exp(exponent) if exponent > _F(_LOWEST_EXPONENT / 2) else _F(0)
    total = _F(0)
    for slot in range(seen):
        total += scores[slot]
    for slot in range(seen):
        scores[slot] /= total
    for slot in range(seen, len(scores)):
        scores[slot] = 0


@_jit
def _attend_tile(task: int, qkv: Array, keys: Array, values: Array, cached: int, visible: Array, out: Array) -> None:
    """Up to six queries that share one head's keys."""
    _, tokens, heads, size = out.shape
    kv_heads = keys.shape[1]
    group = heads // kv_heads
    tiles = -(-tokens * group // MAX_ROWS)
    sequence, kv_head, first = task // (kv_heads * tiles), task // tiles % kv_heads, task % tiles * MAX_ROWS
    rows = min(MAX_ROWS, tokens * group - first)
    panels = (cached + (first + rows - 1) // group) // PANEL + 1
    queries, scores = np.empty((rows, size), np.float32), np.empty((rows, panels * PANEL), np.float32)
    for row in range(rows):
        query = qkv[sequence, (first + row) // group, kv_head * group + (first + row) % group]
        for index in range(size):
            queries[row, index] = query[index]
    head_keys, head_values = keys[sequence, kv_head], values[sequence, kv_head]
    for panel in range(panels):
        attention_tile(head_keys, panel, queries, scores, 0, rows, 4096, 256)
    for row in range(rows):
        token = (first + row) // group
        seen = cached + token + 1
        _softmax(scores[row], seen, visible[token, :seen], _F(size**-0.5))
    for panel in range(size // PANEL):
        attention_tile(head_values, panel, scores, queries, 0, rows, 2048, 256)
    for row in range(rows):
        attended = out[sequence, (first + row) // group, kv_head * group + (first + row) % group]
        for index in range(size):
            attended[index] = queries[row, index]


@cached_njit(parallel=True)
def _attend(tasks: int, qkv: Array, keys: Array, values: Array, cached: int, visible: Array, out: Array) -> None:
    for task in prange(tasks):
        _attend_tile(np.intp(task), qkv, keys, values, cached, visible, out)


@_jit
def attention(
    projected: Array,
    qk_norm: Array,
    keys: Array,
    values: Array,
    cached: int,
    rotation: Array,
    visible: Array,
    epsilon: float,
) -> Array:
    """From each row's queries, keys and values. `visible` has no columns unless it is a tree's mask."""
    batch, kv_heads, tokens, size = len(keys), keys.shape[1], len(rotation), rotation.shape[1]
    qkv = projected.reshape(batch, tokens, -1, size)
    heads = qkv.shape[2] - 2 * kv_heads
    _rotate(qkv, heads + kv_heads, qk_norm, rotation, epsilon)
    _store(qkv, heads, keys, values, cached)
    attended = np.empty((batch, tokens, heads, size), np.float32)
    tasks = batch * kv_heads * -(-tokens * (heads // kv_heads) // MAX_ROWS)
    _attend(tasks, qkv, keys, values, cached, visible, attended)
    return attended.reshape(len(projected), -1)


@_jit
def run_layer(
    x: Array,
    norms: tuple[Array, Array, Array],
    matrices: tuple[Packed, Packed, Packed, Packed],
    keys: Array,
    values: Array,
    cached: int,
    rotation: Array,
    visible: Array,
    epsilon: float,
) -> None:
    """Updates x [batch * tokens, width] in place."""
    attention_norm, mlp_norm, qk_norm = norms
    qkv = multiply(matrices[0], _normalized(x, attention_norm, epsilon))
    _add(x, multiply(matrices[1], attention(qkv, qk_norm, keys, values, cached, rotation, visible, epsilon)))
    _add(x, multiply(matrices[3], _gated(multiply(matrices[2], _normalized(x, mlp_norm, epsilon)))))
