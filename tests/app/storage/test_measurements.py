import os
import time
from types import SimpleNamespace

import pytest

from draftscope.app.storage import measurements
from draftscope.app.storage.measurements import remembered


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sixteen cores, of which the app may use two, and a clock that only the test moves."""
    cores = [SimpleNamespace(user=0.0, nice=0.0, system=0.0, steal=0.0) for _ in range(16)]
    state = SimpleNamespace(now=0.0, cores=cores, child_seconds=0.0)
    child = SimpleNamespace(cpu_times=lambda: (state.child_seconds, 0, 0, 0))
    app = SimpleNamespace(cpu_affinity=lambda: [0, 1], cpu_times=lambda: (0,) * 4, children=lambda recursive: [child])

    def cpu_times(percpu=False):
        state.sampled = state.now
        return cores if percpu else SimpleNamespace(**{key: sum(vars(c)[key] for c in cores) for key in vars(cores[0])})

    def wait(seconds):
        state.now += seconds
        for _ in range(1000):
            if state.sampled != state.now:
                time.sleep(0.001)

    state.wait = wait
    clock = SimpleNamespace(perf_counter=lambda: state.now, process_time=float, sleep=lambda _: None)
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(measurements, "time", clock)
    monkeypatch.setattr(measurements, "_WINDOW_S", 0.001, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr("psutil.cpu_times", cpu_times)
    monkeypatch.setattr("psutil.Process", lambda: app)
    return state


@pytest.mark.parametrize(
    ("core", "kind", "quiet_seconds", "kept"),
    [
        (0, "user", 0, False),
        (0, "nice", 0, False),
        (1, "steal", 0, False),
        (0, "user", 30, False),
        (9, "user", 0, True),
    ],
)
def test_a_disturbed_measurement_is_not_kept(machine, core, kind, quiet_seconds, kept):
    def disturbed():
        machine.wait(quiet_seconds)
        setattr(machine.cores[core], kind, 1.0)
        machine.wait(1)
        return {"a": 1.5}

    remembered("subject", disturbed)
    assert remembered("subject", lambda: {"a": 1.0}) == {"a": 1.5 if kept else 1.0}


def test_the_apps_own_child_process_is_no_disturbance(machine, monkeypatch):
    def in_a_child():
        machine.cores[0].user = machine.child_seconds = machine.now = 1.0
        return {"a": 1.5}

    monkeypatch.setattr(measurements, "_WINDOW_S", 60)
    remembered("subject", in_a_child)
    assert remembered("subject", lambda: {"a": 1.0}) == {"a": 1.5}


def test_an_old_measurement_is_taken_again_only_if_it_expires(machine, tmp_path):
    remembered("subject", lambda: {"a": 1.5})
    os.utime(next(tmp_path.rglob("*.entry")), (0, 0))
    assert remembered("subject", lambda: {"a": 1.0}) == {"a": 1.5}
    assert remembered("subject", lambda: {"a": 1.0}, trusted_days=30) == {"a": 1.0}


@pytest.mark.parametrize(("disturbed", "kept"), [(0, 0), (2, 2), (99, None)])
def test_a_timing_taken_ahead_is_dropped_if_even_the_window_drew_meanwhile(machine, monkeypatch, disturbed, kept):
    attempts = iter(range(99))

    def measure():
        attempt = next(attempts)
        machine.now += 1
        machine.cores[0].user += 0.25 * (attempt < disturbed)  # too little for an ordinary timing to mind
        return {"attempt": attempt}

    monkeypatch.setattr(measurements, "_WINDOW_S", 60)
    assert measurements.remember_when_quiet("subject", measure) == (kept is not None)
    monkeypatch.setattr(measurements, "_busy_now", lambda: True)
    assert remembered("subject", lambda: {"attempt": -1}) == {"attempt": -1 if kept is None else kept}
