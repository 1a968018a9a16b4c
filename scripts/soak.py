"""Random actions on the real window, reporting memory and threads as it goes.

python -m scripts.soak
"""

import gc
import random
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil
from msgspec.structs import replace

from app.library.recordings import TITLES
from app.settings.presets import preset_named
from app.settings.schema import Settings
from scripts.driving import open_window, wait
from widgets.shell.menus import MOVES
from widgets.shell.window import MainWindow

_KEPT_RUNS = 8


def act(window: MainWindow, rng: random.Random, models: Sequence[Settings], folder: Path) -> None:
    def run() -> None:
        drafter = rng.choice(["model", "model", "lookup", "mtp", "oracle", "none"])
        window.setup.set_settings(replace(window.setup.settings(), drafter=drafter, k=rng.randint(1, 6)))
        window.running.run()

    def what_if() -> None:
        frame = window.playback.frame
        if frame.trace.prefill and frame.trace.header.run_id in window.running.own and not window.jobs.busy:
            window.running.what_if(frame.trace, frame.round_index, frame.trace.header.settings, "ab")

    def trigger(*names: str) -> Callable[[], None]:
        return lambda: window.menus.actions[rng.choice(names)].trigger()

    if window.setup.settings().target not in [each.target for each in models]:
        window.setup.set_settings(models[0])
    saved = folder / "saved.jsonl"
    actions: list[tuple[int, Callable[[], object]]] = [
        (5, run),
        (1, window.jobs.stop),
        (8, trigger(*MOVES, "Play or pause", "Select the next token", "Catch up with a live run")),
        (
            3,
            trigger(
                "Charts",
                "Timeline",
                "Pipeline",
                "Caches",
                "Why this speed?",
                "Attention mask",
                "Compare two runs",
                "Leave",
            ),
        ),
        (1, lambda: window.setup.set_settings(rng.choice(models))),
        (1, what_if),
        (1, lambda: window.filing.open_recording(rng.choice(list(TITLES)))),
        (1, lambda: window.filing.open(saved)),
        (1, lambda: window.filing.save(saved)),
        (1, window.close_run),
    ]
    rng.choices([action for _, action in actions], [weight for weight, _ in actions])[0]()
    while len(window.stage.runs.runs) > _KEPT_RUNS:  # open runs rightly take memory
        window.stage.runs.remove(
            next(run for run in window.stage.runs.runs if run not in (window.playback.trace, window.jobs.live))
        )


def main() -> None:
    window, rng = open_window(), random.Random(0)
    light = replace(preset_named("light").settings, prompt="Count to ten.", max_new_tokens=8)
    models = [light, replace(light, target=light.draft_model)]
    window.setup.set_settings(light)
    window.running.run()
    wait(lambda: not window.jobs.busy)
    with tempfile.TemporaryDirectory() as folder:
        for count in range(1, 501):
            act(window, rng, models, Path(folder))
            wait(seconds=rng.choice([0.01, 0.02, 0.2]))
            if count % 100 == 0:
                wait(lambda: not window.jobs.busy)
                window.setup.set_settings(light)  # the same models are loaded at every reading
                window.running.run()
                wait(lambda: not window.jobs.busy)
                gc.collect()
                megabytes = psutil.Process().memory_info().rss / 1e6
                print(
                    f"{count} actions, {len(window.running.own)} runs: "
                    f"{megabytes:.0f} MB, {threading.active_count()} threads",
                    flush=True,
                )


if __name__ == "__main__":
    main()
