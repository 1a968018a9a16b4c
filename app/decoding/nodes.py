"""Guesses as a drafter proposes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor


class Node(NamedTuple):
    """A guess. Parents come before their children."""

    token: int
    parent: int  # -1 for the last committed token
    confidence: float  # the drafter's own idea of its chance
    q: Tensor | None = None  # the drafter's distribution here, if it has one
    drawn: bool = False  # sampled from q, as opposed to picked
    source: int | None = None  # the position that it was copied from


class TreeShape(NamedTuple):
    """What the settings ask for. With fewer than two branches, a fixed k guesses a chain."""

    branches: int = 1
    nodes: int = 0


def guessed_before(nodes: Sequence[Node]) -> list[list[int]]:
    """For each row of the pass that checks these nodes, the guesses that lead up to it."""
    paths: list[list[int]] = [[]]
    for node in nodes:
        paths.append([*paths[node.parent + 1], node.token])
    return paths
