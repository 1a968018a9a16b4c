"""The exit statuses and environment variables that the releases documented. test_servers.py has a server's."""

import json
import shutil

import pytest

from draftscope.app.errors import BadInputError
from tests import tiny, tiny_gguf
from tests.compatibility.releases import SECOND
from tests.sessions import open_library


@pytest.mark.parametrize(
    "line", ["stats missing.jsonl --json", "run --no-such-flag", "run --target target -k 33 --json", "no-such-command"]
)
def test_bad_input_has_status_2_and_is_told_on_standard_error_alone(enter, draftscope, line):
    enter(SECOND)
    output = draftscope(line, status=2)
    assert output.out == ""
    assert output.err.strip()
    assert "Traceback" not in output.err


def test_draftscope_debug_lets_the_traceback_through(draftscope, monkeypatch, tmp_path):
    monkeypatch.setenv("DRAFTSCOPE_DEBUG", "1")
    with pytest.raises(BadInputError):
        draftscope("stats", tmp_path / "missing.jsonl")


def test_draftscope_home_holds_the_users_files(open_session, monkeypatch, tmp_path):
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    shutil.copytree(SECOND / "library", tmp_path / "data/library")
    (tmp_path / "config").mkdir()
    shutil.copy(SECOND / "preferences.json", tmp_path / "config")
    session = open_session()
    assert session.setup.chosen.prompt == "typed"
    assert "My first" in [entry.name for entry in open_library(session).entries]


def test_models_searches_llama_cache(printed, monkeypatch, tmp_path):
    monkeypatch.setenv("LLAMA_CACHE", str(tmp_path))
    tiny_gguf.write(tiny.random_model(), tmp_path / "tiny.gguf")
    assert str(tmp_path / "tiny.gguf") in [model["path"] for model in printed("models")]


def test_models_searches_ollama_models(printed, monkeypatch, tmp_path):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    manifest = tmp_path / "manifests/registry.ollama.ai/library/tiny/1b"
    manifest.parent.mkdir(parents=True)
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:00"}
    manifest.write_text(json.dumps({"layers": [layer]}))
    (tmp_path / "blobs").mkdir()
    tiny_gguf.write(tiny.random_model(), tmp_path / "blobs/sha256-00")
    assert "tiny:1b" in [model["name"] for model in printed("models")]
