"""What `run --server` and `watch` printed and took from the environment, against stand-ins for servers."""

import http.client
import json
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.app.servers.fake import DONE, STALL, as_llama, delta, event, recorded, vllm_reply
from tests.compatibility.releases import SECOND, limited_to, lost_fields, read_json

MAIN = Path(__file__).parents[2] / "main.py"
INTERFACE = read_json(SECOND / "interface.json")
REPLIES = {
    "llamacpp": as_llama(recorded("model-chat")),
    "vllm": vllm_reply,
    "other": [event(delta("The")), event(delta(" sky")), event(delta(finish="stop")), DONE],
}
# CHANGELOG.md: a reply's tokens are no longer counted in chunks.
MAY_BE_NULL = {".tokens_per_s": "null", ".tokens_per_round": "null"}

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C can't be sent to a single process")


@pytest.fixture
def start():
    started = []

    def start(*arguments):
        command = [sys.executable, MAIN, *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("owner", REPLIES)
def test_run_prints_every_field_and_the_same_rounds(server, printed, owner):
    server.serves(REPLIES[owner], owner)
    [now] = printed("run --prompt Hi --server", server.url)
    assert lost_fields([now], INTERFACE["server json"][owner] | (MAY_BE_NULL if owner == "other" else {})) == {}
    stored = read_json(SECOND / f"traces/server-{owner}.json")
    then = {name: stored[name] for name in ("text", "stop", "rounds", "drafted", "accepted", "by_depth")}
    assert limited_to(now, then) == then


@needs_signals
def test_watch_prints_every_field_of_a_reply_and_of_the_totals(server, start, tmp_path):
    server.serves(REPLIES["llamacpp"], "llamacpp")
    watch = start("watch", "--server", server.url, "--port", 0, "--out", tmp_path, "--json")
    [relay] = set(re.findall(r"127\.0\.0\.1:\d+", watch.stderr.readline())) - {server.url.removeprefix("http://")}
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    with closing(http.client.HTTPConnection(relay, timeout=60)) as client:
        client.request("POST", "/v1/chat/completions", json.dumps(request))
        client.getresponse().read()
    reply = json.loads(watch.stdout.readline())
    watch.send_signal(signal.SIGINT)
    totals = json.loads(watch.stdout.readline())
    assert watch.wait(60) == INTERFACE["watch"]["status"]
    assert lost_fields([reply, totals], INTERFACE["watch"]["fields"]) == {}
    assert list(tmp_path.glob("*.jsonl")) == [Path(reply["path"])]


def test_the_key_comes_from_draftscope_api_key(server, printed, monkeypatch):
    monkeypatch.setenv("DRAFTSCOPE_API_KEY", "a-key")
    server.serves(REPLIES["other"])
    printed("run --prompt Hi --server", server.url)
    [headers] = [headers for path, headers, _ in server.requests if path == "/v1/chat/completions"]
    assert headers["Authorization"] == "Bearer a-key"


def test_a_silence_of_draftscope_stall_seconds_ends_a_run_with_status_1(server, draftscope, monkeypatch):
    monkeypatch.setenv("DRAFTSCOPE_STALL_SECONDS", "0.5")
    server.serves([event(delta("The")), STALL])
    draftscope("run --prompt Hi --server", server.url, status=1)
    assert server.abandoned.wait(60)  # the client hung up, and not the server


@needs_signals
def test_ctrl_c_ends_a_run_with_status_130(server, start):
    def interrupt(body):
        run.send_signal(signal.SIGINT)
        return [STALL]

    server.serves(interrupt)
    run = start("run", "--prompt", "Hi", "--server", server.url)
    assert run.wait(60) == 130
