"""The passes without guesses in a server's run, where they are as good as plain ones.

A draft model that stops when unsure has spent its time in such a pass too, which can make a loss look like a gain.
No server says which drafter it uses, so they count only if all of the run's guesses look like a lookup's.
"""

from itertools import pairwise

from draftscope.app.trace.lent_plain import LentPlain
from draftscope.app.trace.trace import Trace

_FEWEST_PASSES = 8
_MATCHED_TOKENS = 2  # before a guess; a lookup has found at least so many


def _only_copies(trace: Trace) -> bool:
    """Whether each round that guessed went on with text that had been there before."""
    header = trace.header
    prompt = header.settings.raw_prompt if "prompt" in trace.lacks else trace.text_of(header.prompt_ids)
    text = bytearray(prompt.encode(errors="replace"))
    ends = [len(text)]  # after 0, 1, 2... tokens
    for token in trace.tokens:
        text += b"" if token in trace.special else trace.pieces[token]
        ends.append(len(text))
    for index, round_ in enumerate(trace.rounds[: trace.whole_rounds]):
        before = trace.tokens_after(index)
        start = ends[max(0, before - _MATCHED_TOKENS)]
        end = ends[before + len(round_.path)]
        if round_.guesses and text.find(text[start:end], 0, end - 1) < 0:
            return False
    return True


def own_plain_speed(trace: Trace) -> LentPlain | None:
    if not (trace.lacks.isdisjoint({"guesses", "times"}) and trace.totals[-1].drafted):
        return None
    passes = [
        round_.seconds
        for previous, round_ in pairwise(trace.rounds[: trace.whole_rounds])
        if previous.seconds and round_.seconds and not (round_.guesses or round_.drafted.merged)
    ]
    if len(passes) < _FEWEST_PASSES or not _only_copies(trace):
        return None
    return LentPlain(len(passes) / sum(passes), "own passes", len(passes))
