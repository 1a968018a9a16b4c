"""Attention as compiled steps. Keys and values are stored as panels, which makes it two more uses of the tile."""

from typing import Any, NamedTuple

import numpy as np

from draftscope.app.kernels.compiled.cache import cached_njit, helper
from draftscope.app.kernels.compiled.elementwise import LOWEST_EXPONENT, exp, inverse_rms
from draftscope.app.kernels.compiled.instructions import largest
from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.plan import Columns, KernelPlan, share
from draftscope.app.kernels.compiled.tile import NARROW, UNROLL, tile_for

PANEL, MAX_ROWS = NARROW.panel, NARROW.rows

_tile = tile_for(NARROW)  # narrow, so that any head size in sixteens fits
_F = np.float32
_PACE = UNROLL * PANEL * 4
_PREFETCH_BYTES = 2048
_UNIT = 2.0**30  # the largest weight, as an integer
_FEW_TILES = 4  # up to here, the thread that stores a head's keys also reads them


class Pass(NamedTuple):
    workspace: Array  # [batch * tokens, columns]
    keys: Array  # [layers, batch, key heads, capacity / PANEL, head size, PANEL]
    values: Array  # [layers, batch, key heads, head size / PANEL, capacity, PANEL]
    cached: int
    rotation: Array  # [tokens, head size], cosine and sine in turn
    visible: Array  # [tokens, cached + tokens] for a tree, and otherwise without columns


class Attention(NamedTuple):
    layer: int
    group: int  # the query heads that share a key head
    qk_norm: Array  # [query and key heads, head size], or empty
    epsilon: float
    source: Columns  # queries, keys and values
    target: Columns
    stores: int = 1  # a second step, without, attends where a head has many queries


@helper
def _rotate(vector: Array, turn: Array, step: Attention, head: int) -> None:
    if len(step.qk_norm):
        scale = inverse_rms(vector, step.epsilon)
        for index in range(len(vector)):
            vector[index] = vector[index] * scale * step.qk_norm[head, index]
    for pair in range(len(vector) // 2):
        real, imaginary = vector[2 * pair], vector[2 * pair + 1]
        vector[2 * pair] = real * turn[2 * pair] - imaginary * turn[2 * pair + 1]
        vector[2 * pair + 1] = real * turn[2 * pair + 1] + imaginary * turn[2 * pair]


@helper
def _store(step: Attention, this: Pass, sequence: int, kv_head: int) -> None:
    (tokens, size), kv_heads = this.rotation.shape, this.keys.shape[2]
    keys, values = this.keys[step.layer, sequence, kv_head], this.values[step.layer, sequence, kv_head]
    head = kv_heads * step.group + kv_head
    for token in range(tokens):
        row, slot = this.workspace[sequence * tokens + token, step.source.start + head * size :], this.cached + token
        key, value = row[:size], row[kv_heads * size :]
        _rotate(key, this.rotation[token], step, head)
        for index in range(size):
            keys[slot // PANEL, index, slot % PANEL] = key[index]
            values[index // PANEL, slot, index % PANEL] = value[index]


@helper
def _exponentiate(scores: Array, seen: int, visible: Array, scale: Any) -> Any:
    """Softmax without its division. Gives the total. The loops span whole panels, so that none has a scalar end."""
    for slot in range(len(visible)):
        scores[slot] = scores[slot] if visible[slot] else _F(-np.inf)
    for slot in range(seen, len(scores)):
        scores[slot] = _F(-np.inf)
    peak = largest(scores)
    total = np.int64(0)  # an integer, so that neither the order of its terms nor a tree's hidden slots change a bit
    for slot in range(len(scores)):
        exponent = (scores[slot] - peak) * scale
        weight = exp(exponent) if exponent > _F(LOWEST_EXPONENT / 2) else _F(0)
        scores[slot] = weight
        total += np.int32(weight * _F(_UNIT) + _F(0.5))
    return _F(total) / _F(_UNIT)


@helper
def _attend(step: Attention, this: Pass, sequence: int, kv_head: int, first: int, ahead: int, scratch: Array) -> None:
    """Computes attention for up to six queries that share one head's keys."""
    (tokens, size), group = this.rotation.shape, step.group
    keys, values = this.keys[step.layer, sequence, kv_head], this.values[step.layer, sequence, kv_head]
    rows, stride = min(MAX_ROWS, tokens * group - first), scratch.shape[1]
    slots = ((this.cached + (first + rows - 1) // group) // PANEL + 1) * PANEL
    for row in range(rows):
        token, head = (first + row) // group, kv_head * group + (first + row) % group
        query = this.workspace[sequence * tokens + token, step.source.start + head * size :]
        for index in range(size):
            scratch[row, index] = query[index]
        _rotate(scratch[row, :size], this.rotation[token], step, head)
    for slot in range(0, slots, PANEL):
        _tile(keys[slot // PANEL], scratch, stride, rows, size, scratch[0, size + slot :], stride, False, ahead, _PACE)
    for row in range(rows):
        token = (first + row) // group
        seen = this.cached + token + 1
        scores = scratch[row, size : size + slots]
        scratch[row, stride - 1] = _exponentiate(scores, seen, this.visible[token, :seen], _F(size**-0.5))
    for at in range(0, size, PANEL):
        _tile(values[at // PANEL], scratch[0, size:], stride, rows, slots, scratch[0, at:], stride, False, ahead, _PACE)
    for row in range(rows):
        token, head = (first + row) // group, kv_head * group + (first + row) % group
        attended = this.workspace[sequence * tokens + token, step.target.start + head * size :]
        inverse = _F(1) / scratch[row, stride - 1]
        for index in range(size):
            attended[index] = scratch[row, index] * inverse


def attend(arguments: Any, context: Any, first: int, last: int) -> None:
    step, this = arguments[0], context[0]
    batch, kv_heads = this.keys.shape[1:3]
    tiles = -(-len(this.rotation) * step.group // MAX_ROWS)
    start, end = share(batch * kv_heads * tiles, first, last)
    tokens, size = this.rotation.shape
    # A row has a query, which its result replaces, then the scores, and their total at its end.
    scratch = np.empty((MAX_ROWS, size + ((this.cached + tokens) // PANEL + 2) * PANEL), np.float32)
    for unit in range(start, end):
        sequence, kv_head, tile = unit // (kv_heads * tiles), unit // tiles % kv_heads, unit % tiles
        if not step.stores:
            own = range(tile, tile + (tiles > _FEW_TILES))
        elif tile == 0:
            _store(step, this, sequence, kv_head)
            own = range(0 if tiles > _FEW_TILES else tiles)
        else:
            continue
        # One head is too short a run for memory to get going, so the next is fetched meanwhile.
        ahead = this.keys.strides[2] if unit + tiles < end else _PREFETCH_BYTES
        for each in own:
            _attend(step, this, sequence, kv_head, each * MAX_ROWS, ahead, scratch)


def _empty(dimensions: int, dtype: type = np.float32) -> Array:
    return np.empty((1,) * dimensions, dtype)


_ANY_PASS = Pass(_empty(2), _empty(6), _empty(6), 0, _empty(2), _empty(2, np.bool_))


def add_attention(plan: KernelPlan, arguments: Attention) -> None:
    for stores in (1, 0):
        plan.add(attend, arguments._replace(stores=stores), _ANY_PASS, tasks_per_thread=2)


@cached_njit()
def move(keys: Array, values: Array, moves: Array) -> None:
    """Copies KV cache entries, a head at a time.

    A key is spread over a whole panel, which is then fetched once for all the moves.
    """
    for head in range(len(keys)):
        for move in range(len(moves)):  # a path only ever moves down, so in order is safe
            slot, source = moves[move, 0], moves[move, 1]
            for index in range(keys.shape[2]):
                keys[head, slot // PANEL, index, slot % PANEL] = keys[head, source // PANEL, index, source % PANEL]
            for panel in range(values.shape[1]):
                for index in range(PANEL):
                    values[head, panel, slot, index] = values[head, panel, source, index]
