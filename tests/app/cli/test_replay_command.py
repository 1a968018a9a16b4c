import json

import pytest

from draftscope.app.cli.dispatch import execute
from draftscope.app.trace.file import load_trace, save_trace
from tests.server_traces import KINDS


@pytest.fixture
def replay(tmp_path, capsys):
    path = tmp_path / "reply.jsonl"
    save_trace(KINDS["rounds"](), path)

    def call(*arguments):
        status = execute(["replay", str(path), *map(str, arguments)], None, None)
        return status, *capsys.readouterr()

    return call


def test_json_has_the_servers_counts_beside_ours(replay, tmp_path):
    status, out, _ = replay("--json", "--out", tmp_path / "replay.jsonl")
    summary = json.loads(out)
    told = KINDS["rounds"]().totals[-1]
    assert (status, summary["drafter"], summary["k"]) == (0, "lookup", 2)
    assert (summary["original"]["drafted"], summary["original"]["accepted"]) == (told.drafted, told.accepted)
    assert [summary[name] for name in ("tokens_per_s", "prefill_s", "speed_up", "baseline", "lossless")] == [None] * 5
    assert "not the server's" in summary["notes"][0]
    assert load_trace(tmp_path / "replay.jsonl").totals[-1].accepted == summary["accepted"]


def test_several_drafters_are_ranked_with_the_server(replay, tmp_path):
    status, out, _ = replay("--drafter", "none", "--drafter", "oracle", "-k", 8, "--out", tmp_path / "each.jsonl")
    assert status == 0 and [line.split()[0] for line in out.splitlines()[1:4]] == ["Oracle", "The", "None"]
    assert load_trace(tmp_path / "each-2.jsonl").header.settings.drafter == "oracle"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "reply.jsonl"], "would replace"),
        (["--all", "--drafter", "lookup"], "--all chooses"),
        (["--drafter", "mtp"], "reads the target"),
        (["--drafter", "blind"], "needs a tokenizer"),
        (["--branches", "2"], "grow a tree"),
        (["-k", "99"], "k must be"),
    ],
)
def test_bad_input_is_refused_with_its_cause(replay, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, out, error = replay(*arguments)
    assert (status, out) == (2, "") and cause in error
