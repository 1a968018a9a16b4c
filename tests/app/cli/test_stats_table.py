import csv
import io
import json

import pytest
from msgspec.structs import replace

from draftscope.app.cli.dispatch import execute
from draftscope.app.library.recordings import recording_path
from draftscope.app.trace.file import save_trace
from draftscope.app.trace.trace import Trace
from tests.server_traces import KINDS

LOG = "draft acceptance = 0.57576 (  171 accepted /   297 generated), mean len =  3.31\n"
FORMULA = "=cmd|'x'!A1\x1b[2J"


@pytest.fixture
def stats(capfd):
    return lambda *arguments: (execute(["stats", *map(str, arguments)], None, None), *capfd.readouterr())


@pytest.fixture
def folder(tmp_path):
    """Three replies under each of two labels, whose names are in the reverse of their order in time."""
    for number in range(6):
        header, *rest = KINDS["rounds" if number < 3 else "counted chunks"]().events
        target = replace(header.target, name="m")
        header = replace(
            header, label=FORMULA if number < 3 else "off", created=f"2026-01-0{9 - number}", target=target
        )
        save_trace(Trace.of([header, *rest]), tmp_path / f"{number}.jsonl")
    for name in ("0.entry", "a.result"):
        (tmp_path / name).write_text("{}")
    return tmp_path


def test_a_folder_gives_a_row_a_run_and_the_comparison(stats, folder):
    status, out, err = stats(folder)
    assert (status, err) == (0, "")
    assert [line.split()[0] for line in out.splitlines()[:7]] == ["File", *(f"{n}.jsonl" for n in range(5, -1, -1))]
    assert "“off” is the baseline" in out and "\x1b" not in out


def test_each_json_line_has_all_that_one_trace_prints(stats, folder):
    *runs, last = map(json.loads, stats(folder / "*", folder, "--json")[1].splitlines())
    assert runs[0].items() >= json.loads(stats(runs[0]["path"], "--json")[1]).items()
    assert len(runs) == 6
    [row] = last["comparison"]["rows"]
    assert row["speed_up"] == pytest.approx(runs[0]["tokens_per_s"] / runs[-1]["tokens_per_s"])


def test_csv_keeps_text_as_text_and_takes_one_trace_or_a_log(stats, folder):
    def rows(*paths):
        return list(csv.DictReader(io.StringIO(stats(*paths, "--csv")[1].removeprefix("\ufeff"))))

    [row] = rows(folder / "0.jsonl")
    assert (row["label"], row["accepted"], row["speed_up"]) == ("'=cmd|'x'!A1‹U+001B›[2J", "10", "")
    (folder / "server.log").write_text(LOG)
    own, log = rows(recording_path("sky"), folder / "server.log")
    assert float(own["speed_up"]) > 0
    assert (log["kind"], log["engine"], log["accepted"], log["tokens"]) == ("log", "llama-server", "171", "")


def test_what_cannot_be_read_is_named_and_the_rest_is_printed(stats, folder):
    lines = (folder / "1.jsonl").read_text("utf-8").splitlines()
    (folder / "1.jsonl").write_text("\n".join([lines[0], "{oops", *lines[1:]]), "utf-8")
    (folder / "2.jsonl").write_text("\n".join(lines[:-1]), "utf-8")
    (folder / "prompts.jsonl").write_text('{"prompt": "Hi"}')
    status, out, err = stats(folder, folder / "gone.jsonl", folder / "*.txt", "--json")
    assert (status, sum("path" in json.loads(line) for line in out.splitlines())) == (2, 5)
    for words in ("1.jsonl is corrupt", "2.jsonl: The file was cut", "prompts.jsonl", "gone.jsonl", "No file matches"):
        assert words in err


def test_a_folder_without_traces_is_refused(stats, tmp_path):
    assert stats(tmp_path) == (2, "", f"The folder {tmp_path} holds no traces.\n")
