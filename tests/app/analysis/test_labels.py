from app.analysis.labels import running_text, visible


def test_parts_of_a_character_show_as_bytes_and_the_text_stays_whole():
    assert [visible(piece) for piece in (b" \xf0\x9f", b"\x98\x80", b"\n\t", b"\x1b")] == [
        "·‹F0 9F›",
        "‹98 80›",
        "↵⇥",
        "‹U+001B›",
    ]
    label, partial = running_text(b" \xf0\x9f", b"")
    assert (label, running_text(b"\x98\x80", partial)) == (" ‹F0 9F›", ("😀", b""))
