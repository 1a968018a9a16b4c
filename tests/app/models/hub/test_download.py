import json
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from draftscope.app.errors import Cancelled, DraftscopeError
from draftscope.app.models.gguf import names
from draftscope.app.models.hub import download
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from tests import tiny
from tests.hub import EXPIRED_TOKEN, FINE_GRAINED_TOKEN, TOKEN, local_hub

WEIGHTS = random.Random(0).randbytes(3_000_000)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    folder = tmp_path / "served"
    folder.mkdir()
    for name, data in {"config.json": b"{}", "tokenizer.json": b"[]", "model.safetensors": WEIGHTS}.items():
        (folder / name).write_bytes(data)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with local_hub(folder, tmp_path / "cache", monkeypatch) as server:
        yield server


@pytest.fixture
def slow_clock(monkeypatch):
    """Every chunk seems to take a second, and so is reported."""
    clock = SimpleNamespace(monotonic=count().__next__, sleep=time.sleep)
    monkeypatch.setattr("draftscope.app.models.hub.transfer.time", clock)


def stop_midway(name):
    def listen(progress):
        if "of 3 MB" in progress.message and progress.fraction > 0.3:
            monitor.cancelled.set()

    monitor = Monitor(listen)
    with pytest.raises(Cancelled):
        download.fetch(name, monitor)


def fetched(name, monitor=None):
    return (download.fetch(name, monitor or Monitor()) / "model.safetensors").read_bytes()


def unfinished():
    return [path for path in Path(constants.HF_HUB_CACHE).rglob("*") if path.suffix in (".part", ".incomplete")]


def test_a_stopped_download_resumes_and_leaves_nothing_behind(hub, slow_clock):
    assert tiny.download_size("someone/model") == len(WEIGHTS)
    stop_midway("someone/model")
    [partial] = unfinished()
    kept = partial.stat().st_size
    partial.with_suffix(".0123abcd.incomplete").write_bytes(b"left by a killed download")
    assert tiny.download_size("someone/model") == len(WEIGHTS) - kept < 2_000_000
    assert fetched("someone/model") == WEIGHTS
    assert (hub.offsets, unfinished(), tiny.download_size("someone/model")) == ([0, kept], [], 0)


@pytest.mark.parametrize("owner", ["someone", "rangeless"])
def test_a_damaged_part_or_a_server_without_ranges_starts_the_file_again(hub, slow_clock, owner):
    stop_midway(f"{owner}/model")
    unfinished()[0].write_bytes(bytes(1000))
    assert fetched(f"{owner}/model") == WEIGHTS


def test_a_connection_that_keeps_dropping_gets_there(hub):
    assert fetched("flaky/model") == WEIGHTS
    assert hub.offsets == sorted(set(hub.offsets))


def test_a_file_on_xet_comes_over_http_which_can_be_stopped(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr("huggingface_hub.file_download.xet_get", lambda **_: pytest.fail("Stop can't end this"))
    assert fetched("xet/model") == WEIGHTS


def test_stop_needs_no_answer_from_the_network(hub):
    monitor = Monitor()
    with ThreadPoolExecutor() as pool:
        job = pool.submit(download.fetch, "stalled/model", monitor)
        assert hub.stalling.wait(60)
        monitor.cancelled.set()
        try:
            assert isinstance(job.exception(5), Cancelled)
        finally:
            hub.released.set()


def test_progress_covers_all_shards_and_says_how_long_is_left(hub, slow_clock):
    (hub.folder / "model.safetensors").rename(hub.folder / "a.safetensors")
    (hub.folder / "b.safetensors").write_bytes(WEIGHTS[::-1])
    index = {"weight_map": {"x": "a.safetensors", "y": "b.safetensors"}}
    (hub.folder / "model.safetensors.index.json").write_text(json.dumps(index))
    seen = []
    download.fetch("someone/model", Monitor(seen.append))
    whole = [each for each in seen if "of 6 MB" in each.message]
    assert [each.fraction for each in whole] == sorted(each.fraction for each in whole)
    assert any(each.message.startswith("Downloading someone/model: 3 of 6 MB, about ") for each in whole)
    assert whole[-1].fraction == 1


def test_without_symbolic_links_a_file_is_stored_once(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.file_download.are_symlinks_supported", lambda *_: False)
    assert fetched("someone/model") == WEIGHTS
    assert sum(path.stat().st_size == len(WEIGHTS) for path in Path(constants.HF_HUB_CACHE).rglob("*")) == 1


def test_two_downloads_of_one_file_take_turns(hub):
    together = threading.Barrier(2)

    def fetch(_):
        together.wait()
        return fetched("someone/model")

    with ThreadPoolExecutor() as pool:
        assert (list(pool.map(fetch, range(2))) == [WEIGHTS] * 2, hub.offsets) == (True, [0])


def test_a_single_file_is_served_from_the_cache_without_the_hub(hub, monkeypatch):
    assert download.missing_bytes("someone/model", ["model.safetensors"], Monitor()) == len(WEIGHTS)
    with pytest.raises(DraftscopeError, match=r"no file absent\.gguf"):
        download.download_file("someone/model", "absent.gguf", Monitor())
    path = download.download_file("someone/model", "model.safetensors", Monitor())
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert download.download_file("someone/model", "model.safetensors", Monitor()) == path
    assert download.missing_bytes("someone/model", ["model.safetensors"], Monitor()) == 0
    with pytest.raises(DraftscopeError, match="HF_HUB_OFFLINE"):
        tiny.download_size("someone/other")


@pytest.mark.parametrize("file", ["", ":Q8_0", ":model.gguf"], ids=["safetensors", "listed GGUF", "named GGUF"])
@pytest.mark.parametrize(
    ("name", "token", "message"),
    [
        ("someone/model", EXPIRED_TOKEN, "refused your access token.*expired"),
        ("gated/model", "", "is gated. Accept its licence.*hf auth login"),
        ("gated/model", TOKEN, "is gated, and the account of your access token hasn't been let in"),
        ("gated/model", FINE_GRAINED_TOKEN, "token may not read gated repositories.*settings/tokens"),
        ("disabled/model", TOKEN, "denied access to disabled/model: Access to this resource is disabled"),
        ("proxied/model", "", "403"),
        ("private/model", "", "Check the spelling"),
        ("overloaded/model", "", "503"),
    ],
)
def test_the_hubs_refusals_are_told_apart(hub, monkeypatch, name, file, token, message):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(DraftscopeError, match=message):
        (names if file else download).fetch(name + file, Monitor())
    with pytest.raises(DraftscopeError, match=message):
        tiny.missing_downloads(Settings(target=name + file, drafter="none"))


def test_an_adapter_on_the_hub_is_called_one(hub):
    (hub.folder / "config.json").unlink()
    (hub.folder / "adapter_config.json").write_text('{"base_model_name_or_path": "someone/base"}')
    with pytest.raises(DraftscopeError, match=r"is an adapter.*someone/base"):
        download.fetch("someone/lora", Monitor())


def test_asking_for_a_size_needs_no_torch():
    code = "import sys, draftscope.app.models.hub.download; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[4]).returncode == 0
