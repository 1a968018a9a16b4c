import json

import pytest

from draftscope.app.errors import BadInputError
from draftscope.app.settings.messages import Message
from draftscope.app.settings.prompts import Prompt, parse_conversation, read_conversation

TURNS = [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, "ABCD", strict=True)]


@pytest.mark.parametrize("value", [TURNS, TURNS[:3], {"model": "m", "messages": TURNS}, [{"messages": TURNS}]])
def test_a_conversation_is_read_up_to_its_last_user_message(tmp_path, value):
    (tmp_path / "c.json").write_text(json.dumps(value, indent=1), "utf-16")
    expected = Prompt("C", history=(Message("user", "A"), Message("assistant", "B")))
    assert read_conversation(tmp_path / "c.json") == parse_conversation(json.dumps(value)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Hello", "isn't valid JSON"),
        ("[1, 2]", "isn't a conversation"),
        ('{"prompt": "a"}', "isn't a conversation"),
        (json.dumps(TURNS[1:2]), "no user message"),
        (json.dumps([{"messages": TURNS}] * 2), "2 conversations"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_other_text_is_no_conversation(tmp_path, text, message):
    (tmp_path / "c.json").write_text(text)
    assert parse_conversation(text) is None
    with pytest.raises(BadInputError, match=message):
        read_conversation(tmp_path / "c.json")
