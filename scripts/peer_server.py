"""How `scripts.peers` runs and times llama-server."""

import json
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import torch

from draftscope.app.models.gguf.header import read_header
from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer

_DRAFTING = ((3, 0), (3, 0.75), (7, 0.5), (16, 0.75))  # the most guesses, and the least confidence
_COPYING = (3, 7)  # the most guesses


def llama_settings(target: str, drafts: Sequence[Path]) -> dict[str, list[str]]:
    """The flags of each candidate, by its name."""
    ways: dict[str, list[str]] = {"plain": []}
    for most in _COPYING:
        sizes = ["--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", str(most)]
        ways[f"n-gram {most}"] = ["--spec-type", "ngram-simple", *sizes]
    for draft, (most, sure) in product(drafts, _DRAFTING):
        limits = ["--spec-draft-n-max", str(most), "--spec-draft-p-min", str(sure)]
        name = f"{read_header(draft).quantization} draft {most}, {sure}"
        ways[name] = ["-md", str(draft), "--spec-type", "draft-simple", *limits]
    return {f"llama-server, {way}": ["-m", target, *flags] for way, flags in ways.items()}


@contextmanager
def llama_server(program: Path, flags: Sequence[str]) -> Iterator[LaunchedServer]:
    with LaunchedServer(program, ["-t", str(torch.get_num_threads()), "-c", "1024", "-np", "1", *flags]) as server:
        server.wait_until_ready(Monitor())
        yield server


def _complete(server: LaunchedServer, prompt_ids: list[int], tokens: int, cached: bool) -> dict[str, float]:
    body = {"prompt": prompt_ids, "n_predict": tokens, "temperature": 0, "top_k": 1, "cache_prompt": cached}
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {server.api_key}"}
    request = urllib.request.Request(f"{server.url}/completion", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as reply:
        return dict(json.load(reply)["timings"])


def llama_writing_speed(server: LaunchedServer, prompt_ids: list[int], tokens: int) -> float:
    """Times llama.cpp's decoding. The prefill, which isn't timed, also brings the weights into memory."""
    return _complete(server, prompt_ids, tokens, cached=True)["predicted_per_second"]


def llama_reading_speed(server: LaunchedServer, prompt_ids: list[int]) -> float:
    _complete(server, prompt_ids[-2:], 1, cached=False)
    return _complete(server, prompt_ids, 1, cached=False)["prompt_per_second"]
