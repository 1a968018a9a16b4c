import json
import sys
from pathlib import Path

import psutil
import pytest

from draftscope.app.cli.dispatch import execute
from draftscope.app.tuning import search
from tests import tiny, tiny_gguf


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    if sys.platform == "win32":
        pytest.skip("the stand-in is started by a shell script")
    folder, model = tmp_path_factory.mktemp("tuning"), tiny.random_model()
    for name in ("target", "draft"):
        tiny_gguf.write(model, folder / f"{name}.gguf")
    script = Path(__file__).with_name("fake_llama_server.py")
    (folder / "llama-server").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "{script}" "$@"\n')
    (folder / "llama-server").chmod(0o755)
    (folder / "prompts.txt").write_text("one\n")
    return folder


@pytest.fixture
def set_up_server(monkeypatch, tmp_path):
    def set_up(**setup):
        usual = {"draft": 5, "width": 0.1, "log": str(tmp_path / "completions.jsonl")}
        monkeypatch.setenv("FAKE_SERVER", json.dumps(usual | setup))

    return set_up


@pytest.fixture
def replies(tmp_path):
    """The server's flags and the request's body, for each whole reply that the stand-in was asked for."""

    def replies():
        logged = map(json.loads, (tmp_path / "completions.jsonl").read_text().splitlines())
        return [(each["flags"], each["body"]) for each in logged if each["body"]["n_predict"] > 1]

    return replies


@pytest.fixture
def tune(files, set_up_server, monkeypatch, capsys):
    """Runs the command on the stand-in, and gives what it printed."""
    monkeypatch.setattr(search, "_MOST_TURNS", 3)

    def tune(draft, *more, status=0, **setup):
        set_up_server(**setup)
        before = set(psutil.Process().children())
        models = ["--target", files / "target.gguf", "--draft-model", files / f"{draft}.gguf", "--max-new-tokens", 25]
        arguments = ["tune", *models, "--llama-server", files, "--prompts", files / "prompts.txt", *more]
        assert execute(list(map(str, arguments)), None, None) == status
        assert set(psutil.Process().children()) <= before
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return tune
