"""Checks that the official `openai` client gets the same replies through the relay, and times what the relay adds.

    python -m scripts.bench_relay [--llama-server BIN --model FILE.gguf]

For the timing, a source here stamps each chunk as it sends it, 100 a second on each of eight streams.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from openai import OpenAI

from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LOOPBACK, LaunchedServer, free_port
from draftscope.app.settings.prompts import benchmark_prompts

CLIENTS = 8
CHUNKS = 300
CHUNK_SECONDS = 0.01
_OF_ONE_RUN = {"id", "created", "prompt_tokens_details"}


class StampingSource(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for count in range(1, CHUNKS + 1):
            time.sleep(CHUNK_SECONDS)
            choice = {"index": 0, "delta": {"content": repr(time.perf_counter())}}
            totals = {"timings": {"predicted_n": count, "predicted_ms": count * 1000 * CHUNK_SECONDS}}
            chunk = {"choices": [choice]} | (totals if body.get("timings_per_token") else {})
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def relayed(server: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        main = Path(__file__).parents[1] / "main.py"
        command = [sys.executable, str(main), "watch", "--server", server, "--port", str(port), "--out", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as relay:
            assert relay.stderr and relay.stderr.readline().startswith(b"Relaying")
            try:
                yield f"http://{LOOPBACK}:{port}"
            finally:
                relay.terminate()
        print(f"{len(list(Path(folder).iterdir()))} traces were saved")


def delays_ms(url: str) -> list[float]:
    client = OpenAI(base_url=f"{url}/v1", api_key="unused")

    def listen(_: int) -> list[float]:
        stream = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}], stream=True)
        return [1000 * (time.perf_counter() - float(chunk.choices[0].delta.content or "")) for chunk in stream]

    with ThreadPoolExecutor(CLIENTS) as pool:
        return [delay for delays in pool.map(listen, range(CLIENTS)) for delay in delays]


def time_relay() -> None:
    ThreadingHTTPServer.request_queue_size = CLIENTS * 2
    with ThreadingHTTPServer((LOOPBACK, 0), StampingSource) as source:
        threading.Thread(target=source.serve_forever, daemon=True).start()
        direct = f"http://{LOOPBACK}:{source.server_port}"
        with relayed(direct) as relay:
            delays: dict[str, list[float]] = {direct: [], relay: []}
            for url in [direct, relay] * 3:
                delays[url] += delays_ms(url)
        source.shutdown()
    for name, url in (("direct", direct), ("relayed", relay)):
        median = statistics.median(delays[url])
        worst = statistics.quantiles(delays[url], n=100)[-1]
        print(f"{name:8} median {median:.2f} ms, 99th percentile {worst:.2f} ms, of {len(delays[url]):,} chunks")


def _comparable(value: Any) -> Any:
    """A reply without what differs between any two runs. Of the timings, it keeps only that they are there."""
    if isinstance(value, dict):
        return {key: key == "timings" or _comparable(each) for key, each in value.items() if key not in _OF_ONE_RUN}
    return [_comparable(each) for each in value] if isinstance(value, list) else value


def replies(url: str, key: str, stream: bool) -> list[Any]:
    client = OpenAI(base_url=f"{url}/v1", api_key=key)

    def ask(prompt: str) -> Any:
        request: dict[str, Any] = {"model": "m", "messages": [{"role": "user", "content": prompt}], "max_tokens": 24}
        reply = client.chat.completions.create(
            **request, temperature=0, stream=stream, extra_body={"cache_prompt": False}
        )
        return _comparable([each.to_dict() for each in (reply if stream else [reply])])  # type: ignore[union-attr]

    with ThreadPoolExecutor(CLIENTS) as pool:
        return list(pool.map(ask, [prompt.text for prompt in benchmark_prompts()[:CLIENTS]]))


def compare_replies(binary: Path, model: Path, threads: str) -> bool:
    """Whether relayed replies equal direct ones. There is one slot, since sharing a batch changes the output."""
    lookup = ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "2", "--spec-ngram-simple-size-m", "7"]
    with LaunchedServer(binary, ["-m", str(model), "-c", "1024", "-np", "1", "-t", threads, *lookup]) as server:
        server.wait_until_ready(Monitor())
        with relayed(server.url) as relay:
            same = {}
            for stream in (True, False):
                pairs = zip(*(replies(url, server.api_key, stream) for url in (server.url, relay)), strict=True)
                same[stream] = sum(one == other for one, other in pairs)
                print(f"{'streamed' if stream else 'whole':8} {same[stream]} of {CLIENTS} replies are the same")
    return all(count == CLIENTS for count in same.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-server", type=Path, metavar="BIN", help="Compare its replies, in place of the timing.")
    parser.add_argument("--model", type=Path, metavar="FILE")
    parser.add_argument("--threads", default="2")
    options = parser.parse_args()
    if options.llama_server:
        return 0 if compare_replies(options.llama_server, options.model, options.threads) else 1
    time_relay()
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
