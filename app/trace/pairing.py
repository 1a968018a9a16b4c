"""A plain run that was made apart, as another trace's baseline."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from draftscope.app.trace.events import Baseline, Event
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.ids import OWN_IDS
from draftscope.app.trace.pieces import TokenTable
from draftscope.app.trace.trace import Trace


class _Token(NamedTuple):
    id: int
    text: bytes  # blank for a special one, which a server may or may not send
    seconds: float = 0.0


def _tokens_of(trace: Trace) -> list[_Token]:
    seconds = [trace.prefill.seconds] if trace.prefill and trace.first_choice else []
    for round_ in trace.rounds[: trace.whole_rounds]:
        seconds += [round_.seconds, *[0.0] * (len(round_.emitted) - 1)]
    texts = (b"" if token in trace.special else trace.pieces[token] for token in trace.tokens)
    return list(map(_Token, trace.tokens, texts, seconds))


def _meetings(ours: Sequence[_Token], theirs: Sequence[_Token]) -> Iterator[tuple[int, int]]:
    """How many tokens of each spell the same text, at each place where both end a token."""
    mine = other = 0
    ahead = behind = b""  # since the last such place
    while True:
        takes_ours = len(ahead) <= len(behind) and mine < len(ours)
        takes_theirs = len(behind) <= len(ahead) and other < len(theirs)
        if takes_ours:
            ahead += ours[mine].text
            mine += 1
        if takes_theirs:
            behind += theirs[other].text
            other += 1
        if not (takes_ours or takes_theirs) or not (ahead.startswith(behind) or behind.startswith(ahead)):
            return
        if ahead == behind:
            yield mine, other
            ahead = behind = b""


def _shared(ours: Sequence[_Token], theirs: Sequence[_Token]) -> tuple[list[_Token], int]:
    """Our tokens at their times, as far as the texts agree, and how many of theirs that covers."""
    shared = list[_Token]()
    covered = 0
    for mine, other in _meetings(ours, theirs):
        seconds = sum(token.seconds for token in theirs[covered:other])
        if mine == len(shared):  # only a blank of theirs, after our last
            shared[-1] = shared[-1]._replace(seconds=shared[-1].seconds + seconds)
        for token in ours[len(shared) : mine]:
            shared.append(token._replace(seconds=seconds))
            seconds = 0.0
        covered = other
    return shared, covered


def _renumbered(tokens: Sequence[_Token], plain: Trace, trace: Trace) -> tuple[list[_Token], list[Event]]:
    """The plain run's tokens with ids that the trace has free, or has for the same text."""
    free = (token for token in count(OWN_IDS) if token not in trace.pieces)
    ids = dict[int, int]()
    for token in dict.fromkeys(each.id for each in tokens):
        fits = token < OWN_IDS and trace.pieces.get(token, plain.pieces[token]) == plain.pieces[token]
        ids[token] = token if fits else next(free)
    texts = {new: plain.pieces[old] for old, new in ids.items() if new not in trace.pieces}
    table = TokenTable(texts.__getitem__, {new for old, new in ids.items() if old in plain.special})
    return [token._replace(id=ids[token.id]) for token in tokens], list(table.introduce(texts))


def is_timed(trace: Trace) -> bool:
    """Whether a run has a speed, and its tokens have times of their own."""
    return bool(trace.first_choice and "times" not in trace.lacks and run_figures(trace).tokens_per_s)


def as_baseline(plain: Trace, trace: Trace) -> list[Event]:
    """The events that make `plain` the baseline of `trace`. There are none unless both are timed.

    A server's chunks and our ids for them may differ between two runs of the same text. So as far as the texts agree,
    the baseline has the trace's own tokens, each at the time at which the plain run had written it.
    """
    # Rounds of one size can pass for a proxy's batches, so only the plain run shows whether the stream is buffered.
    buffered = plain.end is not None and plain.end.arrivals == "buffered"
    if buffered or not (is_timed(plain) and is_timed(trace)):
        return []
    theirs = _tokens_of(plain)
    shared, covered = _shared(_tokens_of(trace), theirs)
    rest, pieces = _renumbered(theirs[covered:], plain, trace)
    tokens = [*shared, *rest]
    prefill_s, *seconds = (round(token.seconds, 7) for token in tokens)
    return [*pieces, Baseline([token.id for token in tokens], prefill_s, seconds, run_figures(plain).tokens_per_s)]
