"""Runs `run`, its race and `watch` against a real mlx-lm and a real Ollama, which it starts on free ports.

    python -m scripts.check_engines --mlx-lm PATH/TO/mlx_lm.server --ollama PATH/TO/ollama --gguf SMALL.gguf

mlx-lm's inferred rounds are compared with the `from_draft` of the very tokens that it wrote. It prints a JSON
object for each check, and exits with 1 if one fails. Nothing is downloaded, and no store of Ollama's is touched.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from draftscope.app.analysis.summary import summarize
from draftscope.app.engine.request import Request
from draftscope.app.processes.child import ChildProcess
from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LOOPBACK, free_port
from draftscope.app.servers.messages import Listening, ReplyEnded
from draftscope.app.servers.runs import server_run
from draftscope.app.servers.watch import watch
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.trace import Trace
from scripts.relayed import OPENER

Finding = dict[str, Any]  # with `passed`
_GUESSES = 3
_LEAST_RIGHT = 0.98
_START_SECONDS = 120
# mlx-lm's server, for its own Python. It also notes each reply's tokens: their texts, and which were guesses.
_TELLING_SERVER = """
import json, os
from mlx_lm import server
generate = server.stream_generate
def telling(**arguments):
    tokens = []
    for each in generate(**arguments):
        tokens.append((each.text, each.from_draft))
        if each.finish_reason and arguments["draft_model"] and len(tokens) > 1:
            with open(os.environ["TRUTH"], "w") as file:
                json.dump(tokens, file)
        yield each
server.stream_generate = telling
server.main()
"""


@contextmanager
def serving(command: Sequence[str], variables: dict[str, str], url: str) -> Iterator[None]:
    with closing(ChildProcess(command, os.environ | variables)) as process:
        deadline = time.monotonic() + _START_SECONDS
        while True:
            with suppress(OSError), OPENER.open(f"{url}/v1/models", timeout=5):
                break
            if not process.alive or time.monotonic() > deadline:
                sys.exit(f"{command[0]} didn't start:\n{process.log(2000)}")
            time.sleep(0.2)
        yield


def run(url: str, prompt: str, tokens: int, baseline: bool = False, **more: Any) -> Trace:
    settings = Settings(server=url, prompt=prompt, max_new_tokens=tokens, **more)
    return Trace.of(server_run(Request(settings, baseline), Monitor()))


def described(trace: Trace) -> Finding:
    summary = summarize(trace)
    figures = {name: summary[name] for name in ("tokens", "tokens_per_round", "tokens_per_s", "speed_up", "notes")}
    arrivals = trace.end.arrivals if trace.end else None
    return {
        "kind": trace.header.target.kernel,
        "rounds_inferred": trace.rounds_inferred,
        "arrivals": arrivals,
    } | figures


def streamed(url: str, model: str, prompt: str, tokens: int) -> list[tuple[float, Any]]:
    """A chat's chunks as a client gets them, each with its arrival."""
    body = {"model": model, "messages": [{"role": "user", "content": prompt}], "max_tokens": tokens}
    data = json.dumps(body | {"stream": True, "temperature": 0}).encode()
    sent = time.perf_counter()
    with OPENER.open(f"{url}/v1/chat/completions", data) as response:
        lines = [(time.perf_counter() - sent, line) for line in response]
    return [(arrived, json.loads(line[6:])) for arrived, line in lines if line.startswith(b"data: {")]


def check_watch(url: str, model: str, prompt: str, tokens: int, speculates: bool) -> Finding:
    """The client is to get what it would get directly, and the trace is to have its text and count its tokens."""
    monitor = Monitor()
    with tempfile.TemporaryDirectory() as folder, closing(watch(url, 0, Path(folder), monitor)) as messages:
        relay = next(each for each in messages if isinstance(each, Listening))
        relayed = [chunk for _, chunk in streamed(relay.url.removesuffix("/v1"), model, prompt, tokens)]
        ended = next(each for each in messages if isinstance(each, ReplyEnded))
        assert ended.path is not None
        trace = load_trace(ended.path)
    direct = [chunk for _, chunk in streamed(url, model, prompt, tokens)]
    unchanged = [(set(each), each["choices"]) for each in relayed] == [(set(each), each["choices"]) for each in direct]
    text = "".join(each["choices"][0]["delta"].get("content", "") for each in direct)
    finding = {"check": "watch", "unchanged": unchanged} | described(trace)
    return finding | {"passed": unchanged and trace.text == text and trace.rounds_inferred == speculates}


def check_plain(url: str, prompt: str, tokens: int) -> Finding:
    """A server that doesn't speculate is to show no rounds, and its race is to be refused in a note."""
    trace = run(url, prompt, tokens, baseline=True)
    refused = trace.baseline is None and any("race" in note for note in trace.header.notes)
    return {"check": "plain"} | described(trace) | {"passed": refused and not trace.rounds_inferred}


def check_sampling(url: str, prompt: str, tokens: int) -> Finding:
    """A seed is to fix the text, and a top-k of 1 is to make it the greedy one."""
    first, again, other = (run(url, prompt, tokens, temperature=1.5, seed=seed).text for seed in (1, 1, 2))
    narrowed = run(url, prompt, tokens, temperature=1.5, top_k=1).text == run(url, prompt, tokens).text
    seeded = first == again != other
    return {"check": "sampling", "seed": seeded, "top_k": narrowed, "passed": seeded and narrowed}


def true_rounds(tokens: Sequence[tuple[str, bool]]) -> set[tuple[int, int]]:
    """Where each round of several tokens lies in the text. The first isn't among them: it came with the prefill."""
    offsets = list(accumulate(len(text.encode()) for text, _ in tokens))
    ends = sorted({index for index, (_, guessed) in enumerate(tokens) if not guessed} | {len(tokens) - 1})
    return {(offsets[before], offsets[end]) for before, end in pairwise(ends) if end - before > 1}


def inferred_rounds(trace: Trace) -> set[tuple[int, int]]:
    offsets = [0, *accumulate(len(trace.pieces[token]) for token in trace.tokens)]
    timed = (
        index for index, round_ in enumerate(trace.rounds) if round_.drafted.inferred and not round_.drafted.untimed
    )
    places = ((trace.tokens_after(index), trace.tokens_after(index + 1)) for index in timed)
    return {(offsets[start], offsets[stop]) for start, stop in places if stop - start > 1}


def check_races(url: str, prompts: Sequence[str], tokens: int, told: Path) -> Iterator[Finding]:
    """Each race after the first also shows that the one before left speculation on."""
    right = total = wrong = 0
    missed = []
    for prompt in prompts:
        trace = run(url, prompt, tokens, baseline=True)
        same = trace.baseline is not None and summarize(trace)["baseline"]["same_output"]
        yield {"check": "race", "same_output": same} | described(trace) | {"passed": trace.baseline is not None}
        truth = true_rounds(json.loads(told.read_text()))
        inferred = inferred_rounds(trace)
        right += len(truth & inferred)
        total += len(truth)
        wrong += len(inferred - truth)
        missed += [trace.text.encode()[start:stop].decode(errors="replace") for start, stop in sorted(truth - inferred)]
    passed = total > 0 and right >= _LEAST_RIGHT * total
    counts = {"of_several_tokens": total, "right": right, "wrong": wrong, "missed": missed}
    yield {"check": "rounds"} | counts | {"passed": passed}


def check_mlx_lm(options: argparse.Namespace, prompts: Sequence[str]) -> Iterator[Finding]:
    for drafting in (["--draft-model", options.draft, "--num-draft-tokens", str(_GUESSES)], []):
        port = free_port()
        url = f"http://{LOOPBACK}:{port}"
        arguments = ["--model", options.target, "--host", LOOPBACK, "--port", str(port), *drafting]
        command = [str(options.mlx_lm.with_name("python")), "-c", _TELLING_SERVER, *arguments]
        with (
            tempfile.TemporaryDirectory() as folder,
            serving(command, {"HF_HUB_OFFLINE": "1", "TRUTH": f"{folder}/truth"}, url),
        ):
            if drafting:
                yield from check_races(url, prompts, options.tokens, Path(folder, "truth"))
            else:
                yield check_plain(url, prompts[0], options.tokens)
                yield check_sampling(url, prompts[0], 8)
            yield check_watch(url, "default_model", prompts[0], options.tokens, bool(drafting))
            if options.record:
                record(options, "mlx-lm-draft" if drafting else "mlx-lm-plain", url, "default_model", prompts[0])


def check_ollama(options: argparse.Namespace, prompts: Sequence[str]) -> Iterator[Finding]:
    host = f"{LOOPBACK}:{free_port()}"
    url = f"http://{host}"
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "OLLAMA_MODELS": f"{home}/models", "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
        modelfile = Path(home, "Modelfile")
        modelfile.write_text(f"FROM {options.gguf.absolute()}\nPARAMETER num_thread {options.threads}\n")
        with serving([str(options.ollama), "serve"], variables, url):
            create = [options.ollama, "create", "small", "-f", modelfile]
            subprocess.run(create, env=os.environ | variables, capture_output=True, check=True)
            yield from (check_plain(url, prompt, options.tokens) for prompt in prompts)
            yield check_watch(url, "small", prompts[0], options.tokens, speculates=False)
            yield check_sampling(url, prompts[0], 8)
            if options.record:
                record(options, "ollama-plain", url, "small", prompts[0])


def record(options: argparse.Namespace, name: str, url: str, model: str, prompt: str) -> None:
    chunks = streamed(url, model, prompt, options.tokens)
    options.record.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps({"arrived": round(arrived, 6), "chunk": chunk}) + "\n" for arrived, chunk in chunks)
    (options.record / f"{name}.jsonl").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mlx-lm", type=Path, help="mlx_lm.server, with its Python beside it")
    parser.add_argument("--target", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="for mlx-lm")
    parser.add_argument("--draft", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="for mlx-lm")
    parser.add_argument("--ollama", type=Path)
    parser.add_argument("--gguf", type=Path, help="a model without a drafter, for Ollama")
    parser.add_argument("--threads", type=int, default=2, help="for Ollama")
    parser.add_argument("--prompts", type=int, default=4, help="how many of the benchmark's")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--record", type=Path, metavar="FOLDER", help="save a stream of each, with its arrival times")
    options = parser.parse_args()
    if not (options.mlx_lm or options.ollama) or bool(options.ollama) != bool(options.gguf):
        parser.error("give --mlx-lm, or --ollama with --gguf, or all three")
    prompts = [each.text for each in benchmark_prompts()][: options.prompts]
    passed = True
    for engine, program, check in (("mlx-lm", options.mlx_lm, check_mlx_lm), ("Ollama", options.ollama, check_ollama)):
        for finding in check(options, prompts) if program else ():
            print(json.dumps({"engine": engine} | finding), flush=True)
            passed &= finding["passed"]
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
