"""What the window costs. Run nothing else meanwhile, on a screen of at least 1920x1080.

python -m scripts.bench_window launch | start | playback | live | speed-up
python -m scripts.bench_window first-token SECONDS_OF_TYPING     (one of the timings that `start` repeats)
python -m scripts.bench_window first [--tour SECONDS ...] [--repeats N] [the model options of `draftscope run`]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import SUPPRESS, ArgumentParser
from itertools import cycle, pairwise
from pathlib import Path

import psutil
from msgspec.structs import replace
from PySide6.QtCore import QEvent, QObject
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from draftscope.app.cli.options import add_model_options, settings_from
from draftscope.app.library.recordings import recording_path
from draftscope.app.progress import STEP_NAMES
from draftscope.app.session.layout import CODE
from draftscope.app.session.playback import PACES, REAL_TIME
from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.events import End, Pieces
from draftscope.app.trace.file import load_trace, save_trace
from draftscope.app.trace.trace import Trace
from draftscope.widgets.shell.window import MainWindow
from scripts.driving import open_window, wait

_SHOWCASE = replace(preset_named("showcase").settings, prompt=benchmark_prompts()[4].text, max_new_tokens=96)
_SHOWCASE_FLAGS = ["--preset", "showcase", "--max-new-tokens", "96", "--json"]
_REPEATS = 5
_TYPING_S = 30
_KEY_S = 0.2
_TOUR_S = 60
_TOUR_STEP_S = 12
_EXIT_ON_FIRST_PAINT = """
import os, main
from draftscope.widgets.panels.stage.text_widget import TextWidget
paint = TextWidget.paintEvent
TextWidget.paintEvent = lambda *arguments: (paint(*arguments), os._exit(0))
main.main()
"""


class FrameCounter(QObject):
    """Records when the picture was painted, and whether it was then in motion."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._playback = window.session.playback
        self.paints: list[tuple[float, bool]] = []
        window.stage.pictures[0].installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            self.paints.append((time.perf_counter(), self._playback.moving))
        return False

    def take(self, rests_count: bool = False) -> str:
        pairs = pairwise(self.paints)
        self.paints = []
        gaps = sorted(after - before for (before, moving), (after, _) in pairs if moving or rests_count)
        return f"{len(gaps) / sum(gaps):.1f} frames a second, 95% within {gaps[len(gaps) * 95 // 100] * 1000:.0f} ms"


def launch() -> None:
    """Times the launch up to the first paint. The first one isn't counted, since it compiles the app's bytecode."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    seconds = []
    for _ in range(1 + _REPEATS):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", _EXIT_ON_FIRST_PAINT], env=variables, check=True)
        seconds.append(time.perf_counter() - start)
    del seconds[0]
    print(f"launch to first paint: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


def _type(window: MainWindow, seconds: float) -> list[float]:
    """Types five keys a second, and then the benchmark's prompt in their place. Gives how late each key showed."""
    prompt = window.prompt_bar.prompt
    delays = []
    prompt.setFocus()
    prompt.selectAll()
    keys = cycle("the quick brown fox ")
    began = time.perf_counter()
    for index in range(round(seconds / _KEY_S)):
        due = began + index * _KEY_S
        if (early := due - time.perf_counter()) > 0:
            wait(seconds=early)
        QTest.keyClicks(prompt, next(keys))
        prompt.viewport().repaint()
        delays.append(max(0.0, time.perf_counter() - due))
    prompt.setPlainText(_SHOWCASE.prompt)
    return delays


def first_token(typing_s: str) -> None:
    """Times the first token, and prints one line of JSON.

    It runs the showcase preset with the race on, while the opening recording plays.
    """
    import resource

    window = open_window()
    session = window.session
    session.setup.replace_all(_SHOWCASE)
    session.preloader.enabled = True
    assert "torch" not in sys.modules
    delays = sorted(_type(window, float(typing_s))) if float(typing_s) else [0.0]
    began = time.perf_counter()
    session.run()
    wait(lambda: session.runner.awaited is None)
    seconds = time.perf_counter() - began
    assert session.runner.live is not None, session.notices.current
    assert session.runner.live.tokens
    figures = {
        "seconds to the first token": seconds,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        "ms for 95% of keys": 1000 * delays[len(delays) * 95 // 100],
        "ms for the slowest key": 1000 * delays[-1],
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}), flush=True)
    session.jobs.shut_down(10)


def quick_start() -> None:
    """Times the first token in new processes. The first isn't counted, since it fills the disk caches."""

    def measured(typing_s: int) -> dict[str, float]:
        command = [sys.executable, "-m", "scripts.bench_window", "first-token", str(typing_s)]
        return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))

    measured(0)
    for typing_s in (0, _TYPING_S):
        runs = [measured(typing_s) for _ in range(3)]
        medians = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
        print(
            f"after {typing_s} s of typing:", ", ".join(f"{value:g} {name}" for name, value in medians.items() if value)
        )


def _first_run(settings: Settings, tour_s: int) -> dict[str, float]:
    """The seconds from Run to the first token, by step. The prompt isn't touched, so no model is loaded before Run."""
    window = open_window()
    session = window.session
    session.setup.replace_all(settings)
    session.head_start.set_enabled(True)
    if tour_s:
        session.lesson.start_tour()
        for waited in range(0, tour_s, _TOUR_STEP_S):
            wait(seconds=min(_TOUR_STEP_S, tour_s - waited))
            session.lesson.turn(1)
        session.lesson.finish()
    seconds: dict[str, float] = {}
    began = time.perf_counter()
    session.run()
    while session.runner.awaited:
        progress = session.jobs.progress
        is_named = progress.stage in STEP_NAMES and progress.activity != "Starting torch"
        step = STEP_NAMES[progress.stage] if is_named else progress.activity.split()[0].lower()
        wait()
        seconds[step] = seconds.get(step, 0.0) + time.perf_counter() - began - sum(seconds.values())
    assert session.runner.live is not None, session.notices.current
    assert session.runner.live.tokens
    for jobs in session.all_jobs:
        jobs.shut_down(10)
    return {"in all": sum(seconds.values()), **seconds}


def first(arguments: list[str]) -> None:
    """Times the very first run, each time in a new process with empty caches. The weights have to be on disk."""
    parser = ArgumentParser("bench_window first")
    parser.add_argument("--tour", type=int, nargs="+", default=[0, _TOUR_S], help="Seconds in the tour before Run.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--here", action="store_true", help=SUPPRESS)
    add_model_options(parser)
    options = parser.parse_args(arguments)
    if options.here:
        print(json.dumps(_first_run(settings_from(options, prompt=_SHOWCASE.prompt), options.tour[0])), flush=True)
        return

    def measured(tour_s: int) -> dict[str, float]:
        command = [sys.executable, "-m", "scripts.bench_window", "first", *arguments, "--here", "--tour", str(tour_s)]
        with tempfile.TemporaryDirectory() as home:
            variables = os.environ | {"DRAFTSCOPE_HOME": home, "NUMBA_CACHE_DIR": str(Path(home, "compiled"))}
            return dict(json.loads(subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE).stdout))

    for tour_s in options.tour:
        runs = sorted((measured(tour_s) for _ in range(options.repeats)), key=lambda run: run["in all"])
        totals = ", ".join(f"{run['in all']:.1f}" for run in runs)
        steps = ", ".join(f"{step} {seconds:.1f}" for step, seconds in runs[len(runs) // 2].items())
        print(f"after {tour_s} s in the tour: {totals} s. The median run: {steps}", flush=True)


def _long_trace(tokens: int) -> Trace:
    """The story recording's rounds, over and over. It only gives the views a load, and is never shown as a run."""
    source = load_trace(recording_path("story"))
    assert source.prefill is not None
    trace = Trace.of([source.header, *(event for event in source.events if isinstance(event, Pieces)), source.prefill])
    for round_ in cycle(source.rounds):
        if len(trace.tokens) >= tokens:
            break
        for event in round_.events:
            trace.append(event)
    trace.append(End("length", trace.text))
    return trace


def playback() -> None:
    window = open_window(1920, 1080)
    session = window.session
    frames = FrameCounter(window)

    def play(name: str, step: int) -> None:
        for pace in (1, REAL_TIME):
            session.playback.set_pace(pace)
            session.playback.open(session.playback.trace, step, play=True)
            wait(seconds=0.1)
            frames.paints.clear()
            wait(seconds=4 if pace == REAL_TIME else 8)
            print(f"{name}, {list(PACES)[pace]}: {frames.take()}")

    play("the opening recording", 1)
    session.runs.open_recording("sky-sampled")
    session.layout.toggle_wide(CODE)
    play("a sampled recording beside the code", 1)
    session.layout.toggle_wide(CODE)
    with tempfile.TemporaryDirectory() as folder:
        save_trace(_long_trace(10_000), path := Path(folder) / "long.jsonl")
        start = time.perf_counter()
        session.runs.open_file(path)
        QApplication.processEvents()
        print(f"opening 10,000 tokens, {path.stat().st_size / 1e6:.1f} MB: {time.perf_counter() - start:.2f} s")
    play("10,000 tokens, near the end", session.playback.trace.steps - 200)


def _run(window: MainWindow) -> Trace:
    window.session.runner.run()
    wait(lambda: not window.session.jobs.busy, seconds=0.25)
    window.session.playback.set_playing(False)
    return window.session.playback.trace


def live() -> None:
    """Times live runs in the window, in turns with `draftscope run`, which is suspended between its runs."""
    window = open_window(1920, 1080)
    session = window.session
    frames = FrameCounter(window)
    session.setup.replace_all(_SHOWCASE)
    session.setup.set_race(False)
    session.runner.run()
    wait(lambda: session.runner.awaited is None, seconds=0.05)
    session.jobs.stop()
    wait(lambda: not session.jobs.busy)
    session.playback.set_playing(False)

    command = [sys.executable, "main.py", "run", *_SHOWCASE_FLAGS, "--prompt", _SHOWCASE.prompt, "--samples", "99"]
    shares: dict[int, list[float]] = {1: [], REAL_TIME: []}
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as command_line:
        for _ in range(_REPEATS):
            command_line.resume()
            theirs = json.loads(command_line.stdout.readline())["tokens_per_s"]
            command_line.suspend()
            for pace, measured in shares.items():
                session.playback.set_pace(pace)
                frames.paints.clear()
                measured.append((_run(window).totals[-1].tokens_per_s or 0) / theirs)
                drawn = frames.take(rests_count=pace == REAL_TIME)
                print(f"{list(PACES)[pace]}: {measured[-1]:.0%} of {theirs:.1f} tokens/s; {drawn}", flush=True)
        command_line.kill()
    for pace, measured in shares.items():
        print(f"{list(PACES)[pace]}: median {statistics.median(measured):.0%} of the command line's throughput")


def speed_up() -> None:
    window = open_window(1920, 1080)
    window.session.setup.replace_all(_SHOWCASE)
    speed_ups = [last_frame(_run(window)).speed_up or 0 for _ in range(_REPEATS)]
    window.session.jobs.shut_down(10)
    with tempfile.TemporaryDirectory() as folder:
        (prompts := Path(folder) / "prompts.txt").write_text(_SHOWCASE.prompt)
        command = [sys.executable, "main.py", "bench", *_SHOWCASE_FLAGS, "--prompts", str(prompts)]
        bench = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["mean_speed_up"]
    print(f"in the window: {', '.join(f'{each:.2f}' for each in speed_ups)}; bench: {bench:.2f}")
    for name, reference in (("their median", statistics.median(speed_ups)), ("bench's", bench)):
        print(f"at most {max(abs(each / reference - 1) for each in speed_ups):.1%} from {name}")


if __name__ == "__main__":
    benchmarks = {"launch": launch, "start": quick_start, "playback": playback, "live": live, "speed-up": speed_up}
    if sys.argv[1] == "first-token":
        first_token(sys.argv[2])
    elif sys.argv[1] == "first":
        first(sys.argv[2:])
    else:
        benchmarks[sys.argv[1]]()
