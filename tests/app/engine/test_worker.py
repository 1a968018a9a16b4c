"""Stop and Run, again and again, while the first task is inside something that can't be interrupted."""

import platform
import threading
import time

import psutil
import pytest

from draftscope.app.engine import worker as workers
from draftscope.app.engine.request import Request
from draftscope.app.engine.worker import Finished, Worker
from draftscope.app.errors import Cancelled
from draftscope.app.models.hub import download
from draftscope.app.models.pytorch import probe
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.progress import Monitor, Progress
from draftscope.app.trace.events import End
from tests.hub import local_hub

RESTARTS = 8


class Gate:
    """Holds every thread that comes, and counts them."""

    def __init__(self):
        self.arrivals = 0
        self.opened = threading.Event()

    def before(self, function):
        def held(*arguments, **named):
            if not self.opened.is_set():
                self.arrivals += 1
                self.opened.wait(120)
            return function(*arguments, **named)

        return held


@pytest.fixture
def worker(monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE_S", 0)
    worker = Worker()
    yield worker
    assert worker.shut_down(120)


@pytest.fixture
def gate(worker):
    gate = Gate()
    yield gate
    gate.opened.set()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def outcome(worker):
    messages = []
    until(lambda: messages.extend(worker.drain()) or any(isinstance(each, Finished) for each in messages))
    assert messages[-1] == Finished()
    return messages


def start_until_held(worker, gate, task):
    """Until the task has reached the gate, or says that it waits for one that has."""
    arrivals = gate.arrivals
    worker.start(task)

    def says_it_waits():
        return any(isinstance(each, Progress) and each.message.startswith("Waiting") for each in worker.drain())

    until(lambda: gate.arrivals > arrivals or says_it_waits())


def running(worker):
    return sum(thread.is_alive() for thread in worker.threads)


@pytest.mark.parametrize(
    ("owner", "step"),
    [(probe, "_random_stack"), (LeanNetwork, "__init__"), (LeanNetwork, "forward")],
    ids=["probe", "load", "pass"],
)
def test_no_run_starts_beside_a_stopped_one(worker, gate, pair, tmp_path, monkeypatch, owner, step):
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(probe, "_CANDIDATES", (probe.STOCK,))
    monkeypatch.setattr(probe, "_LAYERS", 1)
    monkeypatch.setattr(owner, step, gate.before(getattr(owner, step)))
    settings = pair.with_values({"device": "cpu", "kernels": "auto", "max_new_tokens": 4})

    def run(get_engine, monitor):
        return get_engine().run(Request(settings), monitor)

    for _ in range(RESTARTS):
        start_until_held(worker, gate, run)
        worker.stop()
    assert gate.arrivals == 1
    until(lambda: running(worker) == 1)

    start_until_held(worker, gate, run)
    gate.opened.set()
    assert [each.stop for each in outcome(worker) if isinstance(each, End)] == ["length"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="its allocator is the one that keeps freed memory")
def test_stopped_probes_give_their_memory_back(worker, tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(probe, "_CANDIDATES", (probe.STOCK, probe.PORTABLE))
    in_use = []

    def stopped_probe(get_engine, monitor):
        def stop_once_packed(progress):
            in_use.append(psutil.Process().memory_info().rss)
            if progress.fraction > 0.3:
                monitor.cancelled.set()

        get_engine()
        yield probe.kernel_timings(Monitor(stop_once_packed, monitor.cancelled))

    for _ in range(3):
        worker.start(stopped_probe)
        outcome(worker)
        assert psutil.Process().memory_info().rss < in_use[-1] - 400e6  # its two stacks take 500 MB


def test_a_run_that_follows_a_stuck_preload_can_be_stopped(worker, gate):
    stuck = gate.before(lambda get_engine, monitor: iter(()))
    worker.start(stuck, is_preload=True)
    until(lambda: gate.arrivals)
    worker.start(lambda get_engine, monitor: iter(()), after_previous=True)
    worker.stop()
    until(lambda: running(worker) == 1)
    assert gate.arrivals == 1


def test_work_without_the_engine_goes_on_beside_one_stuck_task_but_does_not_pile_up(worker, gate):
    stuck = gate.before(lambda get_engine, monitor: iter(()))
    start_until_held(worker, gate, lambda get_engine, monitor: stuck(get_engine(), monitor))
    worker.start(lambda get_engine, monitor: iter(["done"]))
    assert "done" in outcome(worker)
    for _ in range(RESTARTS):
        start_until_held(worker, gate, stuck)
    assert gate.arrivals <= 2


def test_a_request_that_was_left_running_is_joined(gate, pair, tmp_path, monkeypatch):
    class StoppedWhileWaiting(threading.Event):
        """Lets the request begin, and stops it at the first look afterwards."""

        looks = 0

        def is_set(self):
            self.looks += 1
            return self.looks > 2 and gate.arrivals > 0

    monkeypatch.setattr(download, "get_hf_file_metadata", gate.before(download.get_hf_file_metadata))
    with local_hub(pair.target, tmp_path, monkeypatch):
        for _ in range(RESTARTS):
            with pytest.raises(Cancelled):
                download.fetch("someone/tiny", Monitor(cancelled=StoppedWhileWaiting()))
        assert gate.arrivals == 1
        gate.opened.set()
        assert (download.fetch("someone/tiny", Monitor()) / "model.safetensors").is_file()
