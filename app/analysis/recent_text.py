"""The last stretch of the text, for pictures that show where a round starts from."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple
from weakref import WeakKeyDictionary

from draftscope.app.analysis.arrivals import is_known_round
from draftscope.app.analysis.fidelity import is_users
from draftscope.app.analysis.labels import NEWLINE, TAB, finished_letters, harmless
from draftscope.app.analysis.token_labels import LONGEST_LABEL, token_at
from draftscope.app.trace.rounds import Fate, TokenRef
from draftscope.app.trace.trace import Trace

_PROMPT_END = 1000  # letters, which is more than a line has
_WORDS = re.compile(r"\s?\S{1,16}|\s")
_own_prompts: WeakKeyDictionary[Trace, range] = WeakKeyDictionary()


class TextToken(NamedTuple):
    text: str
    fate: Fate
    ref: TokenRef
    piece: bytes


def own_prompt(trace: Trace) -> range:
    """The tokens of the user's own words, without the chat template around them."""
    if trace in _own_prompts:
        return _own_prompts[trace]
    pieces = [trace.pieces.get(token, b"") for token in trace.header.prompt_ids]
    settings = trace.header.settings
    # The output goes straight on from a raw prompt, so a space or a newline at its end counts.
    own = (settings.prompt.lstrip() if settings.raw else settings.prompt.strip()).encode(errors="replace")
    start = b"".join(pieces).rfind(own)
    if start < 0 or not own:
        return range(len(pieces))
    ends = list(accumulate(map(len, pieces)))
    slots = range(sum(end <= start for end in ends), sum(end < start + len(own) for end in ends) + 1)
    _own_prompts[trace] = slots
    return slots


def _one_line(text: str) -> str:
    text = text.replace("\n", NEWLINE).replace("\t", TAB)
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


def text_at(trace: Trace, position: int) -> str:
    """The letters that the token at this position of the prompt and the output together finishes."""
    token = token_at(trace, position)
    return _one_line(finished_letters(token.piece, token.before))


def fate_of(trace: Trace, ref: TokenRef) -> Fate:
    """The fate of a token of the output."""
    if ref.round < 0:
        return Fate.PLAIN
    return Fate.ACCEPTED if ref.kind == "guess" else trace.rounds[ref.round].output_fate(ref.slot)


def newest_before(trace: Trace, index: int) -> TokenRef:
    """The last token before this round. That is the prompt's last, if the prefill gave none."""
    count = trace.tokens_after(index)
    return trace.locate(count - 1) if count else TokenRef(-1, "prompt", len(trace.header.prompt_ids) - 1)


def ends_text(trace: Trace, index: int) -> bool:
    """Whether this round has no token of its own because the text ends. A user's code may simply add none."""
    round_ = trace.rounds[index]
    if round_.judged is None or round_.judged.choice:
        return False
    if not is_users(trace.header):
        return True
    is_last = index == len(trace.rounds) - 1
    return is_last and (trace.end.stop == "eos" if trace.end else round_.emitted[-1] in trace.special)


def state_of(trace: Trace, fate: Fate, round_index: int = -1) -> Fate:
    """How a token of the output looks. One that no guess led to is the target's own, unless a server didn't tell."""
    return Fate.CORRECTION if fate is Fate.PLAIN and is_known_round(trace, round_index) else fate


def _token(trace: Trace, position: int, fate: Fate, ref: TokenRef) -> TextToken:
    text = text_at(trace, position)
    return TextToken(text, fate, ref, token_at(trace, position).piece if len(text) < LONGEST_LABEL else text.encode())


def _prompt_backwards(trace: Trace) -> Iterator[TextToken]:
    if "prompt" not in trace.header.lacks:
        for slot in reversed(own_prompt(trace)):
            yield _token(trace, slot, Fate.PROMPT, TokenRef(-1, "prompt", slot))
        return
    # One token stands for all of it, so it goes word by word.
    for word in reversed(_WORDS.findall(trace.spelled(trace.header.prompt_ids).rstrip()[-_PROMPT_END:])):
        yield TextToken(_one_line(harmless(word)), Fate.PROMPT, TokenRef(-1, "prompt", 0), word.encode())


def backwards(trace: Trace, count: int) -> Iterator[TextToken]:
    """The first `count` tokens of the output and then the user's prompt, from the newest token back."""
    size = len(trace.header.prompt_ids)
    for position in reversed(range(count)):
        ref = trace.locate(position)
        yield _token(trace, size + position, state_of(trace, fate_of(trace, ref), ref.round), ref)
    yield from _prompt_backwards(trace)
