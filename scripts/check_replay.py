"""Checks that a replay with a real llama-server's own draft model gives that server's accepted guesses.

    python -m scripts.check_replay PATH/TO/llama-server TARGET.gguf DRAFT.gguf [--p-min 0.75]

Each benchmark prompt is run on the server, and also sent as a chat through the relay, whose trace has no token ids.
Both are replayed by `draftscope replay`, without the target. It fails if either total is more than 5% off.
"""

import argparse
import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from draftscope.app.cli.commands.replay import COMMANDS
from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer
from draftscope.app.servers.runs import server_run
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.file import save_trace
from draftscope.app.trace.trace import Trace
from scripts.relayed import chat_of, watched

TOLERANCE = 0.05


def run_on(server: LaunchedServer, base: Settings, folder: Path) -> Iterator[tuple[str, Path]]:
    for number, prompt in enumerate(benchmark_prompts()):
        path = folder / f"run-{number}.jsonl"
        save_trace(Trace.of(server_run(Request(prompt.applied_to(base)), Monitor(), server.api_key)), path)
        yield prompt.kind, path


def watch_on(server: LaunchedServer, base: Settings, folder: Path) -> Iterator[tuple[str, Path]]:
    prompts = benchmark_prompts()
    chats = [chat_of(prompt, base.max_new_tokens, base.temperature) for prompt in prompts]
    return zip((prompt.kind for prompt in prompts), watched(server.url, server.api_key, chats, folder), strict=True)


def replayed(path: Path, flags: list[str]) -> dict[str, Any]:
    """What `draftscope replay --json` prints."""
    [command] = COMMANDS
    parser = argparse.ArgumentParser()
    command.add_options(parser)
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
        command.execute(parser.parse_args([str(path), "--json", *flags]))
    return dict(json.loads(printed.getvalue()))


def agrees(route: str, replies: list[tuple[str, Path]], flags: list[str]) -> bool:
    ours = theirs = 0
    for kind, path in replies:
        replay = replayed(path, flags)
        told = replay["original"]
        ours += replay["accepted"]
        theirs += told["accepted"]
        counts = (
            f"{each['accepted']:3} of {each['drafted']:3} in {each['tokens']:3} tokens" for each in (told, replay)
        )
        print("{:8} {:12} server {}; replay {}".format(route, kind, *counts), flush=True)
    off = ours / theirs - 1 if theirs else 1.0
    print(f"{route}: the server accepted {theirs} guesses, and the replay {ours} ({off:+.1%})", flush=True)
    return abs(off) <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("target")
    parser.add_argument("draft")
    parser.add_argument("-k", default="3", help="The server's guesses a round. The replay has to find that out.")
    parser.add_argument("--p-min", default="0", help="The server's --spec-draft-p-min, and our --draft-p-min.")
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--threads", default="2")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="Keep the server's traces there.")
    options = parser.parse_args()
    # Under an alias, the replay can't find the target's file, and has only the draft model's tokenizer.
    arguments = ["-m", options.target, "--alias", "target", "-md", options.draft, "-c", "1024", "-np", "1"]
    arguments += ["-t", options.threads, "--spec-type", "draft-simple", "--spec-draft-n-max", options.k]
    arguments += ["--spec-draft-p-min", options.p_min]
    with tempfile.TemporaryDirectory() as name:
        folder = options.keep or Path(name)
        folder.mkdir(parents=True, exist_ok=True)
        with LaunchedServer(options.binary, arguments) as server:
            server.wait_until_ready(Monitor())
            base = Settings(server=server.url, max_new_tokens=options.tokens, temperature=options.temperature)
            routes = {"run": list(run_on(server, base, folder)), "watched": list(watch_on(server, base, folder))}
        flags = ["--draft-model", options.draft, "--draft-p-min", options.p_min]
        verdicts = [agrees(route, replies, flags) for route, replies in routes.items()]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    raise SystemExit(main())
