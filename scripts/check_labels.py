"""Checks the speed-up between two labels against a real llama-server's own timings.

    python -m scripts.check_labels PATH/TO/llama-server TARGET.gguf DRAFT.gguf

The benchmark's prompts go through the relay, without the draft model and then with it. A proxy strips the server's
counters, so the relay has only arrival times. It keeps the streams as they were, with the server's timings.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from draftscope.app.analysis.intervals import Timed, pooled_speed
from draftscope.app.analysis.label_comparison import ALL_TEXT, compare_labels
from draftscope.app.analysis.labels import number
from draftscope.app.cli.tables import print_comparisons
from draftscope.app.library.labelled_replies import in_folder
from draftscope.app.progress import Monitor
from draftscope.app.servers import sse
from draftscope.app.servers.launch import LaunchedServer
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.file import load_trace
from scripts.relayed import chat_of, watched
from scripts.stream_proxy import stripping_proxy

TOLERANCE = 0.05
PLAIN = "off"
SPECULATIVE = "draft model"


def own_timing(kept: Path) -> Timed:
    """The server's tokens and seconds. Its clock starts at the first token."""
    payloads = map(sse.payload, sse.EventSplitter().feed(kept.read_bytes()))
    chunks = [json.loads(data) for data in payloads if data.startswith(b"{")]
    timings = next(chunk["timings"] for chunk in reversed(chunks) if "timings" in chunk)
    return timings["predicted_n"] - 1, timings["predicted_ms"] / 1000


def watch_prompts(binary: Path, flags: Sequence[str], label: str, tokens: int, folder: Path) -> list[Timed]:
    """Sends the prompts under this label, and returns the server's own timings."""
    kept = folder / "stream.sse"
    timings = []
    with LaunchedServer(binary, flags) as server, stripping_proxy(server.url, kept) as proxy:
        server.wait_until_ready(Monitor())
        chats = [chat_of(prompt, tokens) for prompt in benchmark_prompts()]
        for path in watched(proxy, server.api_key, chats, folder, label):
            timings.append(own_timing(kept))
            ours = number(run_figures(load_trace(path)).tokens_per_s)
            print(f"{label:12} {ours} tokens/s; the server has {pooled_speed(timings[-1:]):.1f}", flush=True)
    return timings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("target")
    parser.add_argument("draft")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--threads", default="2")
    parser.add_argument("-k", default="3")
    options = parser.parse_args()
    plain = ["-m", options.target, "-c", "1024", "-np", "1", "-t", options.threads]
    drafting = ["-md", options.draft, "--spec-type", "draft-simple"]
    drafting += ["--spec-draft-n-max", options.k, "--spec-draft-p-min", "0"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        before = watch_prompts(options.binary, plain, PLAIN, options.tokens, folder)
        after = watch_prompts(options.binary, [*plain, *drafting], SPECULATIVE, options.tokens, folder)
        [comparison] = compare_labels(in_folder(folder))
    print_comparisons([comparison], as_json=False)
    rows = comparison.rows
    whole = rows[0] if len(rows) == 1 else next((row for row in rows if row.kind == ALL_TEXT), None)
    if not (whole and whole.speed_up and comparison.baseline.label == PLAIN and comparison.unit == "tokens"):
        print(f"\nThere is no speed-up in tokens a second over “{PLAIN}”.")
        return 1
    told = pooled_speed(after) / pooled_speed(before)
    error = whole.speed_up / told - 1
    print(f"\nSpeed-up: {whole.speed_up:.3f} from the labels, {told:.3f} from the server's timings ({error:+.1%}).")
    return 0 if abs(error) <= TOLERANCE else 1


if __name__ == "__main__":
    raise SystemExit(main())
