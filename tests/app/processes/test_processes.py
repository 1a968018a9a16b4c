import os
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
import pytest

from draftscope.app.errors import BadInputError, Cancelled
from draftscope.app.processes.child import ChildProcess, ProcessFailedError, describe_exit
from draftscope.app.processes.python import PythonProcess
from draftscope.app.processes.user_code import UserCodeProcess
from draftscope.app.progress import Monitor, Progress, Stage
from tests.processes import eventually, has_ended

ROOT = Path(__file__).resolve().parents[3]
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses signals or fork")

SERVICE = """
import gc, io, os, re, subprocess, sys, time
from draftscope.app.errors import BadInputError
from draftscope.app.progress import Stage

def helper(**options):
    return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(99)"], **options).pid

def hang():
    re.match("(a+)+b", "a" * 99)  # no other thread runs meanwhile

def write_to_the_pipe(data):
    [pipe] = [each for each in gc.get_objects() if isinstance(each, io.BufferedWriter) and each.fileno() > 2]
    pipe.write(data)
    pipe.flush()

class Service:
    def __init__(self, monitor):
        self.monitor = monitor

    def run(self, code):
        names = globals() | {"monitor": self.monitor, "result": None}
        exec(code, names)
        return names["result"]
"""


@pytest.fixture
def libraries(tmp_path, monkeypatch):
    folder = tmp_path / "libraries"
    folder.mkdir()
    (folder / "toy.py").write_text(SERVICE)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder


@pytest.fixture(params=["ours", "a user's"])
def process(request, libraries):
    process = PythonProcess("toy:Service") if request.param == "ours" else UserCodeProcess("toy:Service", "mine.py")
    yield process
    process.close()


def all_end(*pids):
    return eventually(lambda: all(map(has_ended, pids)))


def test_progress_is_typed_and_an_expected_error_leaves_it_running(process):
    heard = []
    code = "monitor.report('Adding', 0.5, '1 of 2', Stage.DECODING); result = [1, b'2']"
    assert process.invoke("run", code, listener=heard.append) == [1, b"2"]
    assert heard[-1] == Progress("Adding", 0.5, "1 of 2", Stage.DECODING)
    with pytest.raises(BadInputError, match=r"^No\.$"):
        process.invoke("run", "raise BadInputError('No.')")
    assert process.invoke("run", "result = sys.stdin.read()") == ""


def test_a_stop_at_a_report_unwinds_the_call_from_there(libraries, tmp_path):
    process = PythonProcess("toy:Service", exit_seconds=60)
    monitor = Monitor()
    monitor.cancelled.set()
    notes = tmp_path / "notes"
    code = f"with open({str(notes)!r}, 'w') as file: file.write('before'); monitor.report(''); file.write('after')"
    with pytest.raises(Cancelled):
        process.invoke("run", code, listener=monitor.send)
    assert (notes.read_text("utf-8"), process.alive) == ("before", False)


def test_a_stop_ends_a_hang_and_all_that_it_started(process):
    pids = process.invoke("run", "result = [os.getpid(), helper(), helper(start_new_session=True)]")
    with pytest.raises(Cancelled):
        process.invoke("run", "monitor.report(''); hang()", listener=lambda progress: process.cancelled.set())
    assert all_end(*pids)


def test_a_call_that_returns_soon_after_a_stop_keeps_the_process(libraries):
    process = PythonProcess("toy:Service", stop_seconds=60)
    process.cancelled.set()
    assert process.invoke("run", "time.sleep(0.4); result = 1") == 1
    assert process.alive


def test_a_user_s_file_that_keeps_us_waiting_is_named(libraries, monkeypatch):
    monkeypatch.setattr("draftscope.app.processes.user_code._SLOW_SECONDS", 0)
    process = UserCodeProcess("toy:Service", "mine.py")
    heard = []
    with pytest.raises(Cancelled):
        process.invoke("run", "hang()", listener=lambda progress: (heard.append(progress), process.cancelled.set()))
    assert heard == [Progress("Waiting for mine.py")]


def test_an_exit_is_reported_and_ends_what_it_started(process):
    helper = process.invoke("run", "result = helper()")
    for _ in range(2):
        with pytest.raises(ProcessFailedError, match="exited with status 7"):
            process.invoke("run", "os._exit(7)")
    assert all_end(helper)


@posix_only
def test_a_crash_is_noticed_although_a_fork_holds_the_pipe(process):
    with pytest.raises(ProcessFailedError) as raised:
        process.invoke("run", "time.sleep(99) if os.fork() == 0 else os.kill(os.getpid(), 9)")
    assert raised.value.was_killed


def test_an_unexpected_error_ends_it_with_its_last_line(libraries):
    with pytest.raises(ProcessFailedError) as raised:
        PythonProcess("toy:Service").invoke("run", "print('x' * 9999); raise KeyError('lost')")
    assert (raised.value.status, raised.value.last_line) == (1, "KeyError: 'lost'")


def test_how_an_exit_is_worded():
    assert describe_exit(0xC0000005) == "crashed with code 0xC0000005"
    assert describe_exit(-signal.SIGSEGV).startswith("crashed with signal 11 (Segmentation fault")


def test_nothing_that_is_printed_gets_between_the_replies(libraries, capfd):
    (libraries / "sitecustomize.py").write_text("print('starting', end='', flush=True)")
    process = UserCodeProcess("toy:Service", "mine.py")
    assert process.invoke("run", "print('a'); os.write(1, b'b'); write_to_the_pipe(b'\\x80\\n\\0'); result = 1") == 1
    out, err = capfd.readouterr()
    assert (out, err.split()) == ("", ["a", "b"])


@pytest.mark.parametrize("garbage", [b"\xff", b"K\x01."], ids=["no pickle", "no reply"])
def test_garbage_in_place_of_a_reply_ends_it(process, garbage):
    with pytest.raises(ProcessFailedError, match="isn't a reply"):
        process.invoke("run", f"write_to_the_pipe(b'draftscope message\\n' + {garbage!r})")
    assert not process.alive


def test_a_user_s_reply_runs_no_code_in_the_app(libraries, tmp_path):
    code = f"class Reply:\n    def __reduce__(self): return os.mkdir, ({str(tmp_path / 'ran')!r},)\nresult = Reply()"
    with pytest.raises(ProcessFailedError, match="isn't a reply"):
        UserCodeProcess("toy:Service", "mine.py").invoke("run", code)
    assert not (tmp_path / "ran").exists()


def test_a_reply_is_read_by_the_thread_that_asked(libraries):
    code = "import threading\nclass Reply:\n    def __reduce__(self): return threading.get_ident, ()\nresult = Reply()"
    assert PythonProcess("toy:Service").invoke("run", code) == threading.get_ident()


def test_an_array_crosses_without_a_copy(libraries):
    size = 8_000_000
    process = PythonProcess("toy:Service")
    process.invoke("run", "import numpy, tracemalloc; tracemalloc.start()")
    tracemalloc.start()
    try:
        array = process.invoke("run", f"import numpy; result = numpy.ones({size}, numpy.uint8)")
        peak_here = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    peak_there = process.invoke("run", "import tracemalloc; result = tracemalloc.get_traced_memory()[1]")
    assert np.array_equal(array, np.ones(size))
    assert size <= peak_here < 1.5 * size
    assert size <= peak_there < 1.5 * size


def test_one_that_is_dropped_ends_and_leaves_no_supervisor(libraries):
    before = set(psutil.Process().children())
    process = PythonProcess("toy:Service")
    started = set(psutil.Process().children()) - before
    assert process.pid in [each.pid for each in started]
    del process
    assert eventually(lambda: not any(each.is_running() for each in started))


def test_it_outlives_the_thread_that_started_it(libraries):
    started = []
    thread = threading.Thread(target=lambda: started.append(PythonProcess("toy:Service")))
    thread.start()
    thread.join()
    assert started[0].invoke("run", "result = 1") == 1


def test_a_program_that_is_missing_is_named(tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(ProcessFailedError, match=r"couldn't be started \(nowhere: "):
        ChildProcess([str(tmp_path / "nowhere")])
    assert set(psutil.Process().children()) <= before


APP = """
import signal, sys
from draftscope.app.processes.python import PythonProcess
signal.signal(signal.SIGINT, lambda *_: None)
process = PythonProcess("toy:Service", exit_seconds=int(sys.argv[1]))
print(*process.invoke("run", "result = [os.getpid(), helper()]"), flush=True)
process.invoke("run", "monitor.report('')\\n" + sys.argv[2], listener=lambda progress: print(flush=True))
print("answered")
"""


def start_app(exit_seconds, code):
    command = [sys.executable, "-c", APP, str(exit_seconds), code]
    app = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, start_new_session=True)
    pids = [int(pid) for pid in app.stdout.readline().split()]
    app.stdout.readline()
    return app, pids


@pytest.mark.parametrize("exit_seconds", [0, 1])
def test_a_hang_and_all_that_it_started_end_when_the_app_is_killed(libraries, exit_seconds):
    app, pids = start_app(exit_seconds, "hang()")
    with app:
        family = [each.pid for each in psutil.Process(app.pid).children(recursive=True)]
        app.kill()
    assert len(pids) == 2
    assert all_end(*pids, *family)


@posix_only
def test_ctrl_c_reaches_only_the_app(libraries, tmp_path):
    signalled = tmp_path / "signalled"
    app, _ = start_app(0, f"while not os.path.exists({str(signalled)!r}): time.sleep(0.01)")
    with app:
        os.killpg(app.pid, signal.SIGINT)
        signalled.touch()
        assert app.stdout.read().split() == [b"answered"]


WHICH_TREE = """
import sys
sys.path.insert(0, sys.argv[1])
from draftscope.app.processes.python import PythonProcess
print(PythonProcess("toy:Service").invoke("run", "result = sys.modules['draftscope.app.errors'].__file__"))
"""


@pytest.mark.parametrize(("folder", "on_path"), [("my clone 2", "my clone 2"), ("site/draftscope", "site")])
def test_the_child_imports_the_app_s_own_tree(libraries, tmp_path, folder, on_path):
    tree = tmp_path / folder
    shutil.copytree(ROOT / "app/processes", tree / "app/processes")
    for name in ("__init__.py", "draftscope.py", "app/__init__.py", "app/errors.py", "app/progress.py"):
        shutil.copy(ROOT / name, tree / name)
    current = tmp_path / "project"
    (current / "widgets").mkdir(parents=True)
    for path in (
        current / "app.py",
        current / "pickle.py",
        current / "widgets/__init__.py",
        libraries / "draftscope.py",
    ):
        path.write_text("raise SystemExit('the wrong module')")
    command = [sys.executable, "-P", "-c", WHICH_TREE, tmp_path / on_path]
    printed = subprocess.run(command, cwd=current, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert Path(printed.strip()).samefile(tree / "app/errors.py")
