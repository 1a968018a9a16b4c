"""The positions at which every guess was rejected."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import TokenRef
from draftscope.app.trace.trace import Trace

NEAR_MEANS = "Near: the target gave the guess at least a third of its first choice's probability."


class Miss(NamedTuple):
    ref: TokenRef  # of the guess; of several, the one that the target liked best
    guess: int
    correction_ref: TokenRef
    correction: int
    near: bool | None  # None without probabilities


def miss_in(trace: Trace, index: int) -> Miss | None:
    round_ = trace.rounds[index]
    row = round_.final_row
    guesses = round_.guesses
    rejected = [slot for slot in round_.rejected if guesses[slot].parent == row - 1]
    if not (rejected and round_.verified):
        return None
    output = round_.verified.outputs[row]
    chance, slot = max((output.p_of(guesses[slot].token) or 0.0, slot) for slot in rejected)
    near = chance >= max(output.p) / 3 if output.p else None
    return Miss(
        TokenRef(index, "guess", slot),
        guesses[slot].token,
        TokenRef(index, "output", row),
        round_.output_token(row),
        near,
    )


def latest_misses(frame: Frame) -> Iterator[Miss]:
    """The missed guesses, from the cursor backwards."""
    rejections = frame.trace.rejections
    for at in reversed(range(bisect_left(rejections, frame.judged_rounds))):
        if miss := miss_in(frame.trace, rejections[at]):
            yield miss
