from itertools import combinations

import pytest

from draftscope.app.analysis.contrast import contrasted, visible_apart


@pytest.mark.parametrize(
    ("one", "other", "labels"),
    [
        (" cat", " dog", ["“cat”", "“dog”"]),
        (" because", "because", ["“because” (with a space before it)", "“because” (with no space)"]),
        ("a", "\u0430", ["“a” (small letter a)", "“\u0430” (cyrillic small letter a)"]),
        ("'s", "\u2019s", ["“'s” (apostrophe)", "“\u2019s” (right single quotation mark)"]),
        ("x", "x", ["“x” (token 1)", "“x” (token 2)"]),
    ],
)
def test_what_differs_is_named(one, other, labels):
    assert contrasted([one.encode(), other.encode()], [1, 2]) == labels


def test_no_two_tokens_get_one_label():
    texts = [
        "",
        " ",
        "  ",
        "·",
        " ·",
        "\n",
        " \n",
        "↵",
        "é",
        "e\u0301",
        "a",
        " a",
        "  a",
        "·a",
        "a\u200d",
        "‹›",
        "‹F0›",
    ]
    for pair in combinations([*(text.encode() for text in texts), b"\xf0", b" \xf0"], 2):
        assert len(set(contrasted(pair, [1, 2]))) == len(set(visible_apart(dict(enumerate(pair)), [0, 1]))) == 2, pair
