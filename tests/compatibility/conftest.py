import json
import shlex
import shutil

import pytest

from draftscope.app.cli.dispatch import execute
from draftscope.app.session.session import Session
from draftscope.widgets.views.registry import VIEWS
from tests.app.servers.fake import FakeServer


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Makes a copy of a release's folder the current one, since its files name each other by relative paths."""

    def enter(folder):
        copy = shutil.copytree(folder, tmp_path / folder.name)
        monkeypatch.chdir(copy)
        return copy

    return enter


@pytest.fixture
def draftscope(capsys):
    """Runs a command line, checks its exit status, and returns what it printed."""

    def call(line, *more, status=0):
        actual = execute([*shlex.split(line), *map(str, more)], None, None)
        output = capsys.readouterr()
        assert actual == status, output.err
        return output

    return call


@pytest.fixture
def printed(draftscope):
    """The objects that a command line prints with `--json`."""
    return lambda line, *more: [json.loads(each) for each in draftscope(line, *more, "--json").out.splitlines()]


@pytest.fixture
def open_session():
    return lambda: Session(VIEWS.values())


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("DRAFTSCOPE_API_KEY", raising=False)
    fake = FakeServer()
    yield fake
    fake.close()
