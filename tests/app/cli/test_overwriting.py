import shutil
import zipfile

import pytest

from draftscope.app.cli.dispatch import execute
from draftscope.app.library.recordings import recording_path

SKY = str(recording_path("sky"))


def command(*arguments):
    return execute(list(map(str, arguments)), None, None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["prompts.csv", "PROMPTS.CSV"])
def test_an_export_leaves_a_prompt_set_as_it_is(tmp_path, capsys, name, encoding):
    (tmp_path / name).write_text("prompt,kind\nWhy?,explain\n", encoding)
    assert command("export", SKY, "--to", tmp_path / name) == 2
    assert (tmp_path / name).read_text(encoding) == "prompt,kind\nWhy?,explain\n"
    assert "isn't a table that Draftscope exported" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "sources"), [("x.csv", [SKY, recording_path("code")]), ("x.zip", ["tour", "when-it-loses"])]
)
def test_an_export_replaces_an_empty_file_and_an_earlier_export(tmp_path, name, sources):
    (tmp_path / name).touch()
    contents = set()
    for source in sources:
        assert command("export", source, "--to", tmp_path / name) == 0
        contents.add((tmp_path / name).read_bytes())
    assert len(contents - {b""}) == 2


def test_an_export_leaves_another_zip_and_the_one_that_it_reads(tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("one.jpg", "a photo")
    assert command("export", "when-it-loses", "--to", tmp_path / "mine.zip") == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert [command("export", tmp_path / "mine.zip", "--to", path) for path in before] == [2, 2]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_run_replaces_a_trace_but_not_a_prompt_set(tmp_path, pair, capsys):
    (tmp_path / "prompts.jsonl").write_text('{"prompt": "Why?"}\n')
    shutil.copy(SKY, tmp_path / "run.jsonl")
    arguments = ("run", "--target", pair.target, "--drafter", "lookup", "--prompt", "abc", "--max-new-tokens", 4)
    assert [command(*arguments, "--out", tmp_path / name) for name in ("prompts.jsonl", "run.jsonl")] == [2, 0]
    assert (tmp_path / "prompts.jsonl").read_text() == '{"prompt": "Why?"}\n'
    assert '"prompt":"abc"' in (tmp_path / "run.jsonl").read_text("utf-8")
