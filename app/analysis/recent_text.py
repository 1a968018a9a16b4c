"""The last stretch of the text, for pictures that show where a round starts from."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple
from weakref import WeakKeyDictionary

from draftscope.app.analysis.labels import NEWLINE, TAB, running_text
from draftscope.app.trace.rounds import Fate, TokenRef
from draftscope.app.trace.trace import Trace

_LONGEST_WORD = 24
_own_prompts: WeakKeyDictionary[Trace, range] = WeakKeyDictionary()


class TextToken(NamedTuple):
    text: str
    fate: Fate
    ref: TokenRef


def own_prompt(trace: Trace) -> range:
    """The tokens of the user's own words, without the chat template around them."""
    if trace in _own_prompts:
        return _own_prompts[trace]
    pieces = [trace.pieces.get(token, b"") for token in trace.header.prompt_ids]
    own = trace.header.settings.prompt.strip().encode(errors="replace")
    start = b"".join(pieces).rfind(own)
    if start < 0 or not own:
        return range(len(pieces))
    ends = list(accumulate(map(len, pieces)))
    slots = range(sum(end <= start for end in ends), sum(end < start + len(own) for end in ends) + 1)
    _own_prompts[trace] = slots
    return slots


def _one_line(text: str) -> str:
    text = text.replace("\n", NEWLINE).replace("\t", TAB)
    return text if len(text) <= _LONGEST_WORD else text[: _LONGEST_WORD - 1] + "…"


def text_at(trace: Trace, position: int) -> str:
    """The token at this position of the prompt and the output together, as it reads in running text."""
    prompt = trace.header.prompt_ids
    partial = b""
    text = ""
    for each in range(max(0, position - 3), position + 1):  # a character can be spread over four tokens
        token = prompt[each] if each < len(prompt) else trace.tokens[each - len(prompt)]
        piece = trace.pieces.get(token)
        text, partial = running_text(piece, partial) if piece else ("", partial)
    return _one_line(text)


def _fate(trace: Trace, ref: TokenRef) -> Fate:
    if ref.round < 0:
        return Fate.PLAIN
    return Fate.ACCEPTED if ref.kind == "guess" else trace.rounds[ref.round].output_fate(ref.slot)


def backwards(trace: Trace, count: int) -> Iterator[TextToken]:
    """The first `count` tokens of the output and then the user's prompt, from the newest token back."""
    size = len(trace.header.prompt_ids)
    for position in reversed(range(count)):
        ref = trace.locate(position)
        yield TextToken(text_at(trace, size + position), _fate(trace, ref), ref)
    for slot in reversed(own_prompt(trace)):
        yield TextToken(text_at(trace, slot), Fate.PROMPT, TokenRef(-1, "prompt", slot))
