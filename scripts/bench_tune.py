"""Checks tune's flags on llama-server against settings that people pick by hand, on prompts that it didn't see.

    draftscope tune --target T.gguf --llama-server BIN --json > tuned.json
    python -m scripts.bench_tune BIN T.gguf DRAFT.gguf tuned.json timings.json

The settings take turns, and the speeds are the server's own. Timings are saved as they come, so it can be resumed.
"""

import argparse
import json
import statistics
from pathlib import Path

from app.progress import Monitor
from app.servers.launch import LaunchedServer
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


def time_replies(binary: Path, arguments: list[str], tokens: int) -> list[float]:
    """Seconds a token, for each prompt."""
    with LaunchedServer(binary, arguments) as server:
        server.wait_until_ready(Monitor())
        seconds = []
        for prompt in PROMPTS:
            body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "max_tokens": tokens}
            timings = json.loads(post(f"{server.url}/v1/chat/completions", server.api_key, body))["timings"]
            seconds.append(timings["predicted_ms"] / 1000 / (timings["predicted_n"] - 1))
    return seconds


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

    timings = json.loads(options.timings.read_text()) if options.timings.exists() else {}
    for repeat in range(options.repeats):
        for name in reversed(names) if repeat % 2 else names:
            if len(timings.setdefault(name, [])) <= repeat:
                arguments = ["-m", str(options.target), "-c", "1024", "-np", "1", *variants[name]]
                timings[name].append(time_replies(options.binary, arguments, options.tokens))
                options.timings.write_text(json.dumps(timings))
    for name in names:
        speeds = [1 / statistics.fmean(seconds) for seconds in timings[name]]
        print(f"{name:14} {statistics.median(speeds):6.2f} tokens/s ({min(speeds):.2f} to {max(speeds):.2f})")


if __name__ == "__main__":
    main()
