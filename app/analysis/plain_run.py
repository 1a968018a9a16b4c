"""What a run without guesses can tell about guessing. It is counted from the text, and none of it is a timing."""

from bisect import bisect_right
from itertools import takewhile
from typing import NamedTuple
from weakref import WeakKeyDictionary

from draftscope.app.analysis.counted_text import CountedText
from draftscope.app.analysis.labels import counted, percent
from draftscope.app.analysis.no_guesses import server_made_no_guesses, why_no_guesses
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import counts_whole_run
from draftscope.app.decoding.depth import Budget, FixedDepth
from draftscope.app.drafters.lookup import LookupDrafter
from draftscope.app.drafters.memory import MemoryDrafter
from draftscope.app.drafters.remembered import Memory
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.figures import engine_totals
from draftscope.app.trace.metrics import DepthCounts, first_difference
from draftscope.app.trace.trace import Trace

REPLAYED_GUESSES = 4
LIKELY = 0.5
SURENESS = (("sure", 0.9), ("likely", LIKELY), ("open", 0.0))  # by the least chance that the target gave its token


class Replay(NamedTuple):
    """A drafter's rounds over the start of a text."""

    tokens: int = 0  # after the first, which the prefill gives
    rounds: int = 0
    by_depth: tuple[DepthCounts, ...] = (DepthCounts(0, 0, 0),) * REPLAYED_GUESSES

    def plus(self, guesses: int, accepted: int) -> "Replay":
        by_depth = tuple(
            DepthCounts(
                each.drafted + (depth < guesses),
                each.reached + (depth < min(guesses, accepted + 1)),
                each.accepted + (depth < accepted),
            )
            for depth, each in enumerate(self.by_depth)
        )
        return Replay(self.tokens + accepted + 1, self.rounds + 1, by_depth)


class _Replayer:
    """A lookup's replay of a text. It goes on from where it was, since a live run is asked after every token."""

    def __init__(self, trace: Trace, memory: Memory) -> None:
        self._counted = counted_text = CountedText(trace)
        passages = [counted_text.passage(run) for run in memory]
        self._lookup = MemoryDrafter(passages, lambda token: b"") if passages else LookupDrafter()
        self._text = list(counted_text.prompt)
        self._start = len(self._text)
        self._reply: list[int] = []
        self.states = [Replay()]

    def catch_up(self, length: int) -> None:
        tokens = self._reply
        tokens += self._counted.reply(len(tokens), length)
        while (done := self.states[-1].tokens + 1) < len(tokens):
            self._text += tokens[len(self._text) - self._start : done]
            budget = Budget(FixedDepth(REPLAYED_GUESSES), REPLAYED_GUESSES, ())
            guesses = [node.token for node in self._lookup.propose(self._text, budget)]
            wrong = first_difference(guesses, tokens[done : done + len(guesses)])
            accepted = len(guesses) if wrong is None else wrong
            if done + accepted >= len(tokens):
                return  # the text doesn't yet say how this round ends
            self.states.append(self.states[-1].plus(len(guesses), accepted))


_replayers: WeakKeyDictionary[Trace, dict[Memory, _Replayer]] = WeakKeyDictionary()


def is_plain(frame: Frame) -> bool:
    """Whether the run has written tokens without guessing, and tells enough for a replay."""
    trace = frame.trace
    totals = frame.judged_totals
    if server_made_no_guesses(trace):
        return "tokens" not in trace.lacks and totals.rounds > 0
    return not (trace.header.settings.speculates or trace.header.lacks or totals.drafted) and totals.rounds > 0


def guesses_in_rounds(trace: Trace) -> bool:
    return trace.header.settings.speculates or trace.totals[-1].drafted > 0


def makes_guesses(trace: Trace) -> bool:
    """In its rounds, or by a server's totals alone."""
    return guesses_in_rounds(trace) or bool(engine_totals(trace).drafted)


def guesses_or_replays(trace: Trace) -> bool:
    """Whether the run has guesses of its own, or tells enough to replay a lookup's."""
    return makes_guesses(trace) or not trace.header.lacks


def why_empty(frame: Frame) -> str:
    """The hint for a picture of guesses, while there are none."""
    header = frame.trace.header
    if server_made_no_guesses(frame.trace):
        return " ".join(why_no_guesses(frame.trace))
    if frame.at_end or (header.lacks and not header.settings.speculates):
        return "This run makes no guesses."
    return f"This starts with the first {'guesses' if header.settings.speculates else 'pass after the prompt'}."


def replayed_lookup(frame: Frame, memory: Memory = ()) -> Replay:
    """What a lookup would have guessed on the text so far. Tokens after its last whole round take one more pass."""
    trace = frame.trace
    tokens = frame.judged_totals.emitted
    replayers = _replayers.setdefault(trace, {})
    if memory not in replayers:
        replayers[memory] = _Replayer(trace, memory)
    replayer = replayers[memory]
    replayer.catch_up(tokens + 1)
    replay = replayer.states[bisect_right(replayer.states, tokens, key=lambda each: each.tokens) - 1]
    return replay._replace(tokens=tokens, rounds=replay.rounds + (replay.tokens < tokens))


def replayed_memory(frame: Frame, memory: Memory) -> Replay | None:
    """The same for a lookup that also remembers these runs, once the run has ended."""
    return replayed_lookup(frame, memory) if memory and frame.trace.end else None


def lookup_on_show(scene: Scene) -> Replay | None:
    return replayed_lookup(scene.frame) if is_plain(scene.frame) else None


def _chances(frame: Frame) -> list[float]:
    """The chance that the target gave each of its tokens."""
    choices = (round_.judged and round_.judged.choice for round_ in frame.trace.rounds[: frame.judged_rounds])
    return [choice.p or 0.0 for choice in choices if choice]


def sureness(frame: Frame) -> dict[str, int]:
    """The tokens so far, by how sure the target was of each."""
    counts = dict.fromkeys((name for name, _ in SURENESS), 0)
    for chance in _chances(frame):
        counts[next(name for name, least in SURENESS if chance >= least)] += 1
    return counts


def replayed_likely(frame: Frame) -> Replay:
    """The rounds of a supposed drafter that is right wherever the target found its own token likely."""
    chances = _chances(frame)
    replay = Replay()
    while ahead := chances[replay.tokens : replay.tokens + REPLAYED_GUESSES]:
        replay = replay.plus(len(ahead), len(list(takewhile(lambda chance: chance >= LIKELY, ahead))))
    return replay


def _saved(replay: Replay) -> str:
    return percent(1 - replay.rounds / replay.tokens) if replay.rounds < replay.tokens else "none"


def _lookup_gain(frame: Frame, memory: Memory, scope: str = "") -> str:
    replay = replayed_lookup(frame)
    lookup = "A lookup without the earlier messages" if frame.trace.header.withheld else "A lookup"
    about = "about " if "prompt" in frame.trace.lacks and replay.rounds < replay.tokens else ""
    gain = f"{lookup} would have saved {about}{_saved(replay)} of the {counted(replay.tokens, 'pass', 'passes')}{scope}"
    if remembering := replayed_memory(frame, memory):
        return f"{gain}, and {_saved(remembering)} with a memory of {counted(len(memory), 'earlier run')}."
    return f"{gain}."


def plain_caption(scene: Scene) -> str:
    gain = _lookup_gain(scene.frame, scene.memory, "" if counts_whole_run(scene.frame) else " so far")
    if scene.frame.trace.header.settings.server:
        return f"{why_no_guesses(scene.frame.trace)[0]} {gain}"
    return f"Without guesses, every token takes a whole pass. {gain} Choose a drafter and run again to time it."


def no_guess_remarks(trace: Trace, memory: Memory = ()) -> list[str]:
    """For a server's reply without guesses: why, and what a lookup would have won."""
    if not server_made_no_guesses(trace):
        return []
    why = " ".join(why_no_guesses(trace))
    frame = last_frame(trace)
    if not is_plain(frame):
        return [why, "The reply's tokens aren't known, so a lookup's gain can't be counted."]
    how = f"That is counted on this text with {REPLAYED_GUESSES} guesses a round, and isn't a speed-up."
    return [why, f"{_lookup_gain(frame, memory)} {how}"]
