"""Makes bundled recordings and lab results from real runs. Run nothing else meanwhile.

python -m scripts.make_recordings NAME ...

Lessons name a recording and a round in it, so one that exists is never replaced. Its header holds its settings.
`five-ways` makes all that the lesson of that name shows: its four recordings, and the sums over all its prompts.
"""

import sys
from collections import deque

import msgspec
from msgspec.structs import replace

from draftscope.app.analysis.five_ways import MEASUREMENT_PATH, five_ways_facts, measurement_of
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.engine.choosing import with_drafter
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.request import Request
from draftscope.app.experiments.interleaving import run_interleaved, share
from draftscope.app.experiments.registry import EXPERIMENTS
from draftscope.app.experiments.request import BENCHMARK_TOKENS, ExperimentRequest
from draftscope.app.library.recordings import TITLES, recording_path
from draftscope.app.progress import Monitor
from draftscope.app.results import BUNDLED_RESULTS
from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.storage.files import write_atomically
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.file import save_trace
from draftscope.app.trace.trace import Trace

PROMPTS = benchmark_prompts()
EDIT, EXPLAIN, STORY = (PROMPTS[index].text for index in (3, 4, 8))
SKY = replace(preset_named("showcase").settings, prompt=EXPLAIN, k=4, max_new_tokens=64)

RECORDINGS = {
    "sky": replace(SKY, max_new_tokens=96),
    "sky-plain": replace(SKY, drafter="none", max_new_tokens=48),
    "sky-one": replace(SKY, k=1, max_new_tokens=48),
    "sky-sampled": replace(SKY, temperature=0.9, top_k=40, seed=2),
    "sky-tree": replace(SKY, k=3, branches=2, tree_nodes=7),
    "sky-oracle": replace(SKY, drafter="oracle"),
    "sky-blind": replace(SKY, drafter="blind", max_new_tokens=24),
    "spelling": replace(SKY, prompt=EDIT, drafter="lookup"),
    "losing": replace(SKY, prompt=STORY, draft_model=preset_named("light").settings.target, draft_int8=False, k=12),
    "sky-mtp": replace(preset_named("mtp").settings, prompt=EXPLAIN, k=1, max_new_tokens=64),
}

_LARGE = ExperimentRequest(replace(preset_named("showcase").settings, max_new_tokens=BENCHMARK_TOKENS), PROMPTS)
# The light preset's target has an MTP head too, so every kind of drafter can be compared on it.
_SMALL = ExperimentRequest(replace(preset_named("light").settings, max_new_tokens=BENCHMARK_TOKENS), PROMPTS)
RESULTS = {
    "depth": replace(_SMALL, settings=replace(_SMALL.settings, drafter="mtp")),
    "drafters": _SMALL,
    "lossless": _SMALL,
    "lossless-broken": replace(_SMALL, accept_all=True),
    "rules": _SMALL,
    "sweep": _LARGE,
    "width": _LARGE,
}

FIVE_WAYS = replace(preset_named("light").settings, k=4, branches=1, max_new_tokens=64)
MEASURED_WAYS = {drafter: with_drafter(FIVE_WAYS, drafter) for drafter in ("lookup", "model", "mtp", "eagle3")}


def record_five_ways(engine: Engine, monitor: Monitor) -> None:
    """Records every drafter and plain decoding, in turns, on each prompt. The runs of one prompt are kept whole."""
    runs: dict[str, list[Trace]] = {drafter: [] for drafter in MEASURED_WAYS}
    for index, prompt in enumerate(PROMPTS):
        variants = [prompt.applied_to(settings) for settings in MEASURED_WAYS.values()]
        traces = run_interleaved(engine, variants, monitor, "Five ways to guess", share(index, len(PROMPTS)))
        for kept, trace in zip(runs.values(), traces, strict=True):
            kept.append(trace)
    for drafter, traces in runs.items():
        name = f"ways-{drafter}"
        trace = next(each for each in traces if each.header.settings.prompt == EXPLAIN)
        save_trace(Trace.of([replace(trace.header, title=TITLES[name]), *trace.events[1:]]), recording_path(name))
    write_atomically(MEASUREMENT_PATH, msgspec.json.encode(measurement_of(runs)) + b"\n")


def main(names: list[str]) -> None:
    engine = Engine()
    with monitored(ProgressLine()) as monitor:
        for name in names:
            if (MEASUREMENT_PATH if name == MEASUREMENT_PATH.stem else recording_path(name)).exists():
                print(f"{name}: exists already; a new recording needs a new name")
            elif name == MEASUREMENT_PATH.stem:
                record_five_ways(engine, monitor)
                print(f"{name}: {five_ways_facts()}", flush=True)
            elif name in RECORDINGS:
                trace = engine.trace(Request(RECORDINGS[name], baseline=True, title=TITLES[name], widths=True), monitor)
                save_trace(trace, recording_path(name))
                print(f"{name}: speed-up {last_frame(trace).speed_up:.2f}", flush=True)
            else:
                experiment = EXPERIMENTS[name.removesuffix("-broken")]
                [result] = deque(experiment.run(engine, RESULTS[name], monitor), maxlen=1)
                write_atomically(BUNDLED_RESULTS / f"{name}.json", msgspec.json.encode(result) + b"\n")
                print(f"{name}: {result.conclusion}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
