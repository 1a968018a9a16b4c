import re
from functools import reduce
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.text_kinds import (
    KindTotals,
    acceptance_by_kind,
    acceptance_by_turn,
    classify,
    kinds_on_show,
    split_of,
    turns_on_show,
)
from draftscope.app.trace import events
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.trace import Trace
from tests.timed_traces import chain
from tests.traces import traces


def spans(text, context="", raw=False):
    words = re.findall(r" ?\S+|\s", text)
    kinds = classify([word.encode() for word in words], context, raw)
    groups = groupby(zip(kinds, words, strict=True), key=lambda pair: pair[0])
    return [(kind, joined) for kind, group in groups if (joined := "".join(word for _, word in group).strip())]


@pytest.mark.parametrize(
    ("text", "context", "expected"),
    [
        ("<think> Hm. </think> Yes.", "", [("thinking", "<think> Hm. </think>"), ("prose", "Yes.")]),
        ("Hm. </think> Yes.", "assistant\n<think>\n", [("thinking", "Hm. </think>"), ("prose", "Yes.")]),
        ("Yes.", "assistant\n<think>\n\n</think>\n\n", [("prose", "Yes.")]),
        ("A tag.", "What is <think> for? assistant\n", [("prose", "A tag.")]),
        ("So:\n```py\nx = 1\n```\nDone", "", [("prose", "So:"), ("code", "```py\nx = 1\n```"), ("prose", "Done")]),
        ("```\nx = 1", "", [("code", "```\nx = 1")]),
        ("def f():\n    pass\nThat is all", "", [("code", "def f():\n    pass"), ("prose", "That is all")]),
        ("List:\n    - one\n    2. two", "", [("prose", "List:\n    - one\n    2. two")]),
        ("So a b c d e f too", "x a b c\nd e f y", [("prose", "So"), ("copied", "a b c d e f"), ("prose", "too")]),
        ("So a b c d e too", "x a b c d e f y", [("prose", "So a b c d e too")]),
        ("今天天气很好啊", "他说今天天气很好", [("copied", "今天天气很好啊")]),
    ],
)
def test_the_kinds(text, context, expected):
    assert spans(text, context) == expected


def test_a_raw_prompt_s_open_fence_goes_on():
    assert spans("x = 1", "```python\n", raw=True) == [("code", "x = 1")]
    assert spans("x = 1", "```python\n") == [("prose", "x = 1")]


@given(
    st.lists(st.binary(max_size=4) | st.sampled_from([b"```", b"\n", b"<think>", b"    "])), st.text(), st.booleans()
)
def test_every_token_gets_a_kind(pieces, context, raw):
    assert len(classify(pieces, context, raw)) == len(pieces)


@given(st.lists(traces, max_size=3))
def test_the_kinds_add_up_to_the_totals(several):
    wholes = [(len(each.tokens), (last := each.totals[-1]).drafted, last.accepted, last.misses) for each in several]
    assert reduce(KindTotals.plus, acceptance_by_kind(several).values()) == reduce(
        KindTotals.plus, wholes, KindTotals()
    )


@pytest.mark.parametrize("name", ["code", "lookup"])
def test_a_growing_run_ends_with_the_same_split(recording, name):
    whole = recording(name)
    live = Trace(whole.header)
    for event in whole.events[1:]:
        live.append(event)
        split_of(live)
    assert split_of(live) == split_of(whole)


def test_real_recordings_split_as_they_read(recording):
    code, edit = (acceptance_by_kind([recording(name)]) for name in ("code", "lookup"))
    assert code["code"].acceptance_rate > code["prose"].acceptance_rate > 0
    assert edit["copied"].tokens > 10 * edit["prose"].tokens


def test_turns_are_numbered_by_their_chat_and_the_last_stops_at_the_cursor():
    first, again, second = chain(4), chain(1), chain(2, 4)
    for trace, turn in ((first, 1), (again, 1), (second, 2)):
        trace.header = replace(trace.header, chat=events.Chat("chat", turn))
    turns = acceptance_by_turn([first, again, second])
    assert {turn: tally.acceptance_rate for turn, tally in turns.items()} == {1: 0.25, 2: 0.75}
    scene = Scene(Frame(second, 5), earlier_turns=(first,))
    assert turns_on_show(scene) == {1: KindTotals(6, 4, 4, 0), 2: KindTotals(4, 4, 2, 1)}
    assert reduce(KindTotals.plus, kinds_on_show(scene).values()) == KindTotals(10, 8, 6, 1)
