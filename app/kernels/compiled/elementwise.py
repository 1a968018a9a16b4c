"""The steps of a Llama-style layer that act on each token's row by itself."""

from typing import Any, NamedTuple

import numpy as np

from draftscope.app.kernels.compiled.cache import helper
from draftscope.app.kernels.compiled.instructions import power_of_two
from draftscope.app.kernels.compiled.memory import Array
from draftscope.app.kernels.compiled.plan import Columns, share

LOWEST_EXPONENT = -87.0

_F = np.float32


def _exp(x: Any) -> Any:
    """exp(x), to within a float32 rounding. Unlike the C library's, it runs in vector registers."""
    x = min(max(x, _F(LOWEST_EXPONENT)), _F(-LOWEST_EXPONENT))
    halvings = np.floor(x * _F(1.44269504) + _F(0.5))
    rest = x - halvings * _F(0.693359375) + halvings * _F(2.12194440e-4)  # ln 2 in two parts, for precision
    series = ((_F(1 / 5040) * rest + _F(1 / 720)) * rest + _F(1 / 120)) * rest + _F(1 / 24)
    series = (((series * rest + _F(1 / 6)) * rest + _F(1 / 2)) * rest + _F(1)) * rest + _F(1)
    return series * power_of_two(halvings)


def _inverse_rms(row: Array, epsilon: float) -> Any:
    total = _F(0)
    for index in range(len(row)):
        total += row[index] * row[index]
    return _F(1 / np.sqrt(total / len(row) + epsilon))


exp, inverse_rms = helper(_exp, forceinline=True, fastmath={"contract"}), helper(_inverse_rms, fastmath={"reassoc"})


class Norm(NamedTuple):
    weight: Array
    epsilon: float
    source: Columns
    target: Columns


def normalize(arguments: Any, context: Any, first: int, last: int) -> None:
    step, workspace = arguments[0], context[0].workspace
    for row in range(*share(len(workspace), first, last)):
        x, out = workspace[row, step.source.start : step.source.stop], workspace[row, step.target.start :]
        scale = inverse_rms(x, step.epsilon)
        for column in range(len(x)):
            out[column] = x[column] * scale * step.weight[column]


class Gate(NamedTuple):
    source: Columns  # the gates, and then what they gate
    target: Columns


def gate(arguments: Any, context: Any, first: int, last: int) -> None:
    step, workspace = arguments[0], context[0].workspace
    for row in range(*share(len(workspace), first, last)):
        out = workspace[row, step.target.start : step.target.stop]
        gates, values = workspace[row, step.source.start :], workspace[row, step.source.start + len(out) :]
        for column in range(len(out)):
            out[column] = gates[column] / (_F(1) + exp(-gates[column])) * values[column]
