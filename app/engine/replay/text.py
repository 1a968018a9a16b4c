"""A run's prompt and reply as tokens."""

from collections.abc import Callable
from dataclasses import dataclass

from draftscope.app.decoding.limits import Limits
from draftscope.app.decoding.model import Vocabulary
from draftscope.app.trace.events import Detail
from draftscope.app.trace.ids import told_id
from draftscope.app.trace.trace import Trace

_SINGLE_SHARE = 0.9


@dataclass(frozen=True)
class KnownText:
    """What a replay forces through its drafter."""

    vocabulary: Vocabulary
    prompt: list[int]
    reply: list[int]
    end_tokens: frozenset[int]
    notes: tuple[str, ...] = ()
    lacks: tuple[Detail, ...] = ()
    stored_id: Callable[[int], int] = lambda token: token  # as the replay's trace has it

    def limits(self, original: Trace) -> Limits:
        """A reply that ended by itself had room for a whole last round."""
        *earlier, last = self.reply
        ends = self.end_tokens - set(earlier)
        room = original.header.settings.max_new_tokens if last in ends else 0
        length = len(self.prompt) + max(room, len(self.reply))
        return Limits(ends, length, length)


def tells_prompt(trace: Trace) -> bool:
    return "prompt" not in trace.lacks and not trace.header.withheld


def tells_ids(trace: Trace) -> bool:
    return "token ids" not in trace.lacks and any(told_id(token) is not None for token in trace.tokens)


def has_blanks(trace: Trace) -> bool:
    """Whether a server counted tokens within the text that it never sent by themselves."""
    return any(not trace.pieces[token] and token not in trace.special for token in trace.tokens[:-1])


def ended_by_itself(trace: Trace) -> bool:
    return trace.end is not None and trace.end.stop == "eos"


def has_single_tokens(trace: Trace) -> bool:
    """Whether its pieces are tokens, but for a few that a server sent as one, such as those of an emoji."""
    if "tokens" not in trace.lacks:
        return True
    counted = trace.end.totals.tokens if trace.end and trace.end.totals else None
    return bool(counted and _SINGLE_SHARE * (counted - 1) <= len(trace.tokens) <= counted)
