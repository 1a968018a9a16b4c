"""Checks tune's flags on llama-server against settings that people pick by hand, on prompts that it didn't see.

    draftscope tune --target T.gguf --llama-server BIN --json > tuned.json
    python -m scripts.bench_tune BIN T.gguf DRAFT.gguf tuned.json timings.json

Every setting has a server of its own, and they take turns reply by reply, since a machine's speed can drift by half
within a minute. The speeds are the servers' own, and are saved as they come.
"""

import argparse
import json
import statistics
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer
from scripts.check_llama_server import post

BY_HAND = {"K 3, P 0": (3, 0), "K 7, P 0.5": (7, 0.5), "K 16, P 0.75": (16, 0.75)}
PROMPTS = (
    "Write a Python function that returns the n largest numbers of a list.",
    "Fix the grammar and return the whole text:\n\nThe ferry leave every hour from the north pier, and tickets is sold "
    "on board. Bicycles travels free, but dogs must be keeped on a lead at all time.",
    "Why do ships made of steel float?",
    "A shop sells 3 pens for 4.50 dollars. What do 8 pens cost? Work step by step.",
    "Write a short story about a baker who works at night.",
)


def seconds_a_token(server: LaunchedServer, prompt: str, tokens: int) -> float:
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "max_tokens": tokens}
    timings = json.loads(post(f"{server.url}/v1/chat/completions", server.api_key, body))["timings"]
    return float(timings["predicted_ms"] / 1000 / (timings["predicted_n"] - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("binary", "target", "draft", "tuned", "timings"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--tokens", type=int, default=48)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="NAME")
    options = parser.parse_args()
    variants = {"plain": [], "tuned": json.loads(options.tuned.read_text().splitlines()[-1])["flags"]["llama.cpp"]}
    for name, (k, p_min) in BY_HAND.items():
        limits = ["--spec-draft-n-max", str(k), "--spec-draft-p-min", str(p_min)]
        variants[name] = ["-md", str(options.draft), "--spec-type", "draft-simple", *limits]
    names = [name for name in variants if name not in options.leave_out]

    timings: dict[str, list[list[float]]] = {name: [[] for _ in range(options.repeats)] for name in names}
    with ExitStack() as stack:
        common = ["-m", str(options.target), "-c", "1024", "-np", "1"]
        servers = {name: stack.enter_context(LaunchedServer(options.binary, common + variants[name])) for name in names}
        for server in servers.values():
            server.wait_until_ready(Monitor())
        for turn, (prompt, repeat) in enumerate(product(PROMPTS, range(options.repeats))):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                timings[name][repeat].append(seconds_a_token(servers[name], prompt, options.tokens))
            options.timings.write_text(json.dumps(timings))
    for name in names:
        speeds = [1 / statistics.fmean(seconds) for seconds in timings[name]]
        print(f"{name:14} {statistics.median(speeds):6.2f} tokens/s ({min(speeds):.2f} to {max(speeds):.2f})")


if __name__ == "__main__":
    main()
