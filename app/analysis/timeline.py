"""The last few rounds' times, and plain decoding's for as many tokens."""

from typing import NamedTuple

from draftscope.app.analysis.arrivals import shows_rounds, timed_with, tokens_in
from draftscope.app.analysis.labels import counted, milliseconds
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.view_info import Facts
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.figures import timed_rounds

ROUNDS = 4


class Stretch(NamedTuple):
    rounds: range
    positions: range  # of their tokens in the output
    seconds: float
    plain_tokens: list[int]
    plain_seconds: list[float]  # for each token; empty without any plain timing
    plain_source: str


def last_stretch(frame: Frame) -> Stretch | None:
    trace = frame.trace
    stop = timed_rounds(frame)
    if not stop:
        return None
    # Rounds that a branch copied were timed in another run, so the two kinds never share the picture.
    start = max(stop - ROUNDS, trace.inherited_rounds if stop > trace.inherited_rounds else 0)
    rounds = range(timed_with(trace, start).start, stop)
    before, after = trace.totals[rounds.start], trace.totals[stop]
    first = trace.tokens_after(rounds.start)
    last = trace.tokens_after(stop)
    tokens = trace.tokens[first:last]
    baseline = trace.baseline
    speed = frame.plain_speed
    is_paired = len(trace.paired_s) > 1  # then the speed-up rests on those passes, and so must this
    if baseline and first > 0 and len(baseline.token_ids) >= last and not is_paired:
        tokens = baseline.token_ids[first:last]
        seconds = baseline.seconds[first - 1 : last - 1]
        source = "each pass measured"
    else:
        seconds = [1 / speed] * len(tokens) if speed else []
        source = "at the average of the plain passes that were timed" if is_paired else "at the plain run's average"
        if trace.lent_plain and not baseline:
            source = "at a plain speed that was timed apart"
    return Stretch(rounds, range(first, last), after.elapsed_s - before.elapsed_s, tokens, seconds, source)


def timeline_caption(scene: Scene) -> str:
    stretch = last_stretch(scene.frame)
    if stretch is None:
        return ""
    trace = scene.frame.trace
    tokens = counted(tokens_in(trace, stretch.rounds), "token")
    writer = counted(len(stretch.rounds), "round") if shows_rounds(trace) else "The server"
    ours = f"{writer} wrote {tokens} in {milliseconds(stretch.seconds)}."
    if not stretch.plain_seconds:
        return ours
    return f"{ours} With a pass for each token, plain decoding takes {milliseconds(sum(stretch.plain_seconds))}."


def timeline_facts(scene: Scene) -> dict[str, str]:
    """What the picture shows, for lessons to quote."""
    stretch = last_stretch(scene.frame)
    if stretch is None:
        return {}
    facts = {
        "timeline_tokens": str(tokens_in(scene.frame.trace, stretch.rounds)),
        "timeline_time": milliseconds(stretch.seconds),
    }
    if shows_rounds(scene.frame.trace):
        facts["timeline_rounds"] = str(len(stretch.rounds))
    return facts | ({"timeline_plain_time": milliseconds(sum(stretch.plain_seconds))} if stretch.plain_seconds else {})


FACTS = Facts(
    {
        "timeline_rounds": "the rounds in it",
        "timeline_tokens": "the tokens in it",
        "timeline_time": "their time",
        "timeline_plain_time": "plain decoding's time for them",
    },
    timeline_facts,
)
