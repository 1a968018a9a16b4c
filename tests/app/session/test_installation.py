import threading

import pytest

from draftscope.app.installing import environment, running
from draftscope.app.session import installation
from tests.sessions import finish, message, poll_until


@pytest.fixture
def pip(monkeypatch):
    """Stands in for the install, which goes on until `ends` is set and fails while there are `failures`."""

    class Pip:
        ends, failures, done = threading.Event(), [], False

    def install(name, what, monitor):
        while not Pip.ends.wait(0.005):
            monitor.report("Downloading torch: 1 of 2 MB", 0.5)
        if Pip.failures:
            raise running.InstallError(what, Pip.failures.pop())
        Pip.done = True

    monkeypatch.setattr(running, "install", install)
    monkeypatch.setattr(environment, "is_unfinished", lambda: not Pip.done)
    monkeypatch.setattr(installation, "_WAIT_S", 0.005)
    yield Pip
    Pip.ends.set()


def test_run_waits_for_the_install_and_then_starts_by_itself(session, pair, pip):
    session.installation.begin()
    session.setup.replace_all(pair)
    session.run()
    poll_until(session, lambda: "install" in session.jobs.progress.message)
    poll_until(session, lambda: session.installation.jobs.progress.fraction == 0.5)
    assert session.runner.awaited
    pip.ends.set()
    poll_until(session, lambda: not session.jobs.busy)
    assert (session.installation.state, session.playback.trace.header.settings.target) == ("ready", pair.target)


def test_a_failed_install_names_its_cause_and_can_be_tried_again(session, pair, pip):
    pip.failures.append("OSError: [Errno 28] No space left on device")
    pip.ends.set()
    session.installation.begin()
    poll_until(session, lambda: session.installation.state == "failed")
    assert "is full" in session.installation.problem
    session.setup.replace_all(pair)
    session.run()
    finish(session)
    assert "Try again" in message(session)
    session.installation.begin()
    poll_until(session, lambda: session.installation.state == "ready")


def test_where_torch_has_to_load_first_the_restart_waits_for_a_run_and_keeps_it(open_session, pair, pip, monkeypatch):
    monkeypatch.setattr(installation, "_needs_restart", lambda: True)
    session, restarts = open_session(), []
    session.installation.restart_wanted.connect(lambda: restarts.append(session.keep_waiting_run()))
    pip.ends.set()
    session.installation.begin()
    poll_until(session, lambda: session.installation.state == "needs a restart")
    assert not restarts

    session.setup.replace_all(pair)
    session.runner.reply()
    asked = session.runner.awaited
    poll_until(session, lambda: restarts)
    session.close()
    assert restarts[0]
    assert asked.history
    assert open_session().setup.settings == asked
