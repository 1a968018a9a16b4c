import random
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace
from PySide6.QtWidgets import QDialog

from draftscope.app.engine.plain_run import PlainRun
from draftscope.app.library.index import listed
from draftscope.app.session.playback import REAL_TIME
from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Fate

ROOT = Path(__file__).parents[3]


@pytest.mark.weights
def test_a_live_run_on_real_weights_shows_what_its_trace_says(window, qtbot, finish, monkeypatch, held):
    painted = {}
    _, released = held(PlainRun, "step", when=lambda plain: plain.passes == 1)  # so that the run stays live
    monkeypatch.setattr(
        "draftscope.widgets.views.text.draw_fragment",
        lambda canvas, fragment, *rest: painted.update({fragment.word.ref: fragment.word.fate}),
    )
    window.session.setup.replace_all(
        replace(preset_named("light").settings, k=3, prompt=benchmark_prompts()[4].text, max_new_tokens=40)
    )
    window.session.playback.set_pace(REAL_TIME)
    window.prompt_bar.run.click()
    qtbot.waitUntil(
        lambda: (
            window.session.playback.trace is window.session.runner.live and bool(window.session.playback.frame.speed_up)
        ),
        timeout=600_000,
    )
    trace = window.session.playback.trace
    assert trace.whole_rounds <= 2  # the speed-up is there from the first paired pass
    assert window.transport.live.isVisible()
    assert trace.baseline is None
    released.set()
    finish(window)

    assert trace.rejections
    for index, round_ in enumerate(trace.rounds):
        accepted, count = len(round_.path), len(round_.guesses)
        judged = [*[Fate.ACCEPTED] * accepted, Fate.REJECTED, *[Fate.DISCARDED] * count][:count]
        for step, expected in ((2 + 4 * index, [Fate.DRAFTED] * count), (4 + 4 * index, judged)):
            window.session.playback.move(lambda frame, step=step: step)
            window.stage.text.repaint()
            assert [painted[index, "guess", slot] for slot in range(count)] == expected

    window.commands["end"].trigger()
    accepted, drafted = (
        sum(map(len, each)) for each in zip(*((each.path, each.guesses) for each in trace.rounds), strict=True)
    )
    stage = window.stage
    assert stage.charts.acceptance.curve.getData()[1][-1] == pytest.approx(100 * accepted / drafted)
    assert list(stage.charts.throughput.dots.getData()[1]) == pytest.approx(
        [len(each.emitted) / each.seconds for each in trace.rounds]
    )
    assert stage.charts.throughput.baseline.value() == pytest.approx(
        trace.whole_rounds / sum(trace.baseline.seconds[: trace.whole_rounds])
    )
    assert "same as plain: yes" in stage.panes["numbers"].picture.accessibleDescription()
    assert trace.header.target.kernel in stage.header.origin.toolTip()


def test_a_typed_prompt_runs_and_the_loading_takes_the_old_runs_place(window, qtbot, finish, pair, held, press):
    from draftscope.app.models.pytorch.networks.lean import LeanNetwork

    entered, released = held(LeanNetwork, "__init__")
    window.session.setup.replace_all(pair)
    press("/")
    qtbot.keyClicks(window.prompt_bar.prompt, "newprompt")
    press("Return")
    qtbot.waitUntil(lambda: entered.is_set() and "Loading" in window.stage.loading.status.text(), timeout=120_000)
    qtbot.waitUntil(window.stage.loading.isVisible)
    assert not window.stage.cards["numbers"].isVisible()
    released.set()
    finish(window)
    assert (window.stage.text.isVisible(), window.session.playback.trace.header.settings.prompt) == (True, "newprompt")
    window.session.playback.move(lambda frame: frame.to_round(2))
    press("W")
    window.findChild(QDialog).accept()
    finish(window)
    assert window.session.playback.trace.header.parent.rounds == 2


CLOSE_WHILE_BUSY = """
import sys, threading, torch
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from draftscope.app.session.session import Session
from draftscope.app.models.pytorch.networks.lean import LeanNetwork
from draftscope.app.settings.schema import Settings
from draftscope.app.models.hub import download as hub
from draftscope.widgets.shell import application
from draftscope.widgets.shell import window

target, moment = sys.argv[1:]
entered = threading.Event()

def never_returns(*arguments, **named):
    entered.set()
    while True:
        threading.Event().wait() if moment == "download" else torch.ones(300, 300) @ torch.ones(300, 300)

places = {"download": (hub, "fetch"), "load": (LeanNetwork, "__init__"), "pass": (LeanNetwork, "forward")}
setattr(*places[moment], never_returns)

def start_and_close(self):
    self.setup.replace_all(Settings(target=target, drafter="none", prompt="a"))
    self.run()
    timer = QTimer(QApplication.instance(), interval=20)
    timer.timeout.connect(lambda: entered.is_set() and QApplication.closeAllWindows())
    timer.start()

Session.greet = start_and_close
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


def test_a_soak_of_random_actions(open_window, qtbot, pair, head, tmp_path):
    from scripts.soak import act

    window, rng = open_window(), random.Random(0)
    pair = replace(pair, kernels="portable")  # Stop would end the kernel probe again and again, and no run would begin
    models = [replace(pair, mtp_head=head), replace(pair, target=pair.draft_model, draft_model=pair.target)]
    for count in range(5000):
        if count >= 300 and count % 50 == 0 and len(list(listed())) > 5:  # a slow machine needs longer for as many runs
            break
        act(window, rng, models, tmp_path)
        qtbot.wait(rng.choice([1, 1, 40]))
        assert "Unexpected" not in window.banner.message.text()
    finished = [run for run in window.session.runs.open if run.baseline and run.header.settings.greedy]
    assert len(list(listed())) > 5
    assert all(Frame(run, run.steps - 1).same_as_plain for run in finished)
