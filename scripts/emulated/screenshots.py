"""Takes pictures of the real window from the screen: as it opens, during and after a live run, and in the tour."""

import sys
from pathlib import Path

import torch  # noqa: F401 (on Windows, its DLLs have to load before Qt's)
from msgspec.structs import replace

from draftscope.app.settings.presets import catalogue, preset_named
from scripts.driving import open_window, wait

_LIVE_ROUNDS = 3


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    window = open_window()
    session = window.session

    def shoot(name: str) -> None:
        wait(seconds=0.5)
        if not window.screen().grabWindow(window.winId()).save(str(folder / f"{name}.png")):
            sys.exit(f"Can't write to {folder}.")
        print(f"{name}.png", flush=True)

    session.greet()
    shoot("opening")
    prompt = catalogue().examples[0].prompt
    session.setup.replace_all(replace(preset_named("light").settings, prompt=prompt, max_new_tokens=64))
    window.prompt_bar.run.click()
    wait(lambda: not session.jobs.busy or (session.runner.live and session.runner.live.whole_rounds >= _LIVE_ROUNDS))
    shoot("live")
    wait(lambda: not session.jobs.busy)
    trace = session.playback.trace
    session.playback.move(lambda frame: trace.steps - 1, jump=True)
    shoot("finished")
    if session.runner.loaded_target != trace.header.settings.target or not trace.baseline:
        sys.exit(f"The run failed: {session.notices.current}")
    print(f"{trace.header.target.kernel}; same as plain: {trace.baseline.token_ids == trace.tokens}")
    session.lesson.start_tour()
    shoot("tour")
    window.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
