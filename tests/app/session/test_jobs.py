"""Stop and Run, again and again, while the first job is inside something that can't be interrupted."""

import gc
import platform
import threading
import time
import weakref

import psutil
import pytest

from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError, Cancelled
from draftscope.app.models.hub import download
from draftscope.app.models.pytorch import probe
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.progress import Downloads, Monitor, Stage
from draftscope.app.session.jobs.job import Job, Needs
from draftscope.app.session.jobs.jobs import Jobs, JobState
from draftscope.app.session.notices import Notices
from draftscope.app.trace.events import End
from tests import tiny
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
def notices():
    return Notices()


@pytest.fixture
def jobs(monkeypatch, notices):
    monkeypatch.setattr("draftscope.app.session.jobs.thread._PATIENCE_S", 0)
    jobs = Jobs(notices)
    yield jobs
    assert jobs.shut_down(120)


@pytest.fixture
def gate(jobs):
    gate = Gate()
    yield gate
    gate.opened.set()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def outcome(jobs, work, **options):
    results = []
    jobs.start(Job(work, results.extend, **options))
    return finished(jobs, results)


def finished(jobs, results):
    until(lambda: jobs.poll() or jobs.state is JobState.IDLE)
    assert not (jobs._notices.current and jobs._notices.current.is_error)
    return results


def start_until_held(jobs, gate, work):
    """Until the job has reached the gate, or says that it waits for one that has."""
    arrivals = gate.arrivals
    results = []
    jobs.start(Job(work, results.extend))
    until(lambda: jobs.poll() or gate.arrivals > arrivals or jobs.progress.stage is Stage.WAITING)
    return results


def running(jobs):
    return sum(thread.is_alive() for thread in jobs.threads)


@pytest.mark.parametrize(
    ("owner", "step"),
    [(probe, "_random_stack"), (LeanNetwork, "__init__"), (LeanNetwork, "forward")],
    ids=["probe", "load", "pass"],
)
def test_no_run_starts_beside_a_stopped_one(jobs, gate, pair, tmp_path, monkeypatch, owner, step):
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(probe, "_CANDIDATES", (probe.STOCK,))
    monkeypatch.setattr(probe, "_LAYERS", 1)
    monkeypatch.setattr(owner, step, gate.before(getattr(owner, step)))
    settings = pair.with_values({"device": "cpu", "kernels": "auto", "max_new_tokens": 4})

    def run(context):
        return context.engine().run(Request(settings), context.monitor)

    for _ in range(RESTARTS):
        start_until_held(jobs, gate, run)
        jobs.stop()
    assert gate.arrivals == 1
    until(lambda: running(jobs) == 1)

    results = start_until_held(jobs, gate, run)
    gate.opened.set()
    assert [each.stop for each in finished(jobs, results) if isinstance(each, End)] == ["length"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="its allocator is the one that keeps freed memory")
def test_stopped_probes_give_their_memory_back(jobs, tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(probe, "_CANDIDATES", (probe.STOCK, probe.PORTABLE))
    in_use = []

    def stopped_probe(context):
        monitor = context.monitor

        def stop_once_packed(progress):
            in_use.append(psutil.Process().memory_info().rss)
            if progress.fraction > 0.3:
                monitor.cancelled.set()

        context.engine()
        yield probe.kernel_timings(Monitor(stop_once_packed, monitor.cancelled))

    for _ in range(3):
        outcome(jobs, stopped_probe)
        assert psutil.Process().memory_info().rss < in_use[-1] - 160e6  # its two stacks take 200 MB


def test_a_run_that_follows_a_stuck_preload_can_be_stopped(jobs, gate, pair):
    jobs.start(Job(gate.before(lambda context: ()), needs=Needs(pair), background=True))
    until(lambda: gate.arrivals)
    assert (jobs.state, jobs.busy) == (JobState.BACKGROUND, False)
    jobs.start(Job(lambda context: (), needs=Needs(pair)))
    assert not jobs.threads[0].cancelled.is_set()
    jobs.stop()
    assert jobs.state is JobState.STOPPING
    until(lambda: running(jobs) == 1)
    assert gate.arrivals == 1


def test_work_without_the_engine_goes_on_beside_one_stuck_job_but_does_not_pile_up(jobs, gate):
    stuck = gate.before(lambda context: ())
    start_until_held(jobs, gate, lambda context: stuck(context.engine()))
    assert outcome(jobs, lambda context: ["done"]) == ["done"]
    for _ in range(RESTARTS):
        start_until_held(jobs, gate, stuck)
    assert gate.arrivals <= 2


def test_a_download_that_a_job_comes_to_by_itself_is_asked_about(jobs, notices, pair, tmp_path, monkeypatch):
    folders = []
    with local_hub(pair.target, tmp_path, monkeypatch) as hub:
        jobs.start(Job(lambda context: [download.fetch("someone/tiny", context.monitor)], folders.extend))
        until(lambda: jobs.poll() or not jobs.busy)
        assert (notices.current.offer, "model.safetensors" in hub.sent, folders) == ("Download", False, [])
        notices.accept()
        assert (finished(jobs, folders)[0] / "model.safetensors").is_file()


def test_a_background_job_downloads_nothing_and_fails_in_silence(jobs, notices):
    assert outcome(jobs, lambda context: [context.monitor.downloads], background=True) == [Downloads.NONE]
    jobs.start(Job(lambda context: [1 / 0], background=True))
    until(lambda: jobs.poll() or jobs.state is JobState.IDLE)
    assert notices.current is None


@pytest.mark.parametrize("background", [False, True])
def test_a_failed_job_keeps_no_model_in_memory(jobs, pair, background):
    targets = []

    def fail(context):
        target = tiny.load_target(context.engine(), pair)
        targets.append(weakref.ref(target))
        context.engine().models.close()
        raise BadInputError("It doesn't fit.")

    gc.disable()  # as in the window
    try:
        jobs.start(Job(fail, background=background))
        until(lambda: jobs.poll() or jobs.state is JobState.IDLE)
        assert targets[0]() is None
    finally:
        gc.enable()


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
