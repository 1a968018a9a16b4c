"""What a comparison of labels needs of each watched reply. It is small, so the library's entries can hold it."""

import hashlib

import msgspec
from msgspec import Struct

from draftscope.app.analysis.intervals import Timed
from draftscope.app.analysis.labels import one_line
from draftscope.app.analysis.plain_source import speculated
from draftscope.app.analysis.text_kinds import main_kind
from draftscope.app.errors import BadInputError
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.trace import Trace

MAX_LABEL = 40  # characters

# A reply that came faster was held back on its way, so its arrival times aren't the server's.
_SHORTEST_SECONDS = 0.01
_MOST_CHARACTERS_PER_S = 25_000


class LabelledReply(Struct, frozen=True, omit_defaults=True, gc=False):
    run_id: str
    label: str
    created: str
    model: str
    prompt: str  # a digest of all that the model was given
    kind: str
    users: float = 1.0
    finished: bool = True
    speculated: bool = False  # as far as anything shows
    tokens: Timed | None = None
    characters: Timed | None = None


def checked_label(text: str) -> str:
    """A user's label as it is stored: on one line, with its controls spelt out."""
    label = " ".join(text.split())
    if len(label) > MAX_LABEL:
        raise BadInputError(f"A label can have up to {MAX_LABEL} characters, and this one has {len(label):,}.")
    return one_line(label)[:MAX_LABEL]


def label_of(trace: Trace) -> str:
    """A trace's label, bounded, since a file can hold any."""
    return one_line(trace.header.label[:MAX_LABEL])


def _timed_characters(trace: Trace) -> Timed | None:
    """Those that came after the first arrival, as with tokens."""
    if "times" in trace.lacks:
        return None
    tokens = (token for round_ in trace.rounds if not round_.drafted.untimed for token in round_.emitted)
    return len(trace.text_of(tokens)), trace.totals[-1].seconds


def _if_believable(timed: Timed | None, trace: Trace) -> Timed | None:
    if timed is None or not timed[0]:
        return None
    return timed if timed[1] >= max(_SHORTEST_SECONDS, len(trace.text) / _MOST_CHARACTERS_PER_S) else None


def labelled_reply(trace: Trace) -> LabelledReply | None:
    """None unless it is a server's own reply, and has a label."""
    header = trace.header
    end = trace.end
    if not (header.label and header.settings.server and end) or header.replayed:
        return None
    timing = run_figures(trace).timing
    return LabelledReply(
        run_id=header.run_id,
        label=label_of(trace),
        created=header.created,
        model=header.target.name,
        prompt=hashlib.sha256(msgspec.json.encode(header.settings.conversation)).hexdigest()[:16],
        kind=main_kind(trace),
        users=max(1.0, end.users or 1.0),
        finished=trace.finished,
        speculated=speculated(trace),
        tokens=_if_believable(timing and (timing.tokens, timing.seconds), trace),
        characters=_if_believable(_timed_characters(trace), trace),
    )
