"""What `watch` yields. Importing this needs no HTTP library."""

from dataclasses import dataclass
from pathlib import Path

from app.analysis.labels import counted, number, percent
from app.library.store import library_folder
from app.trace.events import Event, Stop
from app.trace.metrics import ratio

DEFAULT_PORT = 8484


def watched_folder() -> Path:
    return library_folder()


@dataclass(frozen=True)
class Tally:
    """Sums over replies. Each rate counts only the replies whose server told its parts."""

    replies: int = 0
    tokens: int = 0
    drafted: int = 0
    accepted: int = 0
    counted_tokens: int = 0  # after the first, of replies with known guesses
    timed_tokens: int = 0
    seconds: float = 0.0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def acceptance_rate(self) -> float | None:
        return ratio(self.accepted, self.drafted)

    @property
    def tokens_per_round(self) -> float | None:
        return ratio(self.counted_tokens, self.counted_tokens - self.accepted)

    @property
    def tokens_per_s(self) -> float | None:
        return ratio(self.timed_tokens, self.seconds)

    @property
    def in_words(self) -> str:
        parts = [counted(self.tokens, "token")] if self.tokens else []
        if self.drafted:
            parts.append(f"{self.accepted:,} of {self.drafted:,} guesses accepted ({percent(self.acceptance_rate)})")
            parts.append(f"{number(self.tokens_per_round, 2)} tokens a round")
        else:
            parts.append("no guesses" if self.counted_tokens else "guesses not told")
        return ", ".join([*parts, *([f"{number(self.tokens_per_s)} tokens/s"] if self.tokens_per_s else [])])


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
    """Replies interleave. Each one's events run from a Header to an End."""

    reply: int  # from 1
    event: Event


@dataclass(frozen=True)
class ReplyEnded:
    reply: int
    kind: str  # prose, code or tool call
    stop: Stop
    tally: Tally
    path: Path | None  # None if it couldn't be saved


@dataclass(frozen=True)
class WatchTotals:
    """Follows each ReplyEnded."""

    overall: Tally
    by_kind: dict[str, Tally]


@dataclass(frozen=True)
class Notice:
    """A fault that the relay carries on after."""

    text: str


WatchMessage = Listening | ReplyEvent | ReplyEnded | WatchTotals | Notice
