"""A three-way merge, for a lesson that was changed in two places at once."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from draftscope.app.lessons.lesson import Lesson, Step


class Contents(NamedTuple):
    title: str
    steps: tuple[Step, ...]

    @classmethod
    def of(cls, lesson: Lesson) -> "Contents":
        return cls(lesson.title, tuple(lesson.steps))


class _Edit(NamedTuple):
    """The steps that take the place of `start` up to `end`."""

    start: int
    end: int
    steps: Sequence[Step]


def _shared(one: Sequence[Step], other: Sequence[Step]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _edit(base: Sequence[Step], changed: Sequence[Step]) -> _Edit:
    start = _shared(base, changed)
    tail = _shared(base[start:][::-1], changed[start:][::-1])
    return _Edit(start, len(base) - tail, changed[start : len(changed) - tail])


def _merged_steps(base: tuple[Step, ...], ours: tuple[Step, ...], theirs: tuple[Step, ...]) -> tuple[Step, ...]:
    """The steps with both edits, or none if the edits overlap."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    first, second = sorted((_edit(base, theirs), _edit(base, ours)), key=lambda edit: (edit.start, edit.end))
    if first.end > second.start:
        return ()
    return (*base[: first.start], *first.steps, *base[first.end : second.start], *second.steps, *base[second.end :])


def merged(base: Contents, ours: Contents, theirs: Contents) -> Contents | None:
    """The lesson with both sides' changes to `base`, or None if they conflict."""
    titles = {ours.title, theirs.title} - {base.title}
    steps = _merged_steps(base.steps, ours.steps, theirs.steps)
    if len(titles) > 1 or not steps:
        return None
    return Contents(titles.pop() if titles else base.title, steps)
