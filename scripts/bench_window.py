"""What the window costs. Run nothing else meanwhile.

python -m scripts.bench_window launch | stepping | live [REPEATS]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, pairwise
from pathlib import Path

import psutil
from msgspec.structs import replace
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from app.library.recordings import recording_path
from app.settings.presets import preset_named
from app.settings.prompts import benchmark_prompts
from app.trace.events import End, Pieces
from app.trace.file import load_trace, save_trace
from app.trace.trace import Trace
from scripts.driving import open_window, wait
from widgets.shell.playback import REAL_TIME

_TICK_S = 0.016
_EXIT_ON_FIRST_PAINT = """
import os, main, widgets.controls.view_widget as canvas
paint = canvas.TextCanvas.paintEvent
canvas.TextCanvas.paintEvent = lambda *arguments: (paint(*arguments), os._exit(0))
main.main()
"""


def launch() -> None:
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", _EXIT_ON_FIRST_PAINT], check=True)
        seconds.append(time.perf_counter() - start)
    print(f"launch to first paint: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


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


def stepping() -> None:
    window = open_window()
    with tempfile.TemporaryDirectory() as folder:
        save_trace(_long_trace(10_000), path := Path(folder) / "long.jsonl")
        start = time.perf_counter()
        window.filing.open(path)
        QApplication.processEvents()
        print(f"opening {path.stat().st_size / 1e6:.1f} MB: {time.perf_counter() - start:.2f} s")
    last = window.playback.trace.steps - 1
    walks = {
        "steps at the start": range(2, 122),
        "steps at the end": range(last - 120, last),
        "jumps": [(index * 7919) % last for index in range(120)],
    }
    for name, steps in walks.items():
        times = []
        for step in steps:
            start = time.perf_counter()
            window.playback.move(lambda frame, step=step: step)  # type: ignore[misc]
            for _ in range(3):  # a chart's repaint is posted by its scene's update, which is itself posted
                QApplication.processEvents()
            times.append((time.perf_counter() - start) * 1000)
        print(
            f"{name}: median {statistics.median(times):.1f} ms, "
            f"95% {sorted(times)[113]:.1f} ms, slowest {max(times):.1f} ms"
        )


def _lateness(ticks: list[float]) -> str:
    late = sorted((after - before - _TICK_S) * 1000 for before, after in pairwise(ticks))
    return f"99% of ticks under {late[int(len(late) * 0.99)]:.0f} ms late, worst {late[-1]:.0f} ms"


def live() -> None:
    """The same job in turns with the window at work and with it asleep, which is the command line's case."""
    from app.engine.request import Request
    from app.engine.worker import run_job

    window, ticks, peak = open_window(), list[float](), [0]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if window.jobs.live is None:
            peak[0] = max(peak[0], psutil.Process().memory_info().rss)

    timer = QTimer(window, interval=round(_TICK_S * 1000), timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    settings = replace(preset_named("showcase").settings, prompt=benchmark_prompts()[0].text, max_new_tokens=96)
    window.setup.set_settings(settings)
    window.setup.baseline.setChecked(False)
    imports = []  # the ticks until the weights start to load
    window.jobs.progressed.connect(
        lambda progress: imports.append(len(ticks)) if progress.fraction is not None else None
    )
    window.running.run()
    wait(lambda: window.jobs.live or not window.jobs.busy)
    print(f"Run to decoding, imports included: {ticks[-1] - ticks[0]:.1f} s, peak {peak[0] / 1e9:.2f} GB")
    print(f"importing: {_lateness(ticks[: imports[0]])}\nloading weights: {_lateness(ticks[imports[0] :])}")
    wait(lambda: not window.jobs.busy)

    speeds: dict[str, list[float]] = {"asleep": [], "reading pace": [], "real time": []}
    for _ in range(int(sys.argv[2]) if sys.argv[2:] else 4):
        for name, measured in speeds.items():
            window.playback.set_pace(REAL_TIME if name == "real time" else 1)
            timer.stop()
            ticks.clear()
            window.jobs.start(run_job(Request(settings)))
            if name == "asleep":
                while any(thread.is_alive() for thread in window.jobs.worker.threads):
                    time.sleep(0.5)
            elif not measured:
                timer.start()
            wait(lambda: not window.jobs.busy, seconds=0.25)
            measured.append(window.playback.trace.totals[-1].tokens_per_s or 0.0)
            if ticks:
                print(f"decoding, {name}: {_lateness(ticks)}")
    for name, measured in speeds.items():
        share = statistics.median(ours / asleep for ours, asleep in zip(measured, speeds["asleep"], strict=True))
        print(f"{name}: {' '.join(f'{speed:.1f}' for speed in measured)} tokens/s, {share:.0%} of asleep")


if __name__ == "__main__":
    {"launch": launch, "stepping": stepping, "live": live}[sys.argv[1]]()
