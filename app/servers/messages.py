"""What `watch` yields. Importing this needs no HTTP library."""

from dataclasses import dataclass
from pathlib import Path

from draftscope.app.analysis.labelled import LabelledReply
from draftscope.app.analysis.labels import counted, number, percent
from draftscope.app.library.store import library_folder
from draftscope.app.trace.events import Event, Stop
from draftscope.app.trace.figures import Guessing, Timing, run_figures
from draftscope.app.trace.metrics import ratio
from draftscope.app.trace.trace import Trace

DEFAULT_PORT = 8484


def watched_folder() -> Path:
    return library_folder()


@dataclass(frozen=True)
class ReplyTotals:
    """Sums over replies. Each rate counts only the replies whose server told its parts."""

    replies: int = 0
    counted_replies: int = 0  # whose number of tokens is known
    tokens: int = 0
    told_replies: int = 0  # whose guesses are known
    drafted: int = 0
    accepted: int = 0  # of those
    inferred_replies: int = 0  # whose rounds come from arrival times
    single_replies: int = 0  # whose tokens all arrived alone
    only_accepted: int = 0  # guesses in replies whose rejected ones aren't known
    round_replies: int = 0  # whose rounds are known
    rounds: int = 0
    emitted: int = 0  # by those rounds
    timed_tokens: int = 0
    seconds: float = 0.0

    @classmethod
    def of(cls, trace: Trace) -> "ReplyTotals":
        figures = run_figures(trace)
        guessing = figures.guessing or Guessing(None, 0, 0, 0)
        told = guessing.drafted is not None
        timing = figures.timing if figures.timing and figures.tokens_per_s is not None else Timing(0, 0.0)
        return cls(
            replies=1,
            counted_replies=0 if figures.tokens is None else 1,
            tokens=figures.tokens or 0,
            told_replies=1 if told else 0,
            drafted=guessing.drafted or 0,
            accepted=guessing.accepted if told else 0,
            inferred_replies=1 if trace.rounds_inferred else 0,
            single_replies=1 if trace.arrived_singly else 0,
            only_accepted=0 if told else guessing.accepted,
            round_replies=1 if guessing.rounds else 0,
            rounds=guessing.rounds,
            emitted=guessing.emitted,
            timed_tokens=timing.tokens,
            seconds=timing.seconds,
        )

    def __add__(self, other: "ReplyTotals") -> "ReplyTotals":
        return ReplyTotals(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def acceptance_rate(self) -> float | None:
        return ratio(self.accepted, self.drafted)

    @property
    def tokens_per_round(self) -> float | None:
        return ratio(self.emitted, self.rounds)

    @property
    def tokens_per_s(self) -> float | None:
        return ratio(self.timed_tokens, self.seconds)

    @property
    def guessed(self) -> bool:
        return bool(self.drafted or self.only_accepted)

    @property
    def in_words(self) -> str:
        parts = [self._length, self._guesses]
        if self.guessed and self.tokens_per_round:
            parts.append(f"{number(self.tokens_per_round, 2)} tokens a round{self._basis_of_rounds}")
        if self.tokens_per_s:
            parts.append(f"{number(self.tokens_per_s)} tokens/s")
        return ", ".join(parts)

    @property
    def _guesses(self) -> str:
        if self.drafted:
            told = f"{self.accepted:,} of {self.drafted:,} guesses accepted ({percent(self.acceptance_rate)})"
            return f"{told} and {self.only_accepted:,} more in inferred rounds" if self.only_accepted else told
        if self.only_accepted:
            return f"{counted(self.only_accepted, 'guess', 'guesses')} accepted"
        if self.told_replies:
            return "no guesses"
        return "no sign of guesses" if self.single_replies else "guesses not told"

    @property
    def _basis_of_rounds(self) -> str:
        """Where only the replies with accepted guesses show rounds, the figure mustn't pass for that of all."""
        remarks = []
        if self.inferred_replies:
            remarks.append("inferred" if self.inferred_replies >= self.round_replies else "partly inferred")
        if self.round_replies < self.replies:
            remarks.append(f"in {self.round_replies:,} of {self.replies:,} replies")
        return f" ({', '.join(remarks)})" if remarks else ""

    @property
    def _length(self) -> str:
        if not self.counted_replies:
            return "tokens not counted"
        tokens = counted(self.tokens, "token")
        return tokens if self.counted_replies == self.replies else f"at least {tokens}"


@dataclass(frozen=True)
class Listening:
    url: str  # for the client, in place of the server's
    server: str
    folder: Path

    @property
    def in_words(self) -> str:
        return f"Relaying {self.url} to {self.server}. Every chat is being saved in {self.folder}"


@dataclass(frozen=True)
class ReplyEvent:
    """An event of one reply's trace. Replies interleave, and each runs from a Header to an End."""

    reply: int  # from 1
    event: Event


@dataclass(frozen=True)
class ReplyEnded:
    reply: int
    kind: str  # of most of its text
    stop: Stop
    tally: ReplyTotals
    path: Path | None  # None if it couldn't be saved
    users: float = 1.0
    labelled: LabelledReply | None = None


@dataclass(frozen=True)
class WatchTotals:
    """The totals of the replies so far under one label. They follow each ReplyEnded."""

    overall: ReplyTotals
    by_kind: dict[str, ReplyTotals]
    label: str = ""


@dataclass(frozen=True)
class Remark:
    """A fault that the relay carries on after."""

    text: str


WatchMessage = Listening | ReplyEvent | ReplyEnded | WatchTotals | Remark
