import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace
from PySide6.QtWidgets import QDialog

from app.library import unsaved
from app.settings.presets import preset_named
from app.settings.prompts import benchmark_prompts
from app.trace.cursor import Frame, last_frame
from app.trace.events import Provisional
from app.trace.file import encode, save_trace
from app.trace.rounds import Fate
from app.trace.trace import Trace
from tests import tiny
from tests.hub import local_hub
from widgets.shell.playback import REAL_TIME

ROOT = Path(__file__).parents[2]


@pytest.mark.weights
def test_a_live_run_on_real_weights_shows_what_its_trace_says(window, qtbot, finish, monkeypatch):
    painted = {}
    monkeypatch.setattr(
        "widgets.views.text.draw_fragment",
        lambda canvas, fragment, *rest: painted.update({fragment.word.ref: fragment.word.fate}),
    )
    window.setup.set_settings(
        replace(preset_named("light").settings, k=3, prompt=benchmark_prompts()[4].text, max_new_tokens=40)
    )
    window.playback.set_pace(REAL_TIME)
    window.setup.run_button.click()
    qtbot.waitUntil(lambda: window.jobs.live is not None and window.playback.frame.whole_rounds > 0, timeout=600_000)
    trace = window.playback.trace
    assert trace is window.jobs.live
    assert window.transport.live.isVisible()
    assert trace.baseline is None
    assert window.playback.frame.speed_up > 0  # from the provisional line
    finish(window)

    assert trace.rejections
    for index, round_ in enumerate(trace.rounds):
        accepted, count = len(round_.path), len(round_.guesses)
        judged = [*[Fate.ACCEPTED] * accepted, Fate.REJECTED, *[Fate.DISCARDED] * count][:count]
        for step, expected in ((2 + 4 * index, [Fate.DRAFTED] * count), (4 + 4 * index, judged)):
            window.playback.move(lambda frame, step=step: step)
            window.stage.text.repaint()
            assert [painted[index, "guess", slot] for slot in range(count)] == expected

    window.menus.actions["End"].trigger()
    accepted, drafted = (
        sum(map(len, each)) for each in zip(*((each.path, each.guesses) for each in trace.rounds), strict=True)
    )
    stage = window.stage
    assert stage.acceptance.curve.getData()[1][-1] == pytest.approx(100 * accepted / drafted)
    assert list(stage.throughput.dots.getData()[1]) == pytest.approx(
        [len(each.emitted) / each.seconds for each in trace.rounds]
    )
    assert stage.throughput.baseline.value() == pytest.approx(len(trace.baseline.seconds) / sum(trace.baseline.seconds))
    stage.details.setCurrentWidget(stage.by_depth)
    assert stage.by_depth.reached.opts["height"] == pytest.approx(
        [100 * (depth.hit_rate or 0) for depth in trace.totals[-1].by_depth]
    )
    assert "same as plain: yes" in stage.headline.accessibleDescription()
    assert f"kernel: {trace.header.target.kernel}" in stage.runs.facts.text()


def test_settings_change_between_runs_without_reloading(window, run_live, pair, monkeypatch):
    run_live(window, pair)
    monkeypatch.setattr("app.models.store.load_model", None)
    trace = run_live(window, replace(pair, prompt="other", k=2, temperature=0.5))
    assert (trace.end.stop, trace.header.settings.k, len(window.stage.runs.runs)) == ("length", 2, 3)


def test_an_error_appears_in_the_window_which_stays_usable(window, run_live, pair):
    for broken, message in (
        (replace(pair, prompt=""), "prompt is empty"),
        (replace(pair, drafter="mtp"), "no MTP head"),
    ):
        run_live(window, broken)
        assert window.banner.isVisible()
        assert message in window.banner.message.text()
    assert run_live(window, pair).end.stop == "length"
    assert not window.banner.isVisible()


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


@pytest.mark.parametrize("moment", ["download", "load", "pass"])
def test_stop_frees_the_window_at_any_moment(
    window, qtbot, finish, run_live, pair, held, moment, tmp_path, monkeypatch
):
    from app.models.pytorch.networks.lean import LeanNetwork

    with local_hub(pair.target, tmp_path, monkeypatch) as hub:
        entered, released = hub.stalling, hub.released
        if moment == "load":
            entered, released = held(LeanNetwork, "__init__")
        elif moment == "pass":
            entered, released = held(LeanNetwork, "forward", lambda network, ids, cache, *rest: cache.length > 30)
        window.setup.set_settings(replace(pair, target="stalled/model") if moment == "download" else pair)
        window.setup.run_button.click()
        qtbot.waitUntil(entered.is_set, timeout=120_000)
        window.setup.stop_button.click()
        finish(window)
        assert not released.is_set()
        if moment == "pass":
            assert (window.playback.trace.end.stop, window.playback.trace.whole_rounds > 0) == ("cancelled", True)
        assert last_frame(run_live(window, pair)).same_as_plain
        released.set()
        assert window.jobs.worker.shut_down(60)


CLOSE_WHILE_BUSY = """
import sys, threading, torch
from PySide6.QtCore import QTimer
from app.models.pytorch.networks.lean import LeanNetwork
from app.settings.schema import Settings
from app.models.hub import download as hub
from widgets.shell import application
from widgets.shell import window

target, moment = sys.argv[1:]
entered = threading.Event()

def never_returns(*arguments, **named):
    entered.set()
    while True:
        threading.Event().wait() if moment == "download" else torch.ones(300, 300) @ torch.ones(300, 300)

places = {"download": (hub, "fetch"), "load": (LeanNetwork, "__init__"), "pass": (LeanNetwork, "forward")}
setattr(*places[moment], never_returns)

def start_and_close(self):
    self.setup.set_settings(Settings(target=target, drafter="none", prompt="a"))
    self.running.run()
    timer = QTimer(self, interval=20)
    timer.timeout.connect(lambda: entered.is_set() and self.close())
    timer.start()

window.MainWindow.greet = start_and_close
application.run_window(None)
"""


@pytest.mark.parametrize("moment", ["download", "load", "pass"])
def test_closing_the_window_at_any_moment_ends_the_process_cleanly(pair, moment):
    done = subprocess.run(
        [sys.executable, "-c", CLOSE_WHILE_BUSY, pair.target, moment],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr


def test_the_plain_run_can_be_skipped_and_a_race_then_measures_it(window, qtbot, finish, pair, held):
    from app.engine.engine import Engine

    entered, released = held(Engine, "_plain_run")
    window.setup.set_settings(pair)
    window.setup.run_button.click()
    qtbot.waitUntil(lambda: entered.is_set() and window.setup.skip_button.isVisible(), timeout=120_000)
    window.setup.skip_button.click()
    released.set()
    finish(window)
    trace = window.playback.trace
    assert (trace.end.stop, trace.baseline, type(trace.provisional)) == ("length", None, Provisional)
    window.menus.actions["Race against plain"].trigger()
    finish(window)
    assert window.race.isVisible()
    assert window.race.race.verdict == "All 40 tokens are the same."


def test_what_if_continues_as_a_new_run_and_keeps_the_old(window, run_live, finish, pair, press):
    original = run_live(window, pair)
    window.playback.move(lambda frame: frame.to_round(2))
    press("W")
    dialog = window.findChild(QDialog)
    dialog.guess.setText(tiny.LETTERS[(original.rounds[2].emitted[0] + 1) % 63])
    dialog.accept()
    finish(window)
    branch = window.playback.trace
    assert window.stage.runs.runs[-2:] == [original, branch]
    assert (branch.rounds[2].guess_fate(0), branch.tokens, branch.rounds[:2]) == (
        Fate.REJECTED,
        original.tokens,
        original.rounds[:2],
    )
    assert window.playback.frame.round_index >= 1


def test_no_trace_can_make_the_app_run_a_file(window, run_live, finish, pair, tmp_path):
    (tmp_path / "evil.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    header, *rest = run_live(window, pair).events
    settings = replace(header.settings, drafter="custom", drafter_file=str(tmp_path / "evil.py"))
    save_trace(Trace.of([replace(header, settings=settings), *rest]), tmp_path / "t.jsonl")
    window.filing.open(tmp_path / "t.jsonl")
    window.running.ask_what_if()
    window.findChild(QDialog).accept()
    finish(window)
    assert window.playback.trace.header.settings.drafter_file == ""
    assert not (tmp_path / "ran").exists()


def test_a_run_is_on_disk_as_it_goes_and_is_offered_back_after_a_kill(open_window, run_live, pair, home):
    trace = run_live(open_window(), pair)
    [journal] = (home / "cache/unsaved").iterdir()
    assert journal.read_bytes() == encode(trace)
    assert unsaved.left_behind() == []
    journal.with_name(f"{os.getpid()}_0-dead.jsonl").write_bytes(journal.read_bytes()[: journal.stat().st_size // 2])

    window = open_window()
    window.greet()
    window.banner.accept.click()
    recovered = window.playback.trace
    assert 0 < len(recovered.rounds) < len(trace.rounds)
    assert recovered.rounds == trace.rounds[: len(recovered.rounds)]
    assert unsaved.left_behind() == []
    unsaved.shelve_own()
    assert (len(unsaved.earlier_runs()), list((home / "cache/unsaved").iterdir())) == (2, [])


def test_the_lab_keeps_a_stopped_result_and_benchmark_rows_open_their_runs(window, qtbot, finish, pair):
    window.setup.set_settings(replace(pair, max_new_tokens=12))
    window.show_lab()
    lab = window.lab
    lab.topics.setCurrentRow(4)
    window.jobs.result_arrived.connect(lambda result: lab.topic == "lossless" and window.jobs.stop())
    lab.source.setCurrentIndex(1)
    lab.run_button.click()
    finish(window)
    assert lab.provenance.text().startswith("Your result, incomplete")
    assert lab.conclusion.text() == lab.measured["lossless"].conclusion

    lab.topics.setCurrentRow(5)
    lab.run_button.click()
    finish(window)
    lab.table.itemActivated.emit(lab.table.item(0, 4))
    assert window.playback.trace is lab.table.results[0][1]
    assert window.stage.isVisible()


def test_a_soak_of_random_actions(open_window, qtbot, pair, head, tmp_path):
    from scripts.soak import act

    window, rng = open_window(), random.Random(0)
    models = [replace(pair, mtp_head=head), replace(pair, target=pair.draft_model, draft_model=pair.target)]
    for _ in range(500):
        act(window, rng, models, tmp_path)
        qtbot.wait(rng.choice([1, 1, 40]))
        assert "Unexpected" not in window.banner.message.text()
    finished = [run for run in window.stage.runs.runs if run.baseline and run.header.settings.greedy]
    assert len(window.running.own) > 5
    assert all(Frame(run, run.steps - 1).same_as_plain for run in finished)
