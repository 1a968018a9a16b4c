import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer, LaunchError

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
    assert len(started) >= 2
    for _ in range(200):
        left = psutil.wait_procs(started, timeout=0.05)[1]
        if all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in left):
            return
    pytest.fail("the server outlived us")


def test_a_server_that_cannot_start_is_quoted():
    failing = ["-c", "print('loading'); raise SystemExit('error: unknown model architecture')"]
    with LaunchedServer(Path(sys.executable), failing) as server, pytest.raises(LaunchError, match="unknown model"):
        server.wait_until_ready(Monitor())


def test_a_server_inherits_no_choice_of_model_or_speculation(monkeypatch):
    for name in ("SPEC_TYPE", "HF_REPO", "N_GPU_LAYERS"):
        monkeypatch.setenv(f"LLAMA_ARG_{name}", "1")
    listing = ["-c", "import os; print(*(name for name in os.environ if name.startswith('LLAMA_ARG_')))"]
    with LaunchedServer(Path(sys.executable), listing) as server:
        with pytest.raises(LaunchError):
            server.wait_until_ready(Monitor())
        assert server.log().split() == ["LLAMA_ARG_N_GPU_LAYERS"]
