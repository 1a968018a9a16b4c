import gc
import os
import shutil
import threading

import pytest
from hypothesis import HealthCheck, settings

from draftscope.app.storage.paths import cache_folder

# Compiling the kernels takes a while, so tests share the result although each has a home of its own.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder() / "compiled"))
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen" if os.name == "posix" else "windows")  # it has no fonts offscreen
# Threads that spin while they wait make tiny models up to a hundred times slower on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("DRAFTSCOPE_DEBUG", None)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The imports leave a million objects that are here to stay, and every full garbage collection would walk them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel, one process has the keyboard's focus, and one the memory for real weights."""
    for item in items:
        if "qapp" in item.fixturenames or item.nodeid.startswith("tests/widgets/"):
            item.add_marker(pytest.mark.xdist_group("screen"))
        elif item.get_closest_marker("weights"):
            item.add_marker(pytest.mark.xdist_group("weights"))


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    os.environ["DRAFTSCOPE_HOME"] = str(folder)
    return folder


@pytest.fixture(scope="session", autouse=True)
def quiet_machine():
    """No core seems busy. Beside another worker no timing would be trusted, and each load would wait for a lull."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("psutil.cpu_times", lambda percpu: [])
        yield


@pytest.fixture(scope="session", autouse=True)
def simulated_device():
    if not os.environ.get("SIMULATE_GPU"):
        yield
        return
    from tests.simulated_gpu import simulated_gpu

    with simulated_gpu(os.environ["TEST_DEVICE"]):
        yield


@pytest.fixture(autouse=True)
def home(session_home):
    """Keeps the machine's measurements from test to test, and nothing else."""
    yield session_home
    for folder in ("config", "data", "cache/unsaved", "cache/earlier"):
        shutil.rmtree(session_home / folder, ignore_errors=True)


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    """Settings for a tiny Llama, drafted by a perturbed copy."""
    from tests import tiny

    settings = tiny.save_pair(tiny.random_model(), tmp_path_factory.mktemp("llama"))
    return settings.with_values({"kernels": os.environ.get("TEST_KERNELS", "auto")})


@pytest.fixture(scope="session")
def head(pair, tmp_path_factory):
    """The folder of a head that was really trained for the tiny Llama, briefly."""
    from draftscope.app.decoding.model import ModelSpec
    from draftscope.app.progress import Monitor
    from draftscope.app.training.job import TrainingJob, train_head
    from tests.tiny import DEVICE, LETTERS

    folder = tmp_path_factory.mktemp("head")
    prompts = folder / "prompts.txt"
    prompts.write_text("\n".join(LETTERS[start : start + 9] for start in range(50)))
    with pytest.MonkeyPatch.context() as patch:
        # Bounded by tokens and epochs instead of by the clock, so that every machine trains the same head.
        patch.setattr("draftscope.app.training.schedule.Schedule.wants_text", lambda self, tokens: tokens < 20_000)
        train_head(TrainingJob(ModelSpec(pair.target, DEVICE), folder / "out", minutes=600, prompts=prompts), Monitor())
    return str(folder / "out")


@pytest.fixture
def engine():
    from draftscope.app.engine.engine import Engine

    return Engine()


@pytest.fixture
def recording():
    from draftscope.app.library.recordings import recording_path
    from draftscope.app.trace.file import load_trace

    return lambda name="code": load_trace(recording_path(name))


@pytest.fixture
def three_rounds():
    from tests.traces import add_round, finish, opening

    trace = opening()
    for accepted in (4, 0, 2):
        add_round(trace, [0, 1, 2, 3], accepted, own=4)
    return finish(trace)


@pytest.fixture
def held(monkeypatch):
    """Holds the worker inside a call that it can't be interrupted in."""
    entered, released = threading.Event(), threading.Event()

    def hold(owner, name, when=lambda *arguments: True):
        original = getattr(owner, name)

        def waiting(*arguments, **named):
            if when(*arguments) and not entered.is_set():
                entered.set()
                released.wait(120)
            return original(*arguments, **named)

        monkeypatch.setattr(owner, name, waiting)
        return entered, released

    yield hold
    released.set()
