import sys

import psutil
import pytest

from draftscope.app.engine.engine import Engine
from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.installing import installer, running
from draftscope.app.models.llamacpp import install
from draftscope.app.progress import Monitor
from tests.extras import require_llama_cpp
from tests.tiny import run


@pytest.fixture
def missing(monkeypatch):
    """Gives a function that puts a program in pip's place."""
    monkeypatch.setattr(install, "_installed_version", lambda: None)
    monkeypatch.setattr(install, "_has_compiler", lambda: True)
    monkeypatch.setattr(install, "can_install", lambda: True)
    monkeypatch.setattr(running, "_POLL_S", 0.01)
    return lambda program: monkeypatch.setattr(running, "_command", lambda *_: [sys.executable, "-c", program])


def test_the_tested_version_is_the_one_that_is_installed():
    require_llama_cpp()
    assert install.problem() is None
    assert f"{install.PACKAGE}=={install.VERSION}" in installer.pip_arguments("gguf")


def test_choosing_it_without_the_extra_says_what_it_takes(missing, files):
    with pytest.raises(BadInputError, match=r"\[gguf\].*8 minutes"):
        run(Engine(), files.with_values({"backend": "llama.cpp"}))


def test_a_missing_compiler_comes_first(monkeypatch):
    monkeypatch.setattr(install, "_installed_version", lambda: None)
    monkeypatch.setattr(install, "_has_compiler", lambda: False)
    assert install.problem().startswith("There is no C++ compiler")
    assert "prebuilt wheel" in install.problem()
    assert not install.can_install()


def test_progress_follows_the_build_and_stop_ends_the_compilers(missing):
    missing(
        "import subprocess, sys; compiler = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)']); "
        "print('  [30/120] Building CXX object'); compiler.wait()"
    )
    before, started = set(psutil.Process().children(recursive=True)), set()

    def listen(progress):
        if progress.fraction == 0.25:
            started.update(set(psutil.Process().children(recursive=True)) - before)
            monitor.cancelled.set()

    monitor = Monitor(listen)
    with pytest.raises(Cancelled):
        install.install(monitor)
    assert len(started) >= 2
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(started, timeout=0.3)[1])


def test_a_failed_build_names_its_error(missing):
    missing("print('CMake Error: no space left'); print('more'); exit(1)")
    with pytest.raises(DraftscopeError, match="CMake Error: no space left"):
        install.install(Monitor())
