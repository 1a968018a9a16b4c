"""Checks against a real llama-server that rebuilt rounds add up to the totals in the server's own log.

    python -m scripts.check_llama_server PATH/TO/llama-server [--record tests/app/servers/streams]

The target is SmolLM2 135M in Q8_0, converted here. The draft model is the same in Q4_0, so some guesses are wrong.
It also checks that the server's own sampling flags alter no run, and that part of a character ends none.
"""

import argparse
import json
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf

from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer
from draftscope.app.servers.llama_fields import completion_fields
from draftscope.app.servers.runs import server_run
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.trace import Trace
from scripts.relayed import post, watched
from scripts.small_gguf import convert

EMOJI = "😀🎉 你好，世界 🚀龘 "  # noqa: RUF001
DRAFTERS = {
    "model": ["--spec-type", "draft-simple", "--spec-draft-n-max", "2", "--spec-draft-p-min", "0"],
    "ngram": ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "2"],
}
OWN_SAMPLING = {
    "--presence-penalty": "1.5",
    "--frequency-penalty": "1",
    "--repeat-last-n": "2",
    "--dry-multiplier": "2",
    "--xtc-probability": "1",
    "--typical": "0.2",
    "--top-nsigma": "0.5",
    "--dynatemp-range": "2",
    "--mirostat": "2",
    "--logit-bias": "100+30",
}
_FINAL_FIELDS = ["content", "tokens", "stop", "stop_type", "truncated", "model", "timings"]


def logged_totals(server: LaunchedServer, replies: int) -> tuple[int, int, int]:
    """Tokens, drafted and accepted, of the latest of so many replies."""
    deadline = time.monotonic() + 10
    while server.log().count("stop processing") < replies and time.monotonic() < deadline:
        time.sleep(0.05)
    report = server.log().rpartition("prompt eval time")[2]
    tokens = re.search(r"eval time.*/ *(\d+) tokens", report)
    drafts = re.search(r"(\d+) accepted / *(\d+) generated", report)
    assert tokens, "the server's log has no totals"
    return int(tokens[1]), int(drafts[2]) if drafts else 0, int(drafts[1]) if drafts else 0


def chat_body(tokens: int) -> dict[str, Any]:
    """A chat whose reply is begun for it, since so small a model wouldn't write emoji by itself."""
    turns = [{"role": "user", "content": f"Repeat: {EMOJI}"}, {"role": "assistant", "content": EMOJI * 3 + EMOJI[0]}]
    return {"messages": turns, "temperature": 0, "max_tokens": tokens, "stream": True}


def traces(server: LaunchedServer, tokens: int, folder: Path) -> Iterator[tuple[str, Trace]]:
    base = Settings(server=server.url, max_new_tokens=tokens)
    cases = [(prompt.kind, prompt.applied_to(base)) for prompt in benchmark_prompts()]
    for kind, settings in [*cases, ("emoji", base.with_values({"prompt": (EMOJI * 3).strip(), "raw": True}))]:
        yield kind, Trace.of(server_run(Request(settings), Monitor(), server.api_key))
    chats = {"emoji, relayed": chat_body(tokens), "not streamed": chat_body(tokens) | {"stream": False}}
    yield from zip(chats, map(load_trace, watched(server.url, server.api_key, chats.values(), folder)), strict=True)


def check(server: LaunchedServer, drafter: str, tokens: int, folder: Path) -> bool:
    agreed = True
    drafted = 0
    rejected = 0
    for replies, (kind, trace) in enumerate(traces(server, tokens, folder), 1):
        totals = trace.totals[-1]
        told = logged_totals(server, replies)
        figures = run_figures(trace)
        rebuilt = (figures.tokens, figures.drafted, figures.accepted)
        same = rebuilt == told and trace.text_of(trace.tokens) == trace.text
        merged = sum(round_.drafted.merged for round_ in trace.rounds)
        print(
            f"{drafter:6} {kind:15} rebuilt {rebuilt!s:14} server {told!s:14} {merged} merged",
            "" if same else "DIFFERS",
        )
        agreed &= same
        drafted += totals.drafted
        rejected += totals.rejected
    if not 0 < rejected < drafted:
        print(f"{drafter}: {rejected} of {drafted} guesses were rejected, which checks too little")
    return agreed and 0 < rejected < drafted


def sampled_replies(server: LaunchedServer, tokens: int) -> list[str]:
    greedy = Settings(server=server.url, prompt="Name five trees.", max_new_tokens=tokens, repetition_penalty=1.2)
    runs = [greedy, greedy.with_values({"temperature": 0.8, "top_p": 0.9})]
    return [Trace.of(server_run(Request(settings), Monitor(), server.api_key)).text for settings in runs]


def continue_inside_character(server: LaunchedServer) -> None:
    """Asks as `tune` does of a draft model. Raises if the server fails on the lone byte."""
    text = json.loads(post(f"{server.url}/tokenize", server.api_key, {"content": EMOJI * 3 + EMOJI[0]}))["tokens"]
    body = {"prompt": text[:-1], "n_predict": 1, "temperature": 0} | completion_fields(Settings(), len(text))
    post(f"{server.url}/completion", server.api_key, body)


def check_sampling(binary: Path, common: list[str], tokens: int) -> bool:
    replies = []
    for flags in ([], [word for flag in OWN_SAMPLING.items() for word in flag]):
        with LaunchedServer(binary, [*common, *flags]) as server:
            server.wait_until_ready(Monitor())
            replies.append(sampled_replies(server, tokens))
            continue_inside_character(server)
    same = replies[0] == replies[1]
    print("replies with the server's own sampling flags:", "the same" if same else f"DIFFER {replies}")
    return same


def record(server: LaunchedServer, drafter: str, folder: Path) -> None:
    """Saves the streams that the tests replay."""
    details = {"timings_per_token": True, "stream": True, "temperature": 0}
    edit = [{"role": "user", "content": "Repeat this sentence: The cat sat on the mat and the dog sat on the log."}]
    requests = {
        "native": ("/completion", {"prompt": (EMOJI * 3).strip(), "n_predict": 24, "return_tokens": True}),
        "chat": ("/v1/chat/completions", {"messages": edit, "max_tokens": 24}),
    }
    if drafter == "model":  # a stop word inside a round, so that the server counts guesses past the reply's end
        count = [
            {"role": "user", "content": "Count from 1 to 20, with commas."},
            {"role": "assistant", "content": "1, 2, 3,"},
        ]
        requests["stop"] = ("/v1/chat/completions", {"messages": count, "max_tokens": 48, "stop": ["9"]})
    for name, (path, body) in requests.items():
        stream = post(server.url + path, server.api_key, body | details | {"response_fields": _FINAL_FIELDS})
        (folder / f"{drafter}-{name}.sse").write_bytes(stream)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--tokens", type=int, default=24)
    parser.add_argument("--threads", default="2")
    parser.add_argument("--record", type=Path, metavar="DIR", help="Only save the streams that the tests replay.")
    options = parser.parse_args()
    agreed = True
    with tempfile.TemporaryDirectory() as name:
        target = Path(name) / "target.gguf"
        draft = Path(name) / "draft.gguf"
        convert(target, gguf.GGMLQuantizationType.Q8_0)
        convert(draft, gguf.GGMLQuantizationType.Q4_0)
        common = ["-m", str(target), "--alias", "SmolLM2-135M", "-c", "1024", "-np", "1", "-t", options.threads]
        for drafter, flags in DRAFTERS.items():
            model = ["-md", str(draft)] if drafter == "model" else []
            with LaunchedServer(options.binary, [*common, *flags, *model]) as server:
                server.wait_until_ready(Monitor())
                if options.record:
                    record(server, drafter, options.record)
                else:
                    agreed &= check(server, drafter, options.tokens, Path(name))
        if not options.record:
            agreed &= check_sampling(options.binary, common, options.tokens)
    return 0 if agreed else 1


if __name__ == "__main__":
    raise SystemExit(main())
