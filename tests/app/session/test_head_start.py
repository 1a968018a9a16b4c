import threading

import psutil
import pytest

from draftscope.app.engine import ahead
from draftscope.app.progress import Stage
from draftscope.app.session import head_start
from draftscope.app.session.jobs.job import Job, Needs
from draftscope.app.session.jobs.jobs import JobState
from tests.sessions import poll_until


@pytest.fixture
def prepared(session, pair, monkeypatch):
    """The target of each head start so far. None ends by itself."""
    targets = []

    def work_ahead(settings, monitor):
        targets.append(settings.target)
        monitor.cancelled.wait(120)

    monkeypatch.setattr(head_start, "_SETTLING_S", 0)
    monkeypatch.setattr(head_start, "work_ahead", work_ahead)
    session.setup.replace_all(pair)
    yield targets
    session.head_start.set_enabled(False)


def is_working(session):
    return session.head_start.jobs.state is JobState.BACKGROUND


def test_it_starts_only_when_enabled_and_installed_and_follows_the_choice(session, pair, prepared):
    assert not is_working(session)
    session.installation._set("installing")
    session.head_start.set_enabled(True)
    assert not is_working(session)
    session.installation._set("ready")
    poll_until(session, lambda: prepared)
    session.setup.set(prompt="other", k=3)
    session.setup.set(target=pair.draft_model)
    poll_until(session, lambda: len(prepared) == 2)
    assert (prepared, session.jobs.busy) == ([pair.target, pair.draft_model], False)
    session.close()
    assert not is_working(session)


def test_it_goes_on_while_a_run_compiles_and_ends_before_anything_is_timed(session, pair, prepared):
    go_on = threading.Event()

    def run(context):
        context.monitor.report("Compiling", stage=Stage.COMPILING)
        go_on.wait(120)
        context.monitor.report("Probing", stage=Stage.PROBING)
        yield context.monitor.cancelled.wait(120)

    session.head_start.set_enabled(True)
    session.jobs.start(Job(run, needs=Needs(session.setup.settings)))
    poll_until(session, lambda: session.jobs.progress.stage is Stage.COMPILING and prepared)
    assert is_working(session)
    go_on.set()
    poll_until(session, lambda: session.jobs.progress.stage is Stage.PROBING)
    assert (is_working(session), prepared) == (False, [pair.target])


def test_its_child_has_a_low_priority_and_ends_with_it_and_warm_caches_start_none(session, pair, tmp_path, monkeypatch):
    children, start = [], ahead.PythonProcess
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(head_start, "_SETTLING_S", 0)
    monkeypatch.setattr(ahead, "PythonProcess", lambda service: children.append(start(service)) or children[-1])
    session.setup.replace_all(pair.with_values({"device": "cpu", "kernels": "portable"}))
    session.head_start.set_enabled(True)
    poll_until(session, lambda: not is_working(session))
    assert not children

    session.setup.set(kernels="auto")
    poll_until(session, lambda: children)
    child = psutil.Process(children[0].pid)
    poll_until(session, lambda: ahead._LOW_PRIORITY in [each.nice() for each in (child, *child.children())])
    session.close()
    poll_until(session, lambda: not children[0].alive)
