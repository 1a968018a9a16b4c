"""From a candidate's real runs to speed-ups with their intervals: of decoding, by kind of prompt, and whole."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from draftscope.app.analysis.intervals import paired_speed_up
from draftscope.app.tuning.conditions import Lengths, Span
from draftscope.app.tuning.results import KindVerdict, MeasuredSpeedUp, WholeRequest, WorkedOut
from draftscope.app.tuning.testbed import Pair, TimedRun
from draftscope.app.tuning.workload import Case


class Raced(NamedTuple):
    """One user's request in one turn."""

    case: Case
    pair: Pair
    limit: int  # that its replies had

    @property
    def was_cut(self) -> bool:
        return self.pair.plain.length == self.limit < self.case.settings.max_new_tokens


Turn = Sequence[Raced]
Times = tuple[float, float]  # plain, and speculative


def ratio_interval(times: Sequence[Times]) -> tuple[float, float, float]:
    """The ratio of the summed times, and its 90% interval."""
    if len(times) < 2:
        ratio = times[0][0] / times[0][1]
        return ratio, ratio, ratio
    plain, speculative = ([(1.0, seconds) for seconds in side] for side in zip(*times, strict=True))
    return paired_speed_up(plain, speculative, confidence=0.9)


def _measured(turns: Sequence[Turn], times_of: Callable[[Raced], Times]) -> MeasuredSpeedUp:
    """The users of one turn felt the same machine, so together they count once."""
    times = [(sum(times_of(each)[0] for each in turn), sum(times_of(each)[1] for each in turn)) for turn in turns]
    speed_up, low, high = (round(each, 2) for each in ratio_interval(times))
    compared = [each.pair for turn in turns for each in turn if each.case.settings.greedy]
    changed = sum(list(pair.plain.output) != list(pair.speculative.output) for pair in compared)
    return MeasuredSpeedUp(speed_up, (low, high), len(turns), len(compared), changed)


def _token_times(raced: Raced) -> Times:
    return raced.pair.plain.seconds_a_token or 0.0, raced.pair.speculative.seconds_a_token or 0.0


def decoding(turns: Sequence[Turn]) -> MeasuredSpeedUp:
    """The speed-up if all replies were equally long, so that a fast outlier counts only for the time that it saves."""
    return _measured(turns, _token_times)


def by_kind(turns: Sequence[Turn], kinds: Sequence[str]) -> list[KindVerdict]:
    verdicts = []
    for kind in kinds:
        own = [part for turn in turns if (part := [each for each in turn if each.case.kind == kind])]
        prompts = {each.case.number for turn in own for each in turn}
        verdicts.append(KindVerdict(kind, len(prompts), decoding(own) if own else None))
    return verdicts


def _up_to(run: TimedRun, length: int) -> float:
    return run.prefill_s + run.seconds * (length - 1) / (run.length - 1)


def _whole_times(raced: Raced) -> Times:
    """Two sampled replies can differ in length. The longer one then counts only as far as the shorter went."""
    plain, speculative = raced.pair
    length = min(plain.length, speculative.length)
    return _up_to(plain, length), _up_to(speculative, length)


def _uncut_times(raced: Raced) -> Times:
    plain, speculative = _whole_times(raced)
    further = raced.case.settings.max_new_tokens - raced.limit if raced.was_cut else 0
    plain_token, speculative_token = _token_times(raced)
    return plain + further * plain_token, speculative + further * speculative_token


def lengths(turns: Sequence[Turn]) -> Lengths:
    requests = [each for turn in turns for each in turn]
    return Lengths(
        prompt=Span.of([each.case.tokens for each in requests]),
        reply=Span.of([each.pair.plain.length for each in requests]),
        asked=max(each.case.settings.max_new_tokens for each in requests),
        cut=sum(each.was_cut for each in requests),
    )


def whole_request(turns: Sequence[Turn]) -> WholeRequest:
    requests = [each for turn in turns for each in turn]
    plain, speculative = zip(*map(_whole_times, requests), strict=True)
    tested = lengths(turns)
    return WholeRequest(
        measured=_measured(turns, _whole_times),
        plain_s=round(fmean(plain), 6),
        speculative_s=round(fmean(speculative), 6),
        plain_prefill_s=round(fmean(each.pair.plain.prefill_s for each in requests), 6),
        speculative_prefill_s=round(fmean(each.pair.speculative.prefill_s for each in requests), 6),
        worked_out=WorkedOut(tested.asked, _measured(turns, _uncut_times).speed_up) if tested.cut else None,
    )
