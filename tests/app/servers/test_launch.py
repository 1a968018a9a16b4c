import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer, LaunchError
from tests.processes import eventually, has_ended

OWNER = """
import sys, time
from draftscope.app.servers.launch import LaunchedServer
server = LaunchedServer(sys.executable, ["-c", "import time; print('up', flush=True); time.sleep(60)"])
while not server.log():
    time.sleep(0.01)
print(flush=True)
time.sleep(60)
"""


def test_a_server_ends_even_if_we_are_killed():
    with subprocess.Popen(
        [sys.executable, "-c", OWNER], stdout=subprocess.PIPE, cwd=Path(__file__).parents[3]
    ) as owner:
        owner.stdout.readline()
        started = psutil.Process(owner.pid).children(recursive=True)
        owner.kill()
    assert started
    assert eventually(lambda: all(has_ended(each.pid) for each in started))


def test_a_server_that_cannot_start_is_quoted():
    failing = ["-c", "print('loading'); raise SystemExit('error: unknown model architecture')"]
    with LaunchedServer(Path(sys.executable), failing) as server, pytest.raises(LaunchError, match="unknown model"):
        server.wait_until_ready(Monitor())


def test_a_server_that_is_missing_or_silent_is_explained(tmp_path):
    with pytest.raises(LaunchError, match="couldn't be started"):
        LaunchedServer(tmp_path / "llama-server", [])
    silent = ["-c", "raise SystemExit(3)"]
    with LaunchedServer(Path(sys.executable), silent) as server, pytest.raises(LaunchError, match="status 3"):
        server.wait_until_ready(Monitor())


def test_a_server_inherits_no_choice_of_model_or_speculation(monkeypatch):
    for name in ("SPEC_TYPE", "HF_REPO", "N_GPU_LAYERS"):
        monkeypatch.setenv(f"LLAMA_ARG_{name}", "1")
    listing = ["-c", "import os; print(*(name for name in os.environ if name.startswith('LLAMA_ARG_')))"]
    with LaunchedServer(Path(sys.executable), listing) as server:
        with pytest.raises(LaunchError):
            server.wait_until_ready(Monitor())
        assert server.log().split() == ["LLAMA_ARG_N_GPU_LAYERS"]
