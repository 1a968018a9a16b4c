"""The frames of an animation, at the window's reading pace."""

from collections.abc import Iterator
from dataclasses import replace

from draftscope.app.analysis.pacing import motion_seconds, rest_seconds
from draftscope.app.analysis.scene import Scene
from draftscope.app.errors import BadInputError
from draftscope.app.trace.cursor import Frame, step_of
from draftscope.app.trace.rounds import Phase
from draftscope.app.trace.trace import Trace

MAX_GIF_ROUNDS = 100


def timed_frames(trace: Trace, steps: range, frame_ms: int, moving: bool = True) -> Iterator[tuple[Frame, int]]:
    """Each frame and its milliseconds on show. It starts at rest on the first step, and moves into the others."""
    for step in steps:
        rest = Frame(trace, step)
        count = max(1, round(motion_seconds(rest) * 1000 / frame_ms)) if step != steps.start else 1
        if moving:
            yield from ((Frame(trace, step, index / count), frame_ms) for index in range(1, count))
        yield rest, frame_ms * (1 if moving else count) + round(rest_seconds(rest) * 100) * 10


def gif_steps(cursor: Frame, rounds: range | None) -> range:
    """A GIF's steps: whole rounds, from the rest before the first. Without any, from the first token to the cursor."""
    if rounds:
        first, last = step_of(rounds[0], Phase.DRAFT) - 1, step_of(rounds[-1], Phase.COMMIT)
        last += Frame(cursor.trace, last + 1).at_end
    else:
        first, last = 1, cursor.step
    first, last = cursor.to_step(min(first, last)), cursor.to_step(last)
    if (last - first) // len(Phase) > MAX_GIF_ROUNDS:
        raise BadInputError(f"A GIF holds up to {MAX_GIF_ROUNDS} rounds. Choose an earlier round to stop at (--round).")
    return range(first, last + 1)


def lesson_steps(frame: Frame, before: Frame | None) -> range:
    """What leads up to a lesson's step: from where the step before left this round, or else the whole round."""
    if frame.at_end:
        return range(frame.step, frame.step + 1)
    start = max(0, frame.step - 1) if frame.phase is None else step_of(frame.round_index, Phase.DRAFT) - 1
    if before and before.trace is frame.trace and start < before.step < frame.step:
        start = before.step
    return range(start, frame.step + 1)


def race_scenes(scene: Scene, intervals: int) -> list[Scene]:
    """A race from its start to its finish, at even times."""
    return [replace(scene, clock=scene.race_seconds * (index / intervals)) for index in range(intervals + 1)]
