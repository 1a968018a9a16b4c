from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.labels import harmless, running_text, short_name, visible
from draftscope.app.analysis.race import run_title
from draftscope.app.trace.trace import Trace
from tests.traces import opening


def test_parts_of_a_character_show_as_bytes_and_the_text_stays_whole():
    assert [visible(piece) for piece in (b" \xf0\x9f", b"\x98\x80", b"\n\t", b"\x1b")] == [
        "·‹F0 9F›",
        "‹98 80›",
        "↵⇥",
        "‹U+001B›",
    ]
    label, partial = running_text(b" \xf0\x9f", b"")
    assert (label, running_text(b"\x98\x80", partial)) == (" ‹F0 9F›", ("😀", b""))


@pytest.mark.parametrize(
    "code", [*range(0x202A, 0x202F), *range(0x2066, 0x206A), 0x200F, 0xFFFE, 0xFFFF, 0x1FFFF, 0x1B]
)
def test_no_label_lets_a_control_or_a_noncharacter_through(code):
    text = f"a{chr(code)}b"
    title = run_title(Trace(replace(opening().header, title=text)))
    labels = {harmless(text), visible(text.encode()), running_text(text.encode(), b"")[0], short_name(text), title}
    assert labels == {f"a‹U+{code:04X}›b"}


def test_every_character_of_the_basic_plane_comes_out_as_valid_xml():
    text = harmless("".join(map(chr, range(0x10000))))
    assert ElementTree.fromstring(f"<a>{escape(text)}</a>").text == text == harmless(text)


def test_a_name_stays_on_one_line():
    assert short_name("org/one\ntwo") == "one↵two"


@pytest.mark.parametrize("text", ["שלום\u200f (1)", "می\u200cرفت", "\u0600٢٣ سنة\u061c", "two\n\tlines"])
def test_right_to_left_languages_stay_as_written(text):
    assert harmless(text) == text
    assert harmless(f"{text}\u202e") == f"{text}‹U+202E›"


def test_tokens_without_ink_can_be_seen():
    assert [visible(text.encode()) for text in ("\xa0", "\u200d", "\ufe0f")] == ["‹U+00A0›", "‹U+200D›", "‹U+FE0F›"]
