"""Makes the bundled results that the lesson "When it stops paying" shows. Run nothing else meanwhile.

python -m scripts.measure_where_it_stops temperature experts users kernels --folder DIR

`users` only charts the timings that `scripts.check_forecast` has kept. For `kernels`, the folder has the two GGUF
files, as llama.cpp's own tools convert and quantize them.
"""

import argparse
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec.structs import replace

from draftscope.app.analysis.forecast.measured import measured_cases
from draftscope.app.analysis.forecast.temperature import HIT_RATES
from draftscope.app.analysis.labels import counted
from draftscope.app.cli.console import ProgressLine, monitored
from draftscope.app.engine.engine import Engine
from draftscope.app.experiments.interleaving import run_interleaved, share
from draftscope.app.experiments.registry import EXPERIMENTS
from draftscope.app.experiments.request import BENCHMARK_TOKENS, ExperimentRequest
from draftscope.app.library.recordings import recording_path
from draftscope.app.progress import Monitor
from draftscope.app.results import BUNDLED_RESULTS, Result, Series
from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.files import write_atomically
from draftscope.app.storage.measurements import processor_name
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.trace import Trace

TEMPERATURES = (0.0, 0.5, 1.0, 1.5)
RULES = {"rejection": "guesses drawn, with rejection sampling", "argmax": "the drafter's likeliest token as the guess"}
MIXTURE = "ibm-granite/granite-3.1-1b-a400m-instruct"
PASS_WIDTHS = (1, 2, 4, 8, 16)
GGUF_TARGET = "SmolLM2-1.7B-Instruct-Q4_K_M.gguf"
GGUF_DRAFT = "SmolLM2-135M-Instruct-Q8_0.gguf"


def _speed_up(traces: list[Trace]) -> float:
    """Plain decoding's seconds for as many tokens, over the runs' own."""
    plain_seconds = sum(trace.totals[-1].timed_tokens / (trace.plain_speed or 0.0) for trace in traces)
    return plain_seconds / sum(trace.totals[-1].seconds for trace in traces)


def _hit_rate(traces: list[Trace]) -> float:
    return sum(each.totals[-1].accepted for each in traces) / sum(each.totals[-1].judged_positions for each in traces)


def temperature() -> Result:
    """The showcase's pair at every temperature and by both rules, in turns. When greedy, the rules are one."""
    base = replace(preset_named("showcase").settings, k=4, branches=1, max_new_tokens=48)
    ways = [("rejection", 0.0), *((rule, each) for rule in RULES for each in TEMPERATURES[1:])]
    runs: dict[tuple[str, float], list[Trace]] = {way: [] for way in ways}
    engine = Engine()
    prompts = benchmark_prompts()
    for index, prompt in enumerate(prompts):
        settings = replace(prompt.applied_to(base), seed=index, top_k=40)
        variants = [replace(settings, rule=rule, temperature=each) for rule, each in ways]
        traces = run_interleaved(engine, variants, Monitor(), "Temperature", share(index, len(prompts)))
        for way, trace in zip(ways, traces, strict=True):
            runs[way].append(trace)
    runs["argmax", 0.0] = runs["rejection", 0.0]

    def values(figure: Callable[[list[Trace]], float], rule: str) -> list[float]:
        return [round(figure(runs[rule, each]), 3) for each in TEMPERATURES]

    places = list(map(float, range(len(TEMPERATURES))))
    series = [Series(name, places, values(_speed_up, rule), style="bars") for rule, name in RULES.items()]
    for rule in RULES:
        series.append(
            Series(HIT_RATES[rule == "rejection"], list(TEMPERATURES), values(_hit_rate, rule), charted=False)
        )
    return Result(
        experiment="temperature",
        question="What does the temperature do?",
        target=base.target,
        machine=traces[0].header.machine,
        kernel=traces[0].header.target.kernel,
        x_label="temperature",
        y_label="measured speed-up",
        series=series,
        categories=[f"{each:g}" if each else "0: greedy" for each in TEMPERATURES],
        conclusion="Four guesses a round, on the ten benchmark prompts, with top-k 40.",
        of_speed_ups=True,
        complete=True,
    )


def experts() -> Result:
    """How many of a layer's experts a real mixture's router chooses for neighbouring tokens of recorded replies."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MIXTURE)
    model = AutoModelForCausalLM.from_pretrained(MIXTURE, dtype=torch.float32)
    per_token = model.config.num_experts_per_tok
    chosen: list[list[set[int]]] = []  # for each layer and reply, every token's experts

    def note_choice(router: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        [weights] = router.parameters()
        scores = inputs[0].reshape(-1, weights.shape[1]) @ weights.T
        chosen.append([set(row) for row in scores.topk(per_token).indices.tolist()])

    for name, module in model.named_modules():
        if name.endswith(".router"):
            module.register_forward_pre_hook(note_choice)
    for name in ("sky", "code", "story", "spelling"):
        end = load_trace(recording_path(name)).end
        assert end is not None
        with torch.inference_mode():
            model(**tokenizer(end.text, return_tensors="pt"))
    read = [
        fmean(len(set().union(*row[start : start + width])) for row in chosen for start in range(len(row) - width + 1))
        for width in PASS_WIDTHS
    ]
    places = list(map(float, range(len(PASS_WIDTHS))))
    total = model.config.num_local_experts
    return Result(
        experiment="experts",
        question="How many experts does a pass read?",
        target=MIXTURE,
        machine=processor_name(),
        x_label="neighbouring tokens in the pass",
        y_label=f"experts read, of a layer's {total}",
        series=[Series("counted at the router, on average", places, [round(each, 1) for each in read], style="bars")],
        categories=list(map(str, PASS_WIDTHS)),
        conclusion=f"Each token chooses {per_token} of {total} experts, and the pass reads all that any token chose.",
        figures={"experts": total, "experts for a token": per_token},
        complete=True,
    )


def users() -> Result:
    short = min(case.context for case in measured_cases())
    cases = [case for case in measured_cases() if (case.quantization, case.context) == ("F16", short)]
    places = list(map(float, range(len(cases))))
    costs = cases[0].scenario.costs
    return Result(
        experiment="users",
        question="What do more users do?",
        target=costs.target.shape.name,
        machine=costs.machine,
        kernel="llama.cpp F16",
        x_label="",
        y_label="measured speed-up",
        series=[Series("16-bit weights", places, [round(case.speed_up, 2) for case in cases], style="bars")],
        categories=[counted(case.users, "user") for case in cases],
        conclusion=f"{cases[0].k} guesses a round, after a context of about {short} tokens. Medians of three.",
        of_speed_ups=True,
        complete=True,
    )


def kernels(folder: Path) -> Result:
    """The lab's experiment with three guesses a round, on the first benchmark prompt of each kind."""
    models = {"target": str(folder / GGUF_TARGET), "drafter": "model", "draft_model": str(folder / GGUF_DRAFT)}
    settings = Settings(k=3, max_new_tokens=BENCHMARK_TOKENS).with_values(models)
    firsts = {prompt.kind: prompt for prompt in reversed(benchmark_prompts())}
    # The lessons' own question comes first, since the texts on show are the first that changed.
    request = ExperimentRequest(settings, [firsts.pop("explain"), *firsts.values()])
    with monitored(ProgressLine()) as monitor:
        [result] = deque(EXPERIMENTS["kernels"].run(Engine(), request, monitor), maxlen=1)
    return replace(result, target=GGUF_TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description="Makes the results of the lesson “When it stops paying”.")
    parser.add_argument("names", nargs="+", choices=("temperature", "experts", "users", "kernels"))
    parser.add_argument("--folder", type=Path, default=Path(), help=f"has {GGUF_TARGET} and {GGUF_DRAFT}")
    options = parser.parse_args()
    makers: dict[str, Callable[[], Result]] = {
        "temperature": temperature,
        "experts": experts,
        "users": users,
        "kernels": partial(kernels, options.folder),
    }
    for name in options.names:
        result = makers[name]()
        write_atomically(BUNDLED_RESULTS / f"{name}.json", msgspec.json.encode(result) + b"\n")
        print(name, *(f"{each.name}: {each.y}" for each in result.series), result.conclusion, sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
