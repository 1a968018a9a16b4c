"""Tables for a terminal, and the comparison of labels as one."""

import json
import textwrap
import unicodedata
from collections.abc import Collection, Sequence

from draftscope.app.analysis import label_words
from draftscope.app.analysis.label_comparison import LabelComparison
from draftscope.app.analysis.labels import harmless, one_line

_PROSE_WIDTH = 100
_COMPARED_FIGURES = range(1, 6)  # the columns from the users to the interval


def _width(text: str) -> int:
    """In a terminal's cells, of which a Chinese letter takes two and an accent none."""
    inked = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in inked)


def print_table(rows: Sequence[Sequence[str]], figures: Collection[int]) -> None:
    """`figures`: the columns that are aligned to the right."""
    lines = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = []
        for place, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - _width(cell))
            padded.append(padding + cell if place in figures else cell + padding)
        print("  ".join(padded).rstrip())


def print_comparisons(comparisons: Sequence[LabelComparison], as_json: bool) -> None:
    for comparison in comparisons:
        if as_json:
            print(json.dumps({"comparison": label_words.as_json(comparison)}))
            continue
        print()
        print(harmless(label_words.verdict(comparison)))
        if comparison.rows:
            print()
            print_table(label_words.table(comparison), _COMPARED_FIGURES)
        print()
        print(textwrap.fill(harmless(" ".join(label_words.notes(comparison))), _PROSE_WIDTH))
