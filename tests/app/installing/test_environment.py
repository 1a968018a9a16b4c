import ast
import os
import sys

import pytest

from draftscope.app.errors import DraftscopeError
from draftscope.app.installing import environment, pythons
from draftscope.app.installing.environment import APP, ROOT, TEST, WINDOW
from draftscope.app.installing.pythons import Python
from draftscope.app.installing.systems import System, system_problem, this_system
from scripts import launch

LINUX, WINDOWS, MAC = System("linux", "x86_64", (2, 36)), System("win32", "ARM64"), System("darwin", "arm64", (14, 0))


def python(version=(3, 12), built_for="x86_64", **others):
    return Python("/usr/bin/python3", version, "cpython", False, built_for, True, "")._replace(**others)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "FOLDER", tmp_path / "my clone ü" / ".venv")
    monkeypatch.setattr(environment, "LOCK", tmp_path / ".venv.lock")
    return environment.FOLDER


@pytest.mark.parametrize(
    ("system", "cause"),
    [
        (System("darwin", "x86_64", (15, 1)), "Intel"),
        (System("darwin", "arm64", (13, 6)), "macOS 13.6"),
        (System("linux", "x86_64", (2, 31)), "has glibc 2.31.*needs glibc 2.34"),
        (System("linux", "aarch64", (2, 36)), "needs glibc 2.39"),
        (System("linux", "x86_64"), "no glibc"),
        (System("linux", "riscv64", (2, 40)), "riscv64"),
        (System("freebsd14", "amd64"), "freebsd14"),
    ],
)
def test_a_system_without_wheels_is_named_before_anything_is_made(system, cause, folder, monkeypatch):
    monkeypatch.setattr(environment, "this_system", lambda: system)
    with pytest.raises(DraftscopeError, match=cause):
        environment.prepare(WINDOW)
    assert not folder.exists()


def test_the_supported_systems_pass():
    assert [system_problem(each) for each in (LINUX, WINDOWS, MAC, this_system())] == [None] * 4


@pytest.mark.parametrize(
    ("found", "system", "words"),
    [
        (python((3, 15)), LINUX, "3.15 is too new.*uv python install 3.14"),
        (python((3, 9), "arm64"), MAC, "3.9 is too old.*brew install python@3.14"),
        (python(), MAC, "built for x86_64"),
        (python(built_for="win-arm64"), WINDOWS, "Windows on Arm.*x64 installer"),
        (python(built_for="win32"), WINDOWS, "built for win32"),
        (python(free_threaded=True), LINUX, "free-threaded"),
        (python(has_ensurepip=False), LINUX, "apt install python3.12-venv"),
    ],
)
def test_without_a_python_that_fits_it_says_which_to_install(found, system, words, folder, monkeypatch):
    monkeypatch.setattr(environment, "this_system", lambda: system)
    monkeypatch.setattr(pythons, "installed_pythons", lambda: [found])
    with pytest.raises(DraftscopeError, match=words):
        environment.prepare(WINDOW)
    assert not folder.exists()


def test_a_broken_environment_is_made_anew_with_another_python_and_a_working_one_is_kept(folder, monkeypatch):
    real = pythons.describe(sys.executable)
    monkeypatch.setattr(pythons, "installed_pythons", lambda: [real._replace(version=(3, 99), path="missing"), real])
    environment.python().parent.mkdir(parents=True)
    environment.python().write_text("its Python has been uninstalled")
    environment.stamp(APP).touch()

    environment.prepare(WINDOW)
    assert pythons.describe(environment.python()).version == real.version
    assert os.name == "nt" or environment.python().is_symlink()
    assert not environment.has(WINDOW)

    environment.stamp(APP).touch()
    environment.prepare(TEST)
    assert [environment.has(stage) for stage in (WINDOW, APP, TEST)] == [True, True, False]


def test_only_the_window_opens_before_everything_is_installed():
    arguments = ([], [__file__], ["run"], ["stats", __file__], ["--version"], ["test", "-x"])
    assert [launch.stage_for(each) for each in arguments] == [WINDOW, WINDOW, APP, APP, APP, TEST]


def test_an_old_python_can_read_what_it_needs_to_find_a_newer_one():
    early = [f"app/installing/{name}.py" for name in ("environment", "lock", "pythons", "systems")]
    for name in ("scripts/launch.py", *early):
        source = (ROOT / name).read_text("utf-8")
        ast.parse(source, feature_version=(3, 8))
        assert "from __future__ import annotations" in source
