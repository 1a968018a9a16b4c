import errno
import io
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from draftscope.app.cli.dispatch import execute
from draftscope.app.cli.options import settings_from
from draftscope.app.cli.parser import build_parser
from draftscope.app.library.recordings import recording_path
from draftscope.app.trace.file import Journal, load_trace
from tests import tiny
from tests.traces import OLDER_TRACE

MAIN = str(Path(__file__).parents[3] / "main.py")


@pytest.fixture
def cli(capfd):
    def call(*arguments):
        status = execute([str(argument) for argument in arguments], None, None)
        return status, *capfd.readouterr()

    return call


@pytest.fixture
def models(pair):
    return ["--target", pair.target, "--draft-model", pair.draft_model, "--device", "cpu", "--max-new-tokens", "20"]


def test_run_prints_the_documented_json_and_stats_repeats_it(cli, models, tmp_path):
    status, out, _ = cli(
        "run", *models, "--prompt", "abc", "-k", 3, "--baseline", "--json", "--out", tmp_path / "t.jsonl"
    )
    run = json.loads(out)
    assert (status, run["prompt_ids"], run["stop"], run["baseline"]["same_output"]) == (0, [0, 1, 2], "length", True)
    assert run["token_ids"][1:] == [token for round_ in run["rounds"] for token in round_["emitted"]]
    assert run["text"] == "".join(tiny.LETTERS[token] for token in run["token_ids"] if token != tiny.END)
    assert run["rounds"][0]["parents"] == [-1, 0, 1]
    assert run["acceptance_rate"] == run["accepted"] / run["drafted"]
    assert run["tokens_per_round"] == 19 / len(run["rounds"])
    assert min(run["tokens_per_s"], run["prefill_s"], run["baseline"]["tokens_per_s"]) > 0
    assert cli("stats", tmp_path / "t.jsonl", "--json")[1] == out
    assert "Same as plain: yes" in cli("stats", tmp_path / "t.jsonl")[1]


def test_what_cannot_be_computed_is_null(cli, models):
    run = json.loads(cli("run", *models, "--prompt", "abc", "--max-new-tokens", 1, "--json")[1])
    assert [run[name] for name in ("baseline", "acceptance_rate", "tokens_per_round", "tokens_per_s")] == [None] * 4


def test_samples_use_consecutive_seeds(cli, models, tmp_path):
    options = ["run", *models, "--prompt", "abc", "--temperature", 1, "--json", "--baseline"]
    first, second = map(
        json.loads, cli(*options, "--seed", 5, "--samples", 2, "--out", tmp_path / "t.jsonl")[1].splitlines()
    )
    assert first["token_ids"] != second["token_ids"] == json.loads(cli(*options, "--seed", 6)[1])["token_ids"]
    assert first["baseline"]["same_output"] is None
    assert sorted(path.name for path in tmp_path.iterdir()) == ["t-5.jsonl", "t-6.jsonl"]


def test_a_custom_drafters_prints_stay_out_of_the_json(cli, models, tmp_path):
    (tmp_path / "d.py").write_text("def draft(token_ids, k):\n    print('hello')\n    return [1]")
    _, out, err = cli(
        "run", *models, "--drafter", "custom", "--drafter-file", tmp_path / "d.py", "--prompt", "a", "--json"
    )
    assert json.loads(out)["drafted"] > 0
    assert "hello" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "-k", "-1"], "k must be from 0 to 32"),
        (["run", "-k", "many"], "whole number or auto"),
        (["run", "--top-p", "7"], "top-p must be from 0 to 1"),
        (["run", "--temperature", "nan"], "temperature must be"),
        (["run", "--max-new-tokens", "1000000000"], "32,768"),
        (["run", "--branches", "2", "--tree-nodes", "1000"], "tree-nodes must be from 1 to 64"),
        (["run", "--prompt", " "], "prompt is empty"),
        (["run", "--prompt", "x" * 1_000_001], "limit is 1,000,000"),
        (["run", "--prompt", "\udcff"], "valid text"),
        (["run", "--prompt-file", "missing.txt"], "Can't read the prompt file missing.txt: "),
        (["run", "--preset", "huge"], "no preset 'huge'"),
        (["run", "--samples", "0"], "samples must be"),
        (["run", "--drafter", "custom"], "needs a Python file"),
        (["run", "--drafter", "lookup", "--branches", "2"], "can grow a tree"),
        (["run", "--target", "someone/model"], "needs a draft model"),
        (["run", "--out", "."], "isn't a regular file"),
        (["stats", MAIN], "isn't a Draftscope trace"),
        (["export", recording_path("code"), "--to", "x.pdf"], "must end in one of"),
        (["export", recording_path("code"), "--to", "x.png", "--round", "999"], "round must be"),
        (["rnu"], "Did you mean `run`"),
        (["bench", "--server", "http://127.0.0.1:1"], "Use `run --server`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_status_2(cli, arguments, message):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]


def test_a_users_own_draft_is_not_quantized_unless_they_ask():
    def quantized(*arguments):
        return settings_from(build_parser(None).parse_args(["run", "--preset", "showcase", *arguments])).draft_int8

    assert (quantized(), quantized("--draft-model", "x"), quantized("--draft-model", "x", "--draft-int8")) == (
        True,
        False,
        True,
    )


def test_a_full_disk_leaves_the_old_trace_whole(cli, models, tmp_path, monkeypatch):
    (tmp_path / "t.jsonl").write_text(OLDER_TRACE)
    opened = Journal.__init__

    class FullAfterAWhile:
        def __init__(self, file):
            self.file, self.close = file, file.close

        def write(self, data):
            if self.file.tell() > 3000:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return self.file.write(data)

    def open_on_a_small_disk(self, path):
        opened(self, path)
        self._file = FullAfterAWhile(self._file)

    monkeypatch.setattr(Journal, "__init__", open_on_a_small_disk)
    status, _, err = cli("run", *models, "--prompt", "abc", "--out", tmp_path / "t.jsonl")
    assert (status, (tmp_path / "t.jsonl").read_text("utf-8")) == (1, OLDER_TRACE)
    assert "No space left" in err


# Ctrl-C goes to a whole console or process group, so the run gets its own.
if sys.platform == "win32":
    CTRL_C, KILLED, APART = "os.kill(0, signal.CTRL_C_EVENT)", 9, {"creationflags": subprocess.CREATE_NO_WINDOW}
else:
    CTRL_C, KILLED, APART = "os.killpg(0, signal.SIGINT)", -9, {"start_new_session": True}
ENDED_MIDWAY = """
import os, runpy, signal, threading, time
def end():
    while not os.path.exists("midway"):
        time.sleep(0.01)
    {end}
threading.Thread(target=end, daemon=True).start()
runpy.run_path({main!r}, run_name="__main__")
"""
WAITS_MIDWAY = """
import time
def draft(token_ids, k):
    if len(token_ids) == 9:
        open("midway", "w").close()
        time.sleep(60)
    return []
"""


@pytest.mark.parametrize(
    ("end", "status", "stop"),
    [(CTRL_C, 130, "cancelled"), ("os.kill(os.getpid(), 9)", KILLED, "error")],
    ids=["Ctrl-C", "killed"],
)
def test_an_interrupted_or_killed_run_leaves_a_trace(models, tmp_path, end, status, stop):
    (tmp_path / "d.py").write_text(WAITS_MIDWAY)
    arguments = ["run", *models, "--drafter", "custom", "--drafter-file", "d.py", "--prompt", "a", "--out", "t.jsonl"]
    command = [sys.executable, "-c", ENDED_MIDWAY.format(end=end, main=MAIN), *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **APART)
    trace = load_trace(tmp_path / "t.jsonl")
    assert (done.returncode, trace.end.stop, len(trace.tokens) >= 8) == (status, stop, True)
    assert "Traceback" not in done.stderr


def test_a_reader_that_has_gone_ends_a_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        done = subprocess.run(
            [sys.executable, MAIN, "stats", recording_path("code")], stdout=pipe, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    "arguments", [["--help"], ["--version"], ["run", "--help"], ["stats", recording_path("code")], ["run", "-k", "99"]]
)
def test_these_answer_without_torch(arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", MAIN, *arguments], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "draftscope.app.cli.dispatch" in imported
    assert not imported & {"torch", "transformers", "PySide6"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_no_display_and_a_missing_library_are_named_with_their_fix(monkeypatch):
    from draftscope.app.cli import qt_libraries as system

    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    }
    done = subprocess.run([sys.executable, MAIN], capture_output=True, text=True, env=environment)
    assert (done.returncode, "no display" in done.stderr) == (1, True)
    monkeypatch.setattr(system, "_FOR_X11", {"libnot-there.so.0": "libxcb-cursor0"})
    assert system.library_problem(x11=True).endswith("sudo apt install libxcb-cursor0")


def test_doctor_bench_lab_and_the_desktop_entry(cli, models, tmp_path, monkeypatch):
    assert all(topic in cli("doctor")[1] for topic in ("torch", "CPU kernel in use", "free memory", "system libraries"))
    (tmp_path / "p.txt").write_text("abc\nxyz\n")
    options = [*models, "--prompts", tmp_path / "p.txt", "--repeats", 1]
    assert [row["prompt"] for row in json.loads(cli("bench", *options, "--json")[1])["rows"]] == ["abc", "xyz"]
    assert "Mean speed-up" in cli("bench", *options)[1]
    assert json.loads(cli("lab", "depth", *options, "--json")[1])["complete"]
    assert "is best here" in cli("lab", "drafters", *options)[1]
    if sys.platform == "linux":
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
        assert cli("desktop-entry")[0] == 0
        assert "main.py" in (tmp_path / "applications/draftscope.desktop").read_text("utf-8")


def test_a_failing_drafter_leaves_the_older_trace(cli, models, tmp_path):
    (tmp_path / "d.py").write_text("def draft(token_ids, k):\n    raise ValueError('no')")
    (tmp_path / "t.jsonl").write_text(OLDER_TRACE)
    status, _, err = cli(
        "run",
        *models,
        "--drafter",
        "custom",
        "--drafter-file",
        tmp_path / "d.py",
        "--prompt",
        "a",
        "--out",
        tmp_path / "t.jsonl",
    )
    assert (bool(status), (tmp_path / "t.jsonl").read_text("utf-8")) == (True, OLDER_TRACE)
    assert err.count(".partial.jsonl") == 1


def test_a_trace_is_not_written_over_the_prompt(cli, models, tmp_path):
    (tmp_path / "p").write_text("abc")
    status, _, _ = cli("run", *models, "--prompt-file", tmp_path / "p", "--out", tmp_path / "p")
    assert (status, (tmp_path / "p").read_text("utf-8")) == (2, "abc")


def test_messages_give_the_prompt_and_its_history(cli, models, tmp_path):
    turns = [{"role": role, "content": text} for role, text in zip(["user", "assistant", "user"], "abc", strict=True)]
    (tmp_path / "c.json").write_text(json.dumps(turns))
    options = [*models, "--messages", tmp_path / "c.json", "--json"]
    assert cli("run", *options, "--out", tmp_path / "t.jsonl")[0] == 0
    assert load_trace(tmp_path / "t.jsonl").header.settings.conversation.as_openai()["messages"] == turns
    assert [row["prompt"] for row in json.loads(cli("bench", *options, "--repeats", 1)[1])["rows"]] == ["c"]
    assert json.loads(cli("lab", "depth", *options)[1])["complete"]


def test_messages_may_be_a_trace(cli, models, tmp_path):
    first, again = tmp_path / "first.jsonl", tmp_path / "again.jsonl"
    assert cli("run", *models, "--system", "a", "--prompt", "b", "--out", first)[0] == 0
    assert cli("run", *models, "--messages", first, "--out", again)[0] == 0
    assert load_trace(again).header.prompt_ids == load_trace(first).header.prompt_ids
    rows = json.loads(cli("bench", *models, "--messages", first, "--json", "--repeats", 1)[1])["rows"]
    assert [row["prompt"] for row in rows] == ["b"]


def test_json_is_utf8_on_any_console_and_the_encoding_of_a_file_is_named(cli, models, tmp_path, monkeypatch):
    (tmp_path / "p.csv").write_text("\n".join(["kind,prompt", "привет,abc"]), "cp1251")
    console = io.TextIOWrapper(io.BytesIO(), "cp437")
    monkeypatch.setattr(sys, "stdout", console)
    _, _, err = cli("bench", *models, "--prompts", tmp_path / "p.csv", "--repeats", 1, "--json")
    assert json.loads(console.buffer.getvalue().decode())["rows"][0]["kind"] == "привет"
    assert err.count("read as Windows-1251") == 1


class ChatServer(BaseHTTPRequestHandler):
    """Streams "Hi!" in answer to a chat, and knows no other endpoint."""

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for text, stop in (("H", None), ("i", None), ("!", "stop")):
            chunk = {"model": "m", "choices": [{"index": 0, "delta": {"content": text}, "finish_reason": stop}]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")


def test_run_lets_a_server_decode_without_torch(cli, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), ChatServer) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        arguments = ["run", "--server", f"http://127.0.0.1:{server.server_port}", "--prompt", "Hello"]
        try:
            status, out, err = cli(*arguments, "--baseline")
            command = [sys.executable, "-X", "importtime", MAIN, *arguments, "--json", "--out", tmp_path / "t.jsonl"]
            done = subprocess.run(command, capture_output=True, text=True)
        finally:
            server.shutdown()
    assert (status, "no baseline" in err, "Hi!" in out) == (0, True, True), err + out
    assert json.loads(done.stdout)["text"] == load_trace(tmp_path / "t.jsonl").text == "Hi!"
    assert server.bodies[-1]["messages"] == [{"role": "user", "content": "Hello"}]
    assert "torch" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_flags_without_effect_are_named(cli, models):
    status, out, err = cli("run", *models, "--raw", "--prompt", "abc", "--tree-nodes", 5, "--top-p", 0.9, "--json")
    assert (status, json.loads(out)["thinking"]) == (0, None)
    assert "--tree-nodes had no effect" in err
    assert "top-p had no effect" in json.loads(out)["notes"][0]
    assert "no effect" not in "".join(cli("run", *models, "--prompt", "abc", "--branches", 2, "--tree-nodes", 5)[1:])


def test_bench_names_a_setting_without_effect(cli, models, tmp_path):
    (tmp_path / "prompts.txt").write_text("abc")
    status, _, err = cli("bench", *models, "--prompts", tmp_path / "prompts.txt", "--repeats", 1, "--top-p", 0.9)
    assert (status, err.count("top-p had no effect")) == (0, 1)
