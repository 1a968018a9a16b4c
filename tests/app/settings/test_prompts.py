import json

import pytest

from app.errors import BadInputError
from app.lessons.lesson import load_lesson, tour_paths
from app.settings.prompts import Prompt, read_prompt_file, read_prompts
from app.settings.schema import Message

SAVED_AS = [
    ("utf-8", "\n"),
    ("utf-8-sig", "\r\n"),
    ("utf-16", "\r\n"),
    ("utf-16-le", "\n"),
    ("utf-32", "\n"),
    ("cp1252", "\r"),
]


@pytest.mark.parametrize(("encoding", "newline"), SAVED_AS)
def test_files_read_the_same_however_they_were_saved(tmp_path, encoding, newline):
    def saved(text, name="file.txt"):
        (tmp_path / name).write_bytes(text.replace("\n", newline).encode(encoding))
        return tmp_path / name

    assert read_prompt_file(saved("Café’s\n  menu\n")) == "Café’s\n  menu"
    assert read_prompts(saved("Café\n\n two \n")) == [Prompt("Café"), Prompt("two")]
    chat = {
        "messages": [
            {"role": "system", "content": "s"},
            {"role": "user", "content": "é"},
            {"role": "assistant", "content": "a"},
        ]
    }
    lines = f'{{"prompt": "one", "kind": "k"}}\n\n{json.dumps(chat, ensure_ascii=False)}\n'
    assert read_prompts(saved(lines, "p.jsonl")) == [Prompt("one", "k"), Prompt("é", history=(Message("system", "s"),))]
    assert load_lesson(saved(tour_paths()[0].read_text("utf-8"))).steps == load_lesson(tour_paths()[0]).steps


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"prompt": "a"}\n{"text": "b"}', "line 2: it has neither"),
        (b'{"prompt": "a"}\n{"prompt": ', "line 2: it isn't valid JSON"),
        (b'{"prompt": "a"}\n{"prompt": ""}', "line 2: The prompt is empty"),
        (b"\n\n", "no prompts"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
    ],
)
def test_a_bad_prompts_file_is_refused_with_its_line(tmp_path, content, message):
    (tmp_path / "p").write_bytes(content)
    with pytest.raises(BadInputError, match=message):
        read_prompts(tmp_path / "p")
