import shutil
import time

import pytest
from msgspec.structs import replace

from draftscope.app.engine import prerequisites
from draftscope.app.models.pytorch import loading
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.storage import measurements
from tests.hub import local_hub
from tests.sessions import finish, message, poll_until


@pytest.fixture
def loads(session, pair, monkeypatch):
    """The names of the models that have been loaded, or have begun to be."""
    names, load = [], loading.load_model
    monkeypatch.setattr(loading, "load_model", lambda spec, monitor: names.append(spec.name) or load(spec, monitor))
    monkeypatch.setattr("draftscope.app.session.preloading._SETTLING_S", 0)
    monkeypatch.setattr(prerequisites, "_SPARE_BYTES", 0)
    session.preloader.enabled = True
    session.setup.replace_all(replace(pair, max_new_tokens=8))
    return names


def settle(session, condition=None):
    deadline = time.monotonic() + 300
    while not (condition() if condition else not session.preloader.loading):
        assert time.monotonic() < deadline
        time.sleep(0.005)
        session.jobs.poll()


def test_touching_the_prompt_loads_the_chosen_models_unnoticed_and_follows_the_choice(session, pair, loads):
    assert not session.preloader.loading
    session.preloader.touch()
    assert not session.jobs.busy
    settle(session)
    assert (loads, len(session.runs.open), message(session)) == ([pair.target, pair.draft_model], 1, "")

    session.setup.set(prompt="other", temperature=0.5)
    assert not session.preloader.loading
    session.setup.set(draft_model=pair.target)
    settle(session)
    session.run()
    assert finish(session).end.stop == "length"
    assert loads == [pair.target, pair.draft_model, pair.target]


@pytest.mark.parametrize("stopped_once", [False, True])
def test_run_takes_over_the_load_in_progress(session, pair, loads, held, monkeypatch, stopped_once):
    monkeypatch.setattr("draftscope.app.session.jobs.thread._PATIENCE_S", 0.05 if not stopped_once else 60)
    monkeypatch.setattr("draftscope.app.session.jobs.jobs._STOP_PATIENCE_S", 0.01)
    entered, released = held(LeanNetwork, "__init__")
    session.preloader.touch()
    assert entered.wait(120)
    session.jobs.poll()
    session.run()
    poll_until(session, lambda: session.jobs.progress.message.startswith("Loading"))
    if stopped_once:
        session.jobs.stop()
        finish(session)
        session.run()
    time.sleep(0.1)
    assert loads == [pair.target]  # nothing loads beside it
    released.set()
    assert finish(session).end.stop == "length"
    assert loads == [pair.target] * (1 + stopped_once) + [pair.draft_model]


def test_nothing_is_loaded_without_room_or_during_a_job(session, pair, loads, held, monkeypatch):
    monkeypatch.setattr(prerequisites, "_SPARE_BYTES", 10**15)
    session.preloader.touch()
    settle(session)
    assert not loads

    entered, released = held(LeanNetwork, "__init__")
    session.run()
    assert entered.wait(120)
    session.setup.set(target=pair.draft_model)
    assert not session.preloader.loading
    released.set()
    assert finish(session).header.settings.target == pair.target


def test_nothing_is_downloaded_and_no_file_of_the_user_s_is_run(session, pair, loads, tmp_path, monkeypatch):
    with local_hub(pair.target, tmp_path / "hub", monkeypatch):
        session.setup.set(target="someone/tiny")
        session.preloader.touch()
        settle(session)
        assert not loads
        snapshot = tmp_path / "hub/models--someone--tiny/snapshots/abc"  # a part of it is there
        snapshot.mkdir(parents=True)
        shutil.copy(f"{pair.target}/model.safetensors", snapshot)
        session.setup.set(drafter="lookup")
        settle(session)
        assert not loads
        assert not list((tmp_path / "hub").rglob("*.json"))

    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    session.setup.set(target=pair.target, drafter="custom", drafter_file=str(tmp_path / "own.py"))
    settle(session)
    assert (loads[-1], (tmp_path / "ran").exists(), message(session)) == (pair.target, False, "")


def test_a_timing_and_playback_never_overlap(session, loads, monkeypatch):
    def load(spec, monitor):
        def measure():
            while True:
                monitor.report("Measuring")
                time.sleep(0.005)

        measurements.remembered("something that takes long", measure)

    monkeypatch.setattr(loading, "load_model", load)
    assert session.playback.playing
    session.preloader.touch()
    settle(session, lambda: not session.playback.playing)
    session.playback.set_playing(True)
    session.jobs.poll()
    assert (session.preloader.loading, session.playback.playing) == (False, True)
    settle(session, lambda: not measurements.under_way.is_set())
