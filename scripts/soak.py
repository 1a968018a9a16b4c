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

from draftscope.app.library import index
from draftscope.app.library.recordings import TITLES
from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.schema import Settings
from draftscope.widgets.shell.actions.go import MOVES
from draftscope.widgets.shell.window import MainWindow
from scripts.driving import open_window, wait

_KEPT_RUNS = 8


def act(window: MainWindow, rng: random.Random, models: Sequence[Settings], folder: Path) -> None:
    session = window.session
    setup = session.setup
    runs = session.runs

    def run() -> None:
        setup.set(drafter=rng.choice(["model", "model", "lookup", "mtp", "oracle", "none"]), k=rng.randint(1, 6))
        if not session.jobs.busy:
            session.runner.run()

    def what_if() -> None:
        if session.runner.can_branch() and session.playback.trace.header.settings.target == setup.settings.target:
            session.runner.what_if("ab")

    def trigger(*names: str) -> Callable[[], None]:
        return lambda: window.commands[rng.choice(names)].trigger()

    if setup.settings.target not in [each.target for each in models]:
        setup.replace_all(models[0])
    saved = folder / "saved.jsonl"
    actions: list[tuple[int, Callable[[], object]]] = [
        (5, run),
        (1, session.jobs.stop),
        (8, trigger(*MOVES, "play", "next-token", "catch-up")),
        (
            4,
            trigger(
                *["next-picture"] * 4, "side", "mask", "maximize-picture", "page-compare", "page-runs", "leave", "leave"
            ),
        ),
        (1, lambda: setup.replace_all(rng.choice(models))),
        (1, what_if),
        (1, lambda: runs.open_recording(rng.choice(list(TITLES)))),
        (1, lambda: runs.open_file(saved)),
        (1, lambda: runs.save(saved)),
        (1, trigger("close-run")),
    ]
    rng.choices([action for _, action in actions], [weight for weight, _ in actions])[0]()
    for old in runs.open[:-_KEPT_RUNS]:  # open runs rightly take memory
        runs.close(old)


def main() -> None:
    window = open_window()
    rng = random.Random(0)
    light = replace(preset_named("light").settings, prompt="Count to ten.", max_new_tokens=8)
    models = [light, replace(light, target=light.draft_model)]
    window.session.setup.replace_all(light)
    window.session.runner.run()
    wait(lambda: not window.session.jobs.busy)
    with tempfile.TemporaryDirectory() as folder:
        for count in range(1, 501):
            act(window, rng, models, Path(folder))
            wait(seconds=rng.choice([0.01, 0.02, 0.2]))
            if count % 100 == 0:
                wait(lambda: not window.session.jobs.busy)
                window.session.setup.replace_all(light)  # the same models are loaded at every reading
                window.session.runner.run()
                wait(lambda: not window.session.jobs.busy)
                gc.collect()
                megabytes = psutil.Process().memory_info().rss / 1e6
                print(
                    f"{count} actions, {len(list(index.listed()))} runs: "
                    f"{megabytes:.0f} MB, {threading.active_count()} threads",
                    flush=True,
                )


if __name__ == "__main__":
    main()
