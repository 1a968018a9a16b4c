"""How fast a server's replies were under one label against another. docs/watching.md gives the method."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from draftscope.app.analysis.intervals import Timed, paired_speed_up, pooled_speed, summed, unpaired_speed_up
from draftscope.app.analysis.labelled import LabelledReply
from draftscope.app.analysis.text_kinds import KINDS, TOOL_CALL
from draftscope.app.trace.metrics import ratio

ALL_TEXT = "all"
FEWEST = 3  # pairs, or replies under each label

_ALONE = 1.2  # users, so that a brief overlap doesn't count
_MOST_SHIFT = 0.25  # of the replies from one kind to another, beyond which a mix of kinds is another mix
_KIND_ORDER = (*KINDS, TOOL_CALL)

Key = TypeVar("Key", bound=Hashable)
Unit = Literal["tokens", "characters"]
Reason = Literal["no guesses", "earlier", "shared"]  # for the choice of a baseline
Outcome = Literal["faster", "slower", "can't tell", "too few replies"]
Replies = Sequence[LabelledReply]


class Users(NamedTuple):
    """A range of users that count as alike: 1, 2, 3 to 4, 5 to 8 and so on."""

    fewest: int
    most: int

    @classmethod
    def of(cls, users: float) -> "Users":
        if users <= _ALONE:
            return cls(1, 1)
        most = 2 ** max(1, math.ceil(math.log2(round(users))))
        return cls(most // 2 + 1, most)


class Setup(NamedTuple):
    """What is compared: one model's replies under one label."""

    label: str
    model: str

    @classmethod
    def of(cls, reply: LabelledReply) -> "Setup":
        return cls(reply.label, reply.model)


class Side(NamedTuple):
    """One label's part in a row."""

    replies: int
    speed: float | None


@dataclass(frozen=True)
class Row:
    users: Users
    kind: str
    before: Side  # the baseline's
    after: Side
    paired: bool
    prompts: int  # different ones, under the label that has fewer
    interval: tuple[float, float] | None

    @property
    def speed_up(self) -> float | None:
        return ratio(self.after.speed, self.before.speed)

    @property
    def outcome(self) -> Outcome:
        if self.interval is None:
            return "too few replies"
        low, high = self.interval
        return "faster" if low > 1 else "slower" if high < 1 else "can't tell"


class LeftOut(NamedTuple):
    """Numbers of replies under the two labels."""

    unfinished: int
    untimed: int
    other_models: int


@dataclass(frozen=True)
class LabelComparison:
    baseline: Setup
    other: Setup
    reason: Reason
    unit: Unit
    rows: list[Row]
    left_out: LeftOut


class _Sample(NamedTuple):
    prompt: str
    kind: str
    users: Users
    timed: Timed


_Samples = Sequence[_Sample]
_Item = TypeVar("_Item")


def _grouped(items: Iterable[_Item], key: Callable[[_Item], Key]) -> dict[Key, list[_Item]]:
    groups: dict[Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _side(replies: int, runs: Sequence[Timed]) -> Side:
    return Side(replies, pooled_speed(runs) if runs else None)


def _scaled(repeats: _Samples, count: int) -> Timed:
    """A prompt's replies as if there were so many, so that it weighs the same under both labels."""
    amount, seconds = summed([each.timed for each in repeats])
    return amount * count / len(repeats), seconds * count / len(repeats)


def _paired_row(users: Users, kind: str, before: _Samples, after: _Samples) -> Row | None:
    """The row of the prompts that ran under both labels. None if they are few, or a small part of each label's."""
    earlier, later = (_grouped(side, lambda sample: sample.prompt) for side in (before, after))
    shared = {prompt: min(len(earlier[prompt]), len(later[prompt])) for prompt in earlier if prompt in later}
    if len(shared) < max(FEWEST, min(len(earlier), len(later)) / 2):
        return None
    sides = []
    runs = []
    for by_prompt in (earlier, later):
        runs.append([_scaled(by_prompt[prompt], count) for prompt, count in shared.items()])
        sides.append(_side(sum(len(by_prompt[prompt]) for prompt in shared), runs[-1]))
    speed_up = paired_speed_up(runs[0], runs[1])
    return Row(users, kind, sides[0], sides[1], True, len(shared), (speed_up.low, speed_up.high))


def _unpaired_row(users: Users, kind: str, before: _Samples, after: _Samples) -> Row:
    earlier, later = ([sample.timed for sample in side] for side in (before, after))
    prompts = min(len({sample.prompt for sample in side}) for side in (before, after))
    interval = None
    if min(len(earlier), len(later)) >= FEWEST:
        speed_up = unpaired_speed_up(earlier, later)
        interval = speed_up.low, speed_up.high
    return Row(users, kind, _side(len(earlier), earlier), _side(len(later), later), False, prompts, interval)


def _mixes_are_alike(before: _Samples, after: _Samples) -> bool:
    if not (before and after):
        return False
    earlier, later = (Counter(sample.kind for sample in side) for side in (before, after))
    shifts = (earlier[kind] / len(before) - later[kind] / len(after) for kind in earlier)
    return sum(shift for shift in shifts if shift > 0) <= _MOST_SHIFT


def _rows_for(users: Users, before: _Samples, after: _Samples) -> Iterator[Row]:
    earlier, later = (_grouped(side, lambda sample: sample.kind) for side in (before, after))
    kinds = [kind for kind in _KIND_ORDER if kind in earlier or kind in later]
    for kind in kinds:
        sides = earlier.get(kind, []), later.get(kind, [])
        yield _paired_row(users, kind, *sides) or _unpaired_row(users, kind, *sides)
    if len(kinds) < 2:
        return
    if paired := _paired_row(users, ALL_TEXT, before, after):
        yield paired
    elif _mixes_are_alike(before, after):  # or the row would compare the kinds, and not the labels
        yield _unpaired_row(users, ALL_TEXT, before, after)


def _unit(before: Replies, after: Replies) -> Unit:
    """Tokens, unless most of a label's timed replies have no count of them."""
    for side in (before, after):
        counted = sum(reply.tokens is not None for reply in side)
        if 2 * counted < sum(reply.characters is not None for reply in side):
            return "characters"
    return "tokens"


def _kinds_of_prompts(replies: Replies) -> dict[str, str]:
    """One kind for each prompt, so that two sampled replies to it stay a pair."""
    by_prompt = _grouped(replies, lambda reply: reply.prompt)
    return {prompt: Counter(each.kind for each in own).most_common(1)[0][0] for prompt, own in by_prompt.items()}


def _samples(replies: Replies, unit: Unit, kinds: dict[str, str]) -> list[_Sample]:
    timings = ((reply, reply.tokens if unit == "tokens" else reply.characters) for reply in replies)
    return [_Sample(each.prompt, kinds[each.prompt], Users.of(each.users), timed) for each, timed in timings if timed]


def _guessed(replies: Replies) -> bool:
    return any(reply.speculated for reply in replies)


def _reason(baseline: Replies, other: Replies) -> Reason:
    if _guessed(other) and not _guessed(baseline):
        return "no guesses"
    return "earlier" if baseline[0].created <= other[0].created else "shared"


def _compare(baseline: Setup, other: Setup, setups: dict[Setup, list[LabelledReply]]) -> LabelComparison:
    before, after = ([reply for reply in setups[setup] if reply.finished] for setup in (baseline, other))
    unit = _unit(before, after)
    kinds = _kinds_of_prompts(before + after)
    earlier, later = (_grouped(_samples(side, unit, kinds), lambda sample: sample.users) for side in (before, after))
    rows = [
        row
        for users in sorted({*earlier, *later})
        for row in _rows_for(users, earlier.get(users, []), later.get(users, []))
    ]
    labelled = sum(len(replies) for setup, replies in setups.items() if setup.label in (baseline.label, other.label))
    compared = len(setups[baseline]) + len(setups[other])
    finished = len(before) + len(after)
    timed = sum(map(len, [*earlier.values(), *later.values()]))
    left_out = LeftOut(unfinished=compared - finished, untimed=finished - timed, other_models=labelled - compared)
    return LabelComparison(baseline, other, _reason(setups[baseline], setups[other]), unit, rows, left_out)


def _matches(setups: dict[Setup, list[LabelledReply]]) -> list[tuple[Setup, Setup]]:
    """Each setup with its model's baseline. A label that shares no model with another takes any baseline."""

    def baseline_among(rivals: Sequence[Setup]) -> Setup:
        return min(rivals, key=lambda setup: _guessed(setups[setup]))  # of equal ones the first, so the earliest

    matches = []
    for rivals in _grouped(setups, lambda setup: setup.model).values():
        baseline = baseline_among(rivals)
        matches += [(baseline, other) for other in rivals if other != baseline]
    matched = {setup.label for match in matches for setup in match}
    unmatched = _grouped((setup for setup in setups if setup.label not in matched), lambda setup: setup.label)
    lone = [max(own, key=lambda setup: len(setups[setup])) for own in unmatched.values()]
    if lone:
        baseline = baseline_among([baseline for baseline, _ in matches] or lone)
        matches += [(baseline, other) for other in lone if other != baseline]
    return matches


def compare_labels(replies: Iterable[LabelledReply]) -> list[LabelComparison]:
    """Each label against its baseline, with the latest first. A reply that is given twice counts once."""
    in_order = sorted({reply.run_id: reply for reply in replies}.values(), key=lambda reply: reply.created)
    setups = _grouped(in_order, Setup.of)
    latest = {Setup.of(reply): place for place, reply in enumerate(in_order)}
    matches = sorted(_matches(setups), key=lambda match: (-max(map(latest.__getitem__, match)), -latest[match[1]]))
    return [_compare(baseline, other, setups) for baseline, other in matches]


def comparisons_of(replies: Iterable[LabelledReply], among: Sequence[LabelComparison]) -> list[LabelComparison]:
    """Those that have these replies' label and model, and the others against the same baselines."""
    setups = set(map(Setup.of, replies))
    baselines = {each.baseline for each in among if setups & {each.baseline, each.other}}
    return [each for each in among if each.baseline in baselines]
