"""Where a lookup's guesses were copied from: earlier in the text, or another run."""

from typing import NamedTuple

from draftscope.app.analysis.labels import one_line, shortened
from draftscope.app.analysis.recent_text import text_at
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.events import Recalled
from draftscope.app.trace.rounds import TokenRef
from draftscope.app.trace.trace import Trace

_LEAD_TOKENS = 3
_SHORT_NAME = 24  # letters


class Copy(NamedTuple):
    """A copied passage."""

    places: tuple[str, ...]  # where it is, in wordings from long to short
    lead: str  # what led up to it there
    text: str


def _places(recalled: Recalled) -> tuple[str, ...]:
    unnamed = (f"an earlier run’s {recalled.part}", "an earlier run")
    if not recalled.name:
        return unnamed
    name = one_line(recalled.name)
    short = shortened(name, _SHORT_NAME)
    part = "the reply to" if recalled.part == "reply" else "the prompt of"
    return (f"{part} “{name}”", f"{part} “{short}”", f"“{short}”", *unnamed)


def recalled_sentence(recalled: Recalled, what: str) -> str:
    return f"The last tokens occurred in {_places(recalled)[0]}, so lookup copies the {what} that followed them"


def _copy(trace: Trace, index: int, slots: range) -> Copy | None:
    """The passage behind these guesses of a round. Those before them count towards its lead."""
    drafted = trace.rounds[index].drafted
    tokens = [guess.token for guess in drafted.guesses]
    if drafted.recalled:
        lead = drafted.recalled.before + trace.spelled(tokens[: slots.start])
        return Copy(
            _places(drafted.recalled), one_line(lead), one_line(trace.spelled(tokens[slots.start : slots.stop]))
        )
    start = drafted.guesses[slots.start].source
    if start is None:
        return None
    prompt = len(trace.header.prompt_ids)
    end = min(prompt + trace.tokens_after(index), start + len(slots))
    lead = "".join(text_at(trace, position) for position in range(max(0, start - _LEAD_TOKENS), start))
    text = "".join(text_at(trace, position) for position in range(start, end))
    return Copy(("the prompt" if start < prompt else "this reply",), lead, text)


def copied_passage(frame: Frame) -> Copy | None:
    """What this round's guesses were copied from."""
    guesses = frame.round.guesses if frame.round else []
    return _copy(frame.trace, frame.round_index, range(len(guesses))) if guesses else None


def copied_guess(trace: Trace, ref: TokenRef) -> Copy | None:
    return _copy(trace, ref.round, range(ref.slot, ref.slot + 1)) if ref.kind == "guess" else None
