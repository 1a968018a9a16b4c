import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.errors import BadInputError
from draftscope.app.lessons.lesson import load_lesson, tour_paths
from draftscope.app.settings.messages import Message
from draftscope.app.settings.prompts import Prompt, read_prompt_file, read_prompts
from tests.fuzz import mangled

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
        (b'{"prompt": "a"}\n{"answer": "b"}', "line 2: it has no prompt.*answer"),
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


def read(folder, text, name):
    (folder / name).write_bytes(text.encode())
    return read_prompts(folder / name)


CHAT = Prompt("C", history=(Message("user", "A"), Message("assistant", "B")))
SHAREGPT = [{"from": who, "value": text} for who, text in zip(["human", "gpt"] * 2, "ABCD", strict=True)]
PARTS = [{"type": "text", "text": "A"}, {"type": "text", "text": "B"}]
PUBLISHED = {
    "Spec-Bench": ({"question_id": 1, "category": "qa", "turns": ["A", "B"]}, Prompt("A", "qa")),
    "turns alone": ({"turns": ["A", "B"]}, Prompt("A")),
    "Arena-Hard": ({"turns": [{"content": "A"}]}, Prompt("A")),
    "ShareGPT": ({"conversations": SHAREGPT}, CHAT),
    "Alpaca": ({"instruction": "A", "input": "", "output": "X"}, Prompt("A")),
    "Alpaca with input": ({"instruction": "A", "input": "B"}, Prompt("A\n\nB")),
    "Alpaca with history": ({"instruction": "C", "history": [["A", "B"]]}, CHAT),
    "Dolly": ({"instruction": "A", "context": "B", "category": "qa"}, Prompt("A\n\nB", "qa")),
    "GSM8K": ({"Question": "A", "answer": "X"}, Prompt("A")),
    "OpenOrca": ({"system_prompt": "S", "question": "A"}, Prompt("A", history=(Message("system", "S"),))),
    "other fields": ({"prompt": "A", "conversation": 7, "system": True}, Prompt("A")),
    "text parts": ({"messages": [{"role": "user", "content": PARTS}]}, Prompt("A\nB")),
    "batch request": ({"custom_id": "1", "body": {"messages": [{"role": "user", "content": "A"}]}}, Prompt("A")),
    "messages as the prompt": ({"prompt": [{"role": "user", "content": "A"}]}, Prompt("A")),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_shapes_are_read_in_every_json_layout(tmp_path, name):
    record, prompt = PUBLISHED[name]
    for text in (
        f"{json.dumps(record)}\n" * 2,
        json.dumps(record, indent=2) * 2,
        json.dumps([record] * 2, indent=2),
        f"```json\n{json.dumps([record] * 2)}\n```\n",
        json.dumps({"version": 1, "data": [record] * 2}),
    ):
        assert read(tmp_path, text, "p") == [prompt] * 2
    assert read(tmp_path, json.dumps(record), "p.json") == [prompt]


@pytest.mark.parametrize("name", ["p.csv", "P.TSV", "p.txt"])
@pytest.mark.parametrize(
    "text",
    [
        'act,prompt\n"Poet","Say ""hi"", then\nstop"\n"Cook","Boil; serve"\n',
        'sep=;\r\nAct;Prompt\r\nPoet;"Say ""hi"", then\r\nstop"\r\n;\r\nCook;"Boil; serve"\r\n',
        'Prompts\n\n PROMPT \tact\t\n"Say ""hi"", then\nstop"\tPoet\t\nBoil; serve\tCook\t\n',
        'My set\nprompt\n"Say ""hi"", then\nstop"\nBoil; serve\n',
        '```csv\nprompt\n"Say ""hi"", then\nstop"\nBoil; serve\n```\n',
    ],
    ids=["commas", "semicolons", "tabs under a title", "one column", "fenced"],
)
def test_a_table_is_read_by_its_prompt_column(tmp_path, text, name):
    assert read(tmp_path, text, name) == [Prompt('Say "hi", then\nstop'), Prompt("Boil; serve")]


def test_plain_lines_are_not_taken_for_a_table(tmp_path):
    lines = [
        "Define these: answer, question, reply.",
        '"Quoted" words, and more',
        "Name, input",
        "Bye, now",
        "text",
        "[1] is a list",
    ]
    assert read(tmp_path, "\n".join(lines), "p.txt") == [Prompt(line) for line in lines]


def test_a_column_without_a_header_is_read_with_a_notice(tmp_path, caplog):
    assert read(tmp_path, 'One\n"Two, three"\n', "p.csv") == [Prompt("One"), Prompt("Two, three")]
    assert "no header" in caplog.text


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("act,task\nPoet,Write\n", "p.csv", "Name the column of prompts `prompt`"),
        ("act,prompt\nPoet,Write, then stop\n", "p.csv", "line 2: it has more cells than the header"),
        ('act,prompt\nPoet,"Write\nCook,Boil\n', "p.csv", "line 2: .*quot"),
        ("act,prompt\nPoet,\n", "p.csv", "line 2: its cell in the column `prompt` is empty"),
        ("prompt,Prompt\na,b\n", "p.csv", "two columns"),
        ("{\\rtf1\\ansi Hello\\par}", "p.txt", "an RTF document"),
        ("<!DOCTYPE html>\n<p>Hello</p>", "p.txt", "is HTML"),
        ('<?xml version="1.0"?>\n<a/>', "p", "is XML"),
        ("prompts:\n  - Hello\n", "p.yaml", "is YAML"),
        ('[\n{"prompt": "a"},\n{"prompt": "b",}\n]', "p.txt", "line 3: it isn't valid JSON"),
        ('{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}', "p", "image_url"),
    ],
)
def test_what_would_be_misread_is_refused_by_its_cause(tmp_path, text, name, message):
    with pytest.raises(BadInputError, match=message):
        read(tmp_path, text, name)


@given(
    st.lists(st.text('ab ,;\t|"\né', min_size=1).map(lambda text: f"x{text}y"), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_any_table_reads_back_the_same(tmp_path, texts, delimiter, quoting):
    table = io.StringIO()
    rows = [["category", "prompt"], *(["question", text] for text in texts)]
    csv.writer(table, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert read(tmp_path, table.getvalue(), "p.csv") == [Prompt(text, "question") for text in texts]


@given(st.randoms(use_true_random=False))
def test_a_mangled_set_is_refused_or_gives_text(tmp_path, rng):
    records = mangled(json.loads(json.dumps([record for record, _ in PUBLISHED.values()])), rng)
    with suppress(BadInputError):
        for prompt in read(tmp_path, json.dumps(records), "p.json"):
            assert prompt.text.strip()
            assert all(isinstance(text, str) for turn in prompt.history for text in (turn.role, turn.content))
