"""Compares the llama.cpp back end with llama-server on the same files: the output, and the speed.

    python -m scripts.bench_gguf --llama-server PATH --target A.gguf --draft-model B.gguf --out rows.jsonl

A machine's speed can change by a fifth within a second, so all contenders write the same answer side by side, a round
of each in turn, and a server is suspended between its turns. Times are by the wall clock.
Each result is appended to the file at once, and the table covers all that the file holds for this target.
"""

import argparse
import json
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil
import torch
from msgspec.structs import replace

from draftscope.app.engine.engine import Engine
from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.settings.prompts.sets import benchmark_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Committed, Header, Prefill
from draftscope.app.trace.metrics import first_difference
from draftscope.app.trace.trace import Trace

Row = dict[str, Any]

SERVER_PLAIN = "llama-server plain"
SERVER_SETTINGS = {3: 0.0, 7: 0.5, 16: 0.75}  # K: P

_ENDED = object()


def _post(url: str, body: Row | None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(url, data, {"Content-Type": "application/json"}))


class Server:
    def __init__(self, command: list[str], stack: ExitStack) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        options = ["--host", "127.0.0.1", "--port", str(port), "-c", "1024", "-t", str(torch.get_num_threads())]
        self._process = psutil.Popen([*command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        stack.callback(self._process.kill)
        self._url = f"http://127.0.0.1:{port}"
        while self._process.poll() is None:
            with suppress(OSError), _post(f"{self._url}/health", None):
                return
            time.sleep(0.2)
        raise SystemExit(f"This ended with status {self._process.returncode}: {' '.join(command)}")

    @contextmanager
    def running(self) -> Iterator[None]:
        self._process.resume()
        yield
        self._process.suspend()

    def answer(self, settings: Settings, row: Row) -> Iterator[None]:
        """Yields as each token arrives. The server applies the chat template and tokenizes by itself."""
        with _post(f"{self._url}/apply-template", settings.conversation.as_openai()) as response:
            body = {"prompt": json.load(response)["prompt"], "n_predict": settings.max_new_tokens, "temperature": 0}
        with _post(f"{self._url}/completion", body | {"cache_prompt": False, "stream": True}) as response:
            for line in response:
                if line.startswith(b"data: ") and (tokens := json.loads(line[6:])["tokens"]):
                    row["tokens"] += tokens
                    yield


class Draftscope:
    running = staticmethod(nullcontext)

    def __init__(self, engine: Engine, **settings: Any) -> None:
        self._engine = engine
        self._settings = settings

    def answer(self, settings: Settings, row: Row) -> Iterator[None]:
        for event in self._engine.run(Request(replace(settings, **self._settings)), Monitor()):
            if isinstance(event, Header):
                trace = Trace(event)
                continue
            trace.append(event)
            if isinstance(event, Prefill | Committed):
                row["tokens"] = list(trace.tokens)
                yield
        outputs = [trace.output_behind(trace.locate(position)) for position in range(len(trace.tokens))]
        row["margins"] = [output.margin if output else None for output in outputs]
        row["rounding_margin"] = trace.header.target.rounding_margin
        row["drafted"] = trace.totals[-1].drafted
        row["accepted"] = trace.totals[-1].accepted
        row["rounds"] = [
            (len(each.guesses), len(each.path), each.drafted.seconds, each.seconds) for each in trace.rounds
        ]


Contenders = dict[str, Server | Draftscope]


def _contenders(options: argparse.Namespace, stack: ExitStack) -> Contenders:
    engine = Engine()
    stack.callback(engine.models.close)
    plain = [options.llama_server, "-m", options.target]
    contenders: Contenders = {
        SERVER_PLAIN: Server(plain, stack),
        "Draftscope plain": Draftscope(engine, drafter="none"),
    }
    if options.output_only:
        return contenders | {"Draftscope k = 4": Draftscope(engine, k=4)}
    contenders["Draftscope automatic k"] = Draftscope(engine, k="auto")
    for k in () if options.plain_server else options.server_k:
        p = SERVER_SETTINGS[k]
        limits = ["--spec-draft-n-max", str(k), "--spec-draft-p-min", str(p)]
        command = [*plain, "-md", options.draft_model, "--spec-type", "draft-simple", *limits]
        contenders[f"llama-server K {k}, P {p:g}"] = Server(command, stack)
    return contenders


def race(contenders: Contenders, settings: Settings) -> dict[str, Row]:
    """Has the contenders answer in turns.

    Whoever is behind gets the next turn. Each one's seconds are those of its own turns after its first token.
    """
    rows: dict[str, Row] = {name: {"tokens": [], "seconds": 0.0} for name in contenders}
    answers = {name: contender.answer(settings, rows[name]) for name, contender in contenders.items()}
    while answers:
        name = min(answers, key=lambda name: len(rows[name]["tokens"]))
        row = rows[name]
        with contenders[name].running():
            start = time.perf_counter()
            timed = bool(row["tokens"])
            if next(answers[name], _ENDED) is _ENDED:
                del answers[name]
        row["seconds"] += time.perf_counter() - start if timed else 0.0
    return rows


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
    parser.add_argument("--plain-server", action="store_true", help="leave out llama-server's speculative settings")
    parser.add_argument(
        "--server-k", type=int, nargs="+", choices=SERVER_SETTINGS, default=SERVER_SETTINGS, help="race only these"
    )
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the servers are ended too

    first_of_kind = {prompt.kind: prompt for prompt in reversed(benchmark_prompts())}
    prompts = [first_of_kind[kind] for kind in options.kinds or sorted(first_of_kind)] * options.repeats
    settings = Settings(
        target=options.target, draft_model=options.draft_model, backend="llama.cpp", max_new_tokens=options.tokens
    )
    with ExitStack() as stack, options.out.open("a") as out:
        contenders = _contenders(options, stack)
        race(
            contenders, replace(settings, prompt="Hi", raw=True, max_new_tokens=4)
        )  # also measures automatic k's costs
        for prompt in prompts:
            stolen = _stolen_seconds()
            results = race(contenders, prompt.applied_to(settings))
            facts = {"target": Path(options.target).name, "kind": prompt.kind, "prompt": prompt.text}
            for name, row in results.items():
                row |= {"contender": name, "stolen_seconds": _stolen_seconds() - stolen}
                print(json.dumps(facts | row), file=out, flush=True)
    rows = [json.loads(line) for line in options.out.read_text().splitlines()]
    print_table([row for row in rows if row["target"] == Path(options.target).name], timed=not options.output_only)


if __name__ == "__main__":
    main()
