"""What llama.cpp's ngram-mod, the lookup that `--spec-default` turns on, would guess along a text."""

from collections.abc import Iterator, Sequence

from draftscope.app.drafters.kind import LLAMA_CPP
from draftscope.app.drafters.registry import DRAFTERS

NGRAM_MOD = DRAFTERS["memory"].engine_names[LLAMA_CPP]
NGRAM_MOD_MATCH = 24
NGRAM_MOD_FEWEST = 48  # guesses in a round, if it makes any
NGRAM_MOD_MOST = 64
_LAG = 32  # it adds a reply's n-grams once it is so many tokens behind


def _followed(table: dict[tuple[int, ...], int], last: Sequence[int]) -> list[int]:
    text = list(last)
    while len(text) < len(last) + NGRAM_MOD_MOST and (key := tuple(text[-len(last) :])) in table:
        text.append(table[key])
    return text[len(last) :]


def ngram_mod_guesses(prompt: Sequence[int], output: Sequence[int]) -> Iterator[list[int]]:
    """Its guesses before each token of the output but the first, with no earlier request in its table.

    It follows a table of long n-grams, and guesses far or not at all.
    """
    match = NGRAM_MOD_MATCH
    text = [*prompt, *output]
    table = {tuple(prompt[start : start + match]): prompt[start + match] for start in range(len(prompt) - match)}
    added = max(0, len(prompt) - match)
    for place in range(len(prompt) + 1, len(text)):
        if added + _LAG < place - 1:
            starts = range(added, place - 1 - match)
            table |= {tuple(text[start : start + match]): text[start + match] for start in starts}
            added = starts.stop
        copy = _followed(table, text[max(0, place - match) : place])
        yield copy if len(copy) >= NGRAM_MOD_FEWEST else []
