"""What is known of why a server's reply had no guesses."""

from bisect import bisect_left
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from draftscope.app.analysis.counted_text import CountedText
from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.ngram_mod import NGRAM_MOD_FEWEST, NGRAM_MOD_MATCH, ngram_mod_guesses
from draftscope.app.drafters.matches import as_letters
from draftscope.app.trace.figures import engine_totals
from draftscope.app.trace.trace import Trace

_LLAMA_SERVER = "llama-server"
_FEWEST_TOKENS = 3  # the first comes with the prompt, and no guess is made for the last

_reasons: WeakKeyDictionary[Trace, tuple[str, str]] = WeakKeyDictionary()


def _told_none(trace: Trace) -> bool:
    return "guesses" not in trace.lacks or engine_totals(trace).drafted == 0


def server_made_no_guesses(trace: Trace) -> bool:
    """Whether a server's finished reply is known to have gained nothing from guesses."""
    totals = engine_totals(trace)
    if not (trace.header.settings.server and trace.end) or trace.header.replayed:
        return False
    if trace.totals[-1].drafted or totals.drafted or max(len(trace.tokens), totals.tokens or 0) < _FEWEST_TOKENS:
        return False
    return _told_none(trace) or trace.arrived_singly


def longest_repeat(prompt: Sequence[int], reply: Sequence[int], most: int) -> int:
    """The longest run of tokens, up to `most`, that ends before a token of the reply and has occurred before."""
    text = as_letters([*prompt, *reply[:-1]])

    def never_repeats(length: int) -> bool:
        seen = set()
        for end in range(length, len(text) + 1):
            run = text[end - length : end]
            if end > len(prompt) and run in seen:
                return False
            seen.add(run)
        return True

    return bisect_left(range(1, most + 1), True, key=never_repeats)


def _spec_default_obstacle(trace: Trace) -> str:
    """What keeps ngram-mod from guessing on this text, if anything. It may know more from earlier requests."""
    text = CountedText(trace)
    reply = text.reply()
    repeat = longest_repeat(text.prompt, reply, NGRAM_MOD_MATCH)
    if repeat < NGRAM_MOD_MATCH:
        about = "about " if "prompt" in trace.lacks else ""
        return (
            f"--spec-default has to match {NGRAM_MOD_MATCH} tokens, "
            f"and this text's longest repeat has {about}{counted(repeat, 'token')}."
        )
    if any(ngram_mod_guesses(text.prompt, reply[:-1])):
        return ""
    return (
        f"--spec-default needs {NGRAM_MOD_FEWEST} tokens to copy after a match of {NGRAM_MOD_MATCH}, "
        "and this text's repeats offer fewer."
    )


def _cause(trace: Trace) -> str:
    is_on = engine_totals(trace).speculates
    can_check = trace.header.target.kernel == _LLAMA_SERVER and "tokens" not in trace.lacks
    obstacle = _spec_default_obstacle(trace) if can_check else None
    if is_on:
        return f"Its speculation is on. {obstacle or 'Its drafter found nothing to guess.'}"
    if is_on is False:
        otherwise = "--spec-default would have guessed on this text." if can_check else ""
        return f"Its speculation is off. {obstacle or otherwise}".rstrip()
    if obstacle:
        return f"Speculation may be off. But {obstacle}"
    if can_check:
        return "This text repeats enough for --spec-default to guess, so speculation is probably off."
    return f"Speculation is off, or the drafter found nothing {'to guess' if _told_none(trace) else 'right'}."


def why_no_guesses(trace: Trace) -> tuple[str, str]:
    """What is known of such a reply, and what can be said of the cause."""
    if trace not in _reasons:
        singly = "The tokens arrived one by one, so no guess was accepted."
        _reasons[trace] = "The server counted no guesses." if _told_none(trace) else singly, _cause(trace)
    return _reasons[trace]
