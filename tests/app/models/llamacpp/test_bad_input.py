import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.models.gguf import header
from draftscope.app.models.gguf.files import open_files
from draftscope.app.progress import Monitor
from draftscope.app.storage.paths import RESOURCES
from draftscope.app.trace.events import Committed, End
from tests import tiny_gguf
from tests.extras import require_llama_cpp
from tests.processes import eventually, has_ended
from tests.tiny import load_target, run


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: b"<!DOCTYPE html>", "a web page"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (lambda data: b"tjgg" + data[4:], "GGML"),
        (lambda data: b"PK" + data, "isn't a GGUF file"),
        (lambda data: data[:4] + b"\x01\0\0\0" + data[8:], "version 1 of GGUF"),
        (lambda data: data[:300], "cut short"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-40], "cut short"),
        (lambda data: data.replace(b"blk.1.ffn_up", b"blk.1.ffn_xx"), "can't run .*blk.1.ffn_up"),
    ],
)
def test_a_damaged_or_foreign_file(engine, files, tmp_path, damage, message):
    (tmp_path / "bad.gguf").write_bytes(damage(Path(files.target).read_bytes()))
    with pytest.raises(BadInputError, match=message):
        run(engine, replace(files, target=str(tmp_path / "bad.gguf")))


@pytest.mark.parametrize(
    ("architecture", "fields", "message"),
    [
        ("clip", {}, "a vision projector"),
        ("llama", {"general.type": "adapter"}, "a LoRA adapter"),
        ("bert", {"bert.attention.causal": False}, "an embedding model"),
        ("flux", {}, "has no tokenizer"),
    ],
)
def test_a_file_that_is_no_language_model(engine, files, tmp_path, architecture, fields, message):
    with pytest.raises(BadInputError, match=message):
        run(engine, replace(files, target=tiny_gguf.write_bare(tmp_path / "other.gguf", architecture, fields)))


def test_an_unknown_architecture_and_a_missing_file(engine, llama, files, tmp_path):
    with pytest.raises(BadInputError, match="architecture `alpaca9`"):
        run(engine, replace(files, target=tiny_gguf.write(llama, tmp_path / "new.gguf", architecture="alpaca9")))
    with pytest.raises(BadInputError, match="There is no file"):
        run(engine, replace(files, target=str(tmp_path / "absent.gguf")))


def test_too_little_memory(engine, files, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    with pytest.raises(DraftscopeError, match="smaller quantization"):
        run(engine, files)


def test_a_split_file_opens_by_any_part_and_names_a_missing_one(engine, llama, files, tmp_path):
    tiny_gguf.write(llama, tmp_path / "split.gguf", split_max_tensors=8)
    first, second, third = sorted(tmp_path.iterdir())
    plain = replace(files, drafter="none", max_new_tokens=8)
    assert run(engine, replace(plain, target=str(second))).tokens == run(engine, plain).tokens
    third.unlink()
    with pytest.raises(BadInputError, match=f"Part 3 of 3 is missing: put {third.name}"):
        run(engine, replace(plain, target=str(first)))
    with pytest.raises(BadInputError, match="one of 3 parts"):
        open_files(first.rename(tmp_path / "renamed.gguf"))


@given(st.lists(st.tuples(st.integers(4, 2600), st.binary(min_size=1, max_size=8)), min_size=1, max_size=3))
def test_any_damage_to_a_header_is_read_or_refused(files, tmp_path_factory, changes):
    data, path = bytearray(Path(files.target).read_bytes()), tmp_path_factory.getbasetemp() / "fuzzed.gguf"
    for start, replacement in changes:
        data[start : start + len(replacement)] = replacement
    path.write_bytes(data)
    header._read.cache_clear()
    try:
        opened = open_files(path)
        assert isinstance(opened.header.items("tokenizer.ggml.tokens"), list)
    except BadInputError as error:
        assert str(path) in str(error)


def test_an_abort_ends_one_run_and_the_next_loads_the_model_again(engine, files):
    settings, events = replace(files, drafter="lookup"), []
    expected = run(engine, settings)
    with pytest.raises(DraftscopeError, match=r"llama.cpp stopped while it ran .*target.gguf"):
        for event in engine.run(Request(settings), Monitor()):
            events.append(event)
            if isinstance(event, Committed):
                psutil.Process(engine.models.target.process.pid).terminate()
    assert isinstance(events[-1], End)
    assert events[-1].stop == "error"
    assert events[-1].text and expected.text.startswith(events[-1].text)
    assert run(engine, settings).tokens == expected.tokens


def test_stop_ends_a_pass_that_hangs(engine, files, monkeypatch):
    monkeypatch.setattr("draftscope.app.models.llamacpp.process._STOP_SECONDS", 0.1)
    monitor = Monitor()
    model = load_target(engine, files, monitor)
    cache = model.new_cache(0)
    psutil.Process(model.process.pid).suspend()
    threading.Timer(0.05, monitor.cancelled.set).start()
    with pytest.raises(Cancelled):
        cache.prefill([1, 2])
    assert not model.alive


def test_the_process_never_outlives_the_app():
    require_llama_cpp()
    program = (
        "import os; from draftscope.app.models.llamacpp.process import LlamaProcess; "
        "child = LlamaProcess(''); child.call(0, 'build'); print(child.pid, flush=True); os._exit(9)"
    )
    app = subprocess.run([sys.executable, "-c", program], cwd=RESOURCES.parent, stdout=subprocess.PIPE)
    assert eventually(lambda: has_ended(int(app.stdout)))
