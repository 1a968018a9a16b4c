"""What the library keeps of a server's reply, so that a plain one can lend its speed to one that speculated."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from heapq import nsmallest
from statistics import median
from typing import Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from draftscope.app.analysis.diagnosis import TIMING_NOISE
from draftscope.app.analysis.own_passes import own_plain_speed
from draftscope.app.analysis.plain_source import speculated
from draftscope.app.trace.events import UNNAMED_MODEL, Header
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.lent_plain import LentPlain
from draftscope.app.trace.trace import Trace

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_FEWEST_TOKENS = 16  # a shorter reply may have had no guess by chance
_MOST_REPLIES = 5  # the nearest in time, since a server's setup changes
_USERS_FACTOR = 1.25
_CONTEXT_FACTOR = 1.25
_CONTEXT_SLACK = 1000  # characters

# "told plain": the server counted no guess. "seen plain": every token arrived alone.
Decoding = Literal["speculative", "told plain", "seen plain", "unknown"]


class ReplySpeed(Struct, frozen=True, omit_defaults=True):
    """A reply's speed, and all that decides whether another's is comparable. Until it is `whole`, only its header."""

    model: str  # with its engine and host; empty if the server didn't name it
    conversation: str  # a digest
    created: float
    parameters: int = 0
    label: str = ""
    whole: bool = False
    decoding: Decoding = "unknown"
    context: int = 0  # characters, in the middle of the reply: a watched one doesn't tell its prompt's tokens
    users: float = 1.0
    tokens: int = 0  # those that were timed
    tokens_per_s: float = 0.0
    own_plain: LentPlain | None = None

    @property
    def is_plain(self) -> bool:
        return self.decoding in ("told plain", "seen plain")


def _model_of(header: Header) -> str:
    """A restarted server may have another port. But only the port tells two engines apart that give no name."""
    target = header.target
    if target.name != UNNAMED_MODEL:
        with suppress(ValueError):
            address = urlsplit(header.settings.server)
            host = "localhost" if address.hostname in _THIS_MACHINE else address.hostname
            return f"{target.name} on {target.kernel or address.port} at {host}"
    return ""


def _timestamp(created: str) -> float:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(created).timestamp()
    return 0.0


def speed_in_header(header: Header) -> ReplySpeed | None:
    """None unless a server wrote the run."""
    settings = header.settings
    if not settings.server or header.replayed:
        return None
    digest = hashlib.sha256(msgspec.json.encode((settings.raw, settings.conversation))).hexdigest()[:16]
    return ReplySpeed(_model_of(header), digest, _timestamp(header.created), header.target.parameters, header.label)


def _decoding(trace: Trace) -> Decoding:
    if speculated(trace):
        return "speculative"
    if run_figures(trace).drafted == 0:
        return "told plain"
    return "seen plain" if trace.arrived_singly else "unknown"


def speed_of(trace: Trace) -> ReplySpeed | None:
    speed = speed_in_header(trace.header)
    if speed is None or trace.end is None or trace.cut_short:
        return speed
    figures = run_figures(trace)
    if trace.end.arrivals == "buffered" or not (figures.timing and figures.tokens_per_s):
        return replace(speed, whole=True)
    return replace(
        speed,
        whole=True,
        decoding=_decoding(trace),
        context=len(trace.header.settings.raw_prompt) + len(trace.text) // 2,
        users=trace.end.users or 1.0,
        tokens=figures.timing.tokens,
        tokens_per_s=figures.tokens_per_s,
        own_plain=own_plain_speed(trace),
    )


def _within(one: float, other: float, factor: float, slack: float = 0.0) -> bool:
    return max(one, other) <= factor * min(one, other) + slack


def _can_lend(plain: ReplySpeed, run: ReplySpeed) -> bool:
    if not (plain.is_plain and run.model and plain.model == run.model):
        return False
    if plain.parameters and run.parameters and plain.parameters != run.parameters:  # two models under one alias
        return False
    if plain.decoding == "seen plain" and run.label and plain.label == run.label:  # all its guesses may have missed
        return False
    return _within(plain.users, run.users, _USERS_FACTOR)


def plain_for(run: ReplySpeed, replies: Iterable[ReplySpeed]) -> LentPlain | None:
    """The best plain speed that these replies, or the run itself, can give a run that speculated."""
    if run.decoding != "speculative":
        return None
    lenders = [reply for reply in replies if _can_lend(reply, run)]

    def nearest(count: int, candidates: Iterable[ReplySpeed]) -> list[ReplySpeed]:
        return nsmallest(count, candidates, key=lambda each: (abs(each.created - run.created), each.tokens_per_s))

    enough = min(_FEWEST_TOKENS, run.tokens)
    same = nearest(1, (each for each in lenders if each.conversation == run.conversation and each.tokens >= enough))
    own = run.own_plain
    # A reply that was slower than the run's own passes had a busier machine.
    if same and not (own and same[0].tokens_per_s < (1 - TIMING_NOISE) * own.tokens_per_s):
        return LentPlain(same[0].tokens_per_s, "same prompt", 1, same[0].created, same[0].label)
    if own:
        return own
    similar = (each for each in lenders if _within(each.context, run.context, _CONTEXT_FACTOR, _CONTEXT_SLACK))
    if others := nearest(_MOST_REPLIES, (each for each in similar if each.tokens >= _FEWEST_TOKENS)):
        return LentPlain(median(each.tokens_per_s for each in others), "other replies", len(others))
    return None
