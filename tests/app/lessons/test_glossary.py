import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.lessons.glossary import GLOSSARY, glossary_page, terms_in
from draftscope.app.storage.paths import RESOURCES
from draftscope.app.trace.rounds import Fate

SPELLINGS = [spelling for term in GLOSSARY for spelling in term.spellings]


def found(text):
    return [(text[start:end], term.name) for start, end, term in terms_in(text)]


def test_the_page_in_the_docs_is_the_glossary():
    page = (RESOURCES.parent / "docs" / "glossary.md").read_text("utf-8")
    assert page == glossary_page(), "Run `python -m draftscope.app.lessons.glossary`."


def test_each_spelling_finds_its_own_term_and_no_other():
    for term in GLOSSARY:
        for spelling in term.spellings:
            assert found(f"({spelling})") == [(spelling, term.name)]
    assert len({term.anchor for term in GLOSSARY}) == len(GLOSSARY)


def test_a_definition_is_one_or_two_sentences():
    for term in GLOSSARY:
        assert len(re.findall(r"\.(?: |$)", term.definition)) in (1, 2), term.name


def test_every_fate_in_the_legend_is_a_term():
    assert all(found(fate.value) for fate in Fate if fate is not Fate.PLAIN)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The Target's passes", [("Target", "target"), ("passes", "pass")]),
        (
            "a plain pass, top-p and tokens/s",
            [("plain pass", "plain decoding"), ("top-p", "top-p"), ("tokens/s", "throughput")],
        ),
        ("a password in the background", []),
        ("it wrote “a tree”, not {tokens}", []),
        ("an unclosed “ token", [("token", "token")]),
        ("pa\N{LATIN SMALL LETTER LONG S}s", []),
    ],
)
def test_only_whole_words_of_our_own_are_terms(text, expected):
    assert found(text) == expected


@given(st.lists(st.sampled_from(SPELLINGS) | st.text(max_size=3)).map(" ".join))
def test_mentions_are_in_order_and_never_overlap(text):
    mentions = terms_in(text)
    assert all(one.end <= other.start for one, other in pairwise(mentions))
    assert all(text[start:end].lower() in map(str.lower, term.spellings) for start, end, term in mentions)
