"""Tries a model's rollback and its trees on a few tokens, and measures how differently wide passes round."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from draftscope.app.decoding.protocols import Target
from draftscope.app.storage.measurements import Timings

# Errors are shares of the logits' spread. Q4_K_M's rounding comes to 0.09, and a mixture of experts' can be more.
_TOLERANCE = 0.2
_MAX_ROUNDING = 0.5

_TEXT = (
    "The lighthouse stood at the end of a long spit of shingle, and for thirty years the same keeper had climbed its "
    "stairs every evening. One morning after a storm she found a green bottle among the weed, and inside it was a "
    "page from a notebook. It listed the times of the tides for a harbour that she had never heard of, and below "
    "them somebody had written a question, which she read twice before she went indoors to look for a map."
)
_PREFIX = 8
_STEPS = 16
_LONG_TEXT = 72  # llama.cpp changes its attention kernel at 64 tokens a pass
_CONTENDERS = 8
_HEADROOM = 2.0  # a run meets far more positions than are tried here


def _stepwise(cache: Target, text: Sequence[int]) -> Tensor:
    """The logits as plain decoding computes them."""
    cache.prefill(text[:_PREFIX])
    rows = []
    for token in text[_PREFIX : _PREFIX + _STEPS]:
        rows.append(cache.forward([token], [-1])[0])
        cache.commit([0])
    return torch.cat(rows)


def _rolled_back(cache: Target, text: Sequence[int]) -> Tensor:
    """The same logits as a target and as a draft model get them: in wide and single passes, partly undone."""
    cache.prefill(text[:_PREFIX])
    right = text[_PREFIX : _PREFIX + _STEPS]
    wrong = text[-3:]
    rows = [cache.forward([*right[:2], *wrong], range(-1, 4))[0][:2]]
    cache.commit([0, 1])
    rows.append(cache.forward(right[2:3], [-1])[0])
    cache.forward(wrong[:1], [0])
    cache.commit([0])
    rows.append(cache.forward(right[3:], range(-1, _STEPS - 4))[0])
    return torch.cat(rows)


def _in_a_tree(cache: Target, text: Sequence[int]) -> Tensor:
    cache.prefill(text[:_PREFIX])
    right = text[_PREFIX : _PREFIX + _STEPS]
    wrong = text[-3:]
    logits = cache.forward([right[0], wrong[0], right[1], wrong[1], wrong[2], right[2]], [-1, 0, 0, 1, 2, 2])[0]
    cache.commit([0, 2, 5])
    return torch.cat([logits[[0, 2, 5]], cache.forward(right[3:], range(-1, _STEPS - 4))[0]])


def _in_one_pass(cache: Target, text: Sequence[int]) -> Tensor:
    """The logits as a prefill computes them. A chat's reused KV cache has those tokens from other passes."""
    return cache.forward(text, range(-1, len(text) - 1))[0][_PREFIX : _PREFIX + _STEPS]


def _error(logits: Tensor, expected: Tensor) -> float:
    """The worst row's typical difference, as a share of its spread."""
    usable = expected[0].isfinite()
    differences = (logits - expected)[:, usable].std(dim=1) / expected[:, usable].std(dim=1).clamp_min(1e-9)
    return float(differences.nan_to_num(1e9).max())


def _largest_shift(logits: Tensor, expected: Tensor) -> float:
    """How far the gap between two likely tokens has moved."""
    best = expected.topk(min(_CONTENDERS, expected.shape[1])).indices
    moves = (logits.gather(1, best) - expected.gather(1, best)).nan_to_num(0)
    return float((moves.amax(1) - moves.amin(1)).max())


def check(new_cache: Callable[[int], Target], encode: Callable[[str], list[int]], trees: bool) -> Timings:
    """Whether `rollback` and a `tree` work, and the `margin` within which two tokens can swap by rounding."""
    text = ((encode(_TEXT) or [0]) * _LONG_TEXT)[:_LONG_TEXT]
    expected = _stepwise(new_cache(0), text)
    ways = {"rollback": _rolled_back, "prompt": _in_one_pass} | ({"tree": _in_a_tree} if trees else {})
    logits = {name: way(new_cache(_STEPS), text) for name, way in ways.items()}
    errors = {name: _error(rows, expected) for name, rows in logits.items()}
    # One wide pass has nothing to roll back, so its error is rounding alone, unless wide passes are broken.
    limit = max(_TOLERANCE, 2 * errors["prompt"]) if errors["prompt"] <= _MAX_ROUNDING else -1.0
    passed = {name: float(error <= limit) for name, error in errors.items()}
    shifts = [_largest_shift(rows, expected) for name, rows in logits.items() if passed[name]]
    return passed | {"margin": _HEADROOM * max(shifts, default=0.0), "finite": float(expected.amax(1).isfinite().all())}
