"""Compares the llama.cpp back end with llama-server on the same files: the output, and the speed.

    python -m scripts.bench_gguf --llama-server PATH --target A.gguf --draft-model B.gguf --out rows.jsonl

All contenders stay loaded and take turns on each prompt, forwards and then backwards, since a machine's speed drifts.
Each result is appended to the file at once, and the table covers all that the file holds for this target.
"""

import argparse
import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch
from msgspec.structs import replace

from app.engine.engine import Engine
from app.engine.request import Request
from app.progress import Monitor
from app.settings.prompts.sets import benchmark_prompts
from app.settings.schema import Settings
from app.trace.events import Prefill
from app.trace.metrics import first_difference
from app.trace.trace import Trace

Row = dict[str, Any]

SERVER_PLAIN, PLAIN, AUTOMATIC = "llama-server plain", "Draftscope plain", "Draftscope automatic k"
SERVER_SETTINGS = ((3, 0.0), (7, 0.5), (16, 0.75))


def _ask(url: str, body: Row | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, data, {"Content-Type": "application/json"})) as response:
        return json.load(response)


@contextmanager
def _server(command: list[str]) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "-c", "1024", "-t", str(torch.get_num_threads())]
    process = subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{port}"
    try:
        while process.poll() is None:
            with suppress(OSError):
                _ask(f"{url}/health")
                break
            time.sleep(0.2)
        else:
            raise SystemExit(f"This ended with status {process.returncode}: {' '.join(command)}")
        yield url
    finally:
        process.kill()
        process.wait()


def _theirs(url: str, settings: Settings) -> Row:
    """The server applies the chat template and tokenizes by itself. Its clock starts at the first token, as ours."""
    prompt = _ask(f"{url}/apply-template", {"messages": settings.messages()})["prompt"]
    body = {"prompt": prompt, "n_predict": settings.max_new_tokens, "temperature": 0, "cache_prompt": False}
    reply = _ask(f"{url}/completion", body | {"return_tokens": True})
    return {"tokens": reply["tokens"], "seconds": reply["timings"]["predicted_ms"] / 1000}


def _ours(engine: Engine, settings: Settings) -> Row:
    """By the wall clock, so that building the trace counts too."""
    events = []
    for event in engine.run(Request(settings), Monitor()):
        events.append(event)
        if isinstance(event, Prefill):
            start = time.perf_counter()
    seconds, trace = time.perf_counter() - start, Trace.of(events)
    outputs = [trace.output_behind(trace.locate(position)) for position in range(len(trace.tokens))]
    return {
        "tokens": list(trace.tokens),
        "seconds": seconds,
        "margins": [output.margin if output else None for output in outputs],
        "rounding_margin": trace.header.target.rounding_margin,
        "drafted": trace.totals[-1].drafted,
        "accepted": trace.totals[-1].accepted,
    }


def _contenders(options: argparse.Namespace, stack: ExitStack) -> dict[str, Callable[[Settings], Row]]:
    engine = Engine()
    stack.callback(engine.models.close)
    plain = [options.llama_server, "-m", options.target]
    contenders: dict[str, Callable[[Settings], Row]] = {
        SERVER_PLAIN: partial(_theirs, stack.enter_context(_server(plain))),
        PLAIN: lambda settings: _ours(engine, settings.without_guesses()),
    }
    if options.output_only:
        return contenders | {"Draftscope k = 4": lambda settings: _ours(engine, replace(settings, k=4))}
    contenders[AUTOMATIC] = partial(_ours, engine)
    for k, p in SERVER_SETTINGS:
        drafting = ["-md", options.draft_model, "--spec-type", "draft-simple"]
        url = stack.enter_context(
            _server([*plain, *drafting, "--spec-draft-n-max", str(k), "--spec-draft-p-min", str(p)])
        )
        contenders[f"llama-server K {k}, P {p:g}"] = partial(_theirs, url)
    return contenders


def _stolen_seconds() -> float:
    """What a virtual machine's host has given to others, which shows a disturbed timing."""
    return float(getattr(psutil.cpu_times(), "steal", 0.0))


def _speed(rows: list[Row]) -> float:
    return float(sum(len(row["tokens"]) - 1 for row in rows) / sum(row["seconds"] for row in rows))


def _difference(row: Row, reference: Row) -> str | None:
    position = first_difference(row["tokens"], reference["tokens"])
    if position is None:
        return None
    margin = f" (margin {row['margins'][position]:.2g} of {row['rounding_margin']:.2g})" if "margins" in row else ""
    return f"{row['kind']} at token {position + 1}{margin}"


def print_table(rows: list[Row], timed: bool) -> None:
    kinds = list(dict.fromkeys(row["kind"] for row in rows))
    plain = {row["prompt"]: row for row in rows if row["contender"] == SERVER_PLAIN}
    print(f"{'tokens a second':24}" + "".join(f"{kind:>8}" for kind in [*kinds, "all"]) if timed else "", end="")
    print("  where the output leaves llama-server's plain one")
    for name in dict.fromkeys(row["contender"] for row in rows):
        own = [row for row in rows if row["contender"] == name and row["prompt"] in plain]
        groups = [*([row for row in own if row["kind"] == kind] for kind in kinds), own] if timed else []
        speeds = "".join(f"{_speed(group):8.2f}" if group else f"{'':8}" for group in groups)
        differences = dict.fromkeys(filter(None, (_difference(row, plain[row["prompt"]]) for row in own)))
        print(f"{name:24}{speeds}  {'; '.join(differences) or 'nowhere'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("--llama-server", "--target", "--draft-model"):
        parser.add_argument(name, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", help="of prompt; by default all five")
    parser.add_argument(
        "--output-only", action="store_true", help="compare the text alone, with k = 4; any machine will do"
    )
    options = parser.parse_args()

    first_of_kind = {prompt.kind: prompt for prompt in reversed(benchmark_prompts())}
    prompts = [first_of_kind[kind] for kind in options.kinds or sorted(first_of_kind)] * options.repeats
    settings = Settings(target=options.target, draft_model=options.draft_model, k="auto", max_new_tokens=options.tokens)
    with ExitStack() as stack, options.out.open("a") as out:
        turns = list(_contenders(options, stack).items())
        for _, contender in turns:  # loads, and measures automatic k's costs
            contender(replace(settings, prompt="Hello", max_new_tokens=3))
        for index, prompt in enumerate(prompts):
            for name, contender in turns[:: -1 if index % 2 else 1]:
                row: Row = {
                    "target": Path(options.target).name,
                    "contender": name,
                    "kind": prompt.kind,
                    "prompt": prompt.text,
                }
                stolen = _stolen_seconds()
                row |= contender(prompt.applied_to(settings))
                print(json.dumps(row | {"stolen_seconds": _stolen_seconds() - stolen}), file=out, flush=True)
    rows = [json.loads(line) for line in options.out.read_text().splitlines()]
    print_table([row for row in rows if row["target"] == Path(options.target).name], timed=not options.output_only)


if __name__ == "__main__":
    main()
