"""Remakes the bundled recordings and lab results from real runs. Run nothing else meanwhile.

python -m scripts.remake_recordings [NAME ...]
"""

import sys
from collections import deque

import msgspec
from msgspec.structs import replace

from app.cli.console import ProgressLine, monitored
from app.engine.engine import Engine
from app.engine.request import Request
from app.experiments.lab import EXPERIMENTS
from app.experiments.results import BENCHMARK_TOKENS, Plan
from app.library.recordings import TITLES, recording_path
from app.settings.presets import preset_named
from app.settings.prompts import benchmark_prompts
from app.storage.files import write_atomically
from app.storage.paths import RESOURCES
from app.trace.cursor import last_frame
from app.trace.file import save_trace

PROMPTS = benchmark_prompts()
CODE, EDIT, EXPLAIN, STORY = (PROMPTS[index].text for index in (0, 3, 4, 8))
SHOWCASE = replace(preset_named("showcase").settings, prompt=CODE, k=4, max_new_tokens=96)
SMALL = replace(preset_named("mtp").settings, prompt=CODE, max_new_tokens=96)

RECORDINGS = {
    "code": replace(SHOWCASE, k=5),
    "plain": replace(SHOWCASE, drafter="none"),
    "oracle": replace(SHOWCASE, drafter="oracle", k=5),
    "blind": replace(SHOWCASE, drafter="blind", k=11, max_new_tokens=32),
    "story": replace(SHOWCASE, prompt=STORY),
    "tree": replace(SHOWCASE, prompt=STORY, k=3, branches=2, tree_nodes=7),
    "sampling": replace(SHOWCASE, prompt=EXPLAIN, temperature=0.8, top_k=40, seed=1),
    "lookup": replace(SHOWCASE, prompt=EDIT, drafter="lookup", k=5),
    "mtp": replace(SMALL, k=1),
    "mtp-deep": replace(SMALL, k=3),
    "light": replace(SMALL, drafter="model", k=3),
}

_LARGE = Plan(replace(preset_named("showcase").settings, max_new_tokens=BENCHMARK_TOKENS), PROMPTS)
# The light preset's target has an MTP head too, so every kind of drafter can be compared on it.
_SMALL = Plan(replace(preset_named("light").settings, max_new_tokens=BENCHMARK_TOKENS), PROMPTS)
RESULTS = {
    "depth": replace(_SMALL, settings=replace(_SMALL.settings, drafter="mtp")),
    "drafters": _SMALL,
    "lossless": _SMALL,
    "lossless-broken": replace(_SMALL, accept_all=True),
    "sweep": _LARGE,
    "width": _LARGE,
}


def main(names: list[str]) -> None:
    engine = Engine()
    with monitored(ProgressLine()) as monitor:
        for name in names or [*RECORDINGS, *RESULTS]:
            if name in RECORDINGS:
                trace = engine.trace(Request(RECORDINGS[name], baseline=True, title=TITLES[name]), monitor)
                save_trace(trace, recording_path(name))
                print(f"{name}: speed-up {last_frame(trace).speed_up:.2f}", flush=True)
            else:
                [result] = deque(EXPERIMENTS[name.removesuffix("-broken")](engine, RESULTS[name], monitor), maxlen=1)
                write_atomically(RESOURCES / "lab" / f"{name}.json", msgspec.json.encode(result) + b"\n")
                print(f"{name}: {result.conclusion}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
