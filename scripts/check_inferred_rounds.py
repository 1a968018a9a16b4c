"""Checks rounds from arrival times against a real llama-server's own, through a proxy that strips its counters.

    python -m scripts.check_inferred_rounds PATH/TO/llama-server TARGET.gguf DRAFT.gguf

Run nothing else meanwhile. Each benchmark prompt goes through `run --server` and through the relay's chat route.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.servers import sse
from draftscope.app.servers.chunks import parse_chunk
from draftscope.app.servers.launch import LaunchedServer
from draftscope.app.servers.recognition import Identity
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.servers.runs import server_run
from draftscope.app.settings.prompts import Prompt, benchmark_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.trace import Trace
from scripts.relayed import chat_of, watched
from scripts.stream_proxy import BUFFERS, stripping_proxy

_LEAST_RIGHT = 0.98
_BUFFERED_PROMPTS = slice(None, None, 4)


def _ways(draft: Path) -> dict[str, list[str]]:
    limits = ["--spec-draft-n-max", "3", "--spec-draft-p-min", "0"]
    sizes = ["--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "3"]
    return {
        "draft": ["-md", str(draft), "--spec-type", "draft-simple", *limits],
        "n-gram": ["--spec-type", "ngram-simple", *sizes],
        "off": [],
    }


def told_by(stream: bytes) -> Trace:
    """The trace of a stream that still has its counters."""
    recorder = ReplyRecorder(Subject(Settings(), Identity()))
    payloads = [data for event in sse.EventSplitter().feed(stream) if (data := sse.payload(event)) != sse.DONE]
    return Trace.of(
        [*(event for data in payloads for event in recorder.feed(parse_chunk(data, 0))), *recorder.finish()]
    )


def rounds_of_several(trace: Trace) -> set[tuple[int, tuple[str, ...]]]:
    """Each by where its text starts, and by its tokens' texts."""
    texts = [trace.text_of([token]) for token in trace.tokens]
    offsets = [0, *accumulate(map(len, texts))]
    edges = pairwise(map(trace.tokens_after, range(trace.whole_rounds + 1)))
    return {(offsets[start], tuple(texts[start:stop])) for start, stop in edges if stop - start > 1}


def _by_run(url: str, key: str, prompts: Sequence[Prompt], tokens: int) -> Iterator[Trace]:
    for prompt in prompts:
        settings = prompt.applied_to(Settings(server=url, max_new_tokens=tokens))
        yield Trace.of(server_run(Request(settings), Monitor(), key))


def _by_relay(url: str, key: str, prompts: Sequence[Prompt], tokens: int) -> Iterator[Trace]:
    with tempfile.TemporaryDirectory() as folder:
        yield from map(load_trace, watched(url, key, [chat_of(prompt, tokens) for prompt in prompts], Path(folder)))


def _check_straight(server: LaunchedServer, way: str, tokens: int, kept: Path) -> bool:
    passed = True
    with stripping_proxy(server.url, kept) as url:
        for route, traces in (("run", _by_run), ("relay", _by_relay)):
            counts = Counter[str]()
            findings = Counter[object]()
            for trace in traces(url, server.api_key, benchmark_prompts(), tokens):
                true = rounds_of_several(told_by(kept.read_bytes()))
                inferred = rounds_of_several(trace)
                counts.update(true=len(true), right=len(true & inferred), wrong=len(inferred - true))
                findings[trace.end and trace.end.arrivals] += 1
            print(f"{way:7} {route:8} {counts['right']} of {counts['true']} right, {counts['wrong']} wrong", end="; ")
            print(dict(findings), flush=True)
            passed &= counts["right"] >= _LEAST_RIGHT * counts["true"] and (counts["true"] == 0) == (way == "off")
            passed &= counts["wrong"] <= (1 - _LEAST_RIGHT) * counts["true"]
    return passed


def _check_buffered(server: LaunchedServer, way: str, tokens: int, kept: Path) -> bool:
    passed = True
    for buffer in [name for name in BUFFERS if name != "none"]:
        with stripping_proxy(server.url, kept, buffer) as url:
            traces = list(_by_run(url, server.api_key, benchmark_prompts()[_BUFFERED_PROMPTS], tokens))
        print(f"{way:7} {buffer:8}", dict(Counter(trace.end and trace.end.arrivals for trace in traces)), flush=True)
        passed &= all(trace.end and "Can't tell" in trace.end.message and not trace.rounds_inferred for trace in traces)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("draft", type=Path)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--threads", default="2")
    options = parser.parse_args()
    common = ["-m", str(options.target), "-c", "1024", "-np", "1", "-t", options.threads]
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        kept = Path(folder) / "stream"
        for way, flags in _ways(options.draft).items():
            with LaunchedServer(options.binary, [*common, *flags]) as server:
                server.wait_until_ready(Monitor())
                passed &= _check_straight(server, way, options.tokens, kept)
                passed &= _check_buffered(server, way, options.tokens // 2, kept)
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
