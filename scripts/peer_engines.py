"""How `scripts.peers` runs and times llama.cpp and transformers."""

import json
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from draftscope.app.models.hub import download as hub
from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer

QUANTIZATIONS = ("F16", "Q8_0", "Q4_K_M")

_PROBE_TOKENS = 12
_NGRAMS = ("--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "8")


def llama_settings(target: str, draft: Path) -> dict[str, list[str]]:
    """The flags of each candidate, by its name. `target` has {} in place of the quantization."""

    def drafting(most: int, sure: float) -> list[str]:
        limits = ["--spec-draft-n-max", str(most), "--spec-draft-p-min", str(sure)]
        return ["-md", str(draft), "--spec-type", "draft-simple", *limits]

    ways = {
        "plain": [],
        "draft 3, 0": drafting(3, 0),
        "draft 7, 0.5": drafting(7, 0.5),
        "draft 16, 0.75": drafting(16, 0.75),
        "n-gram": ["--spec-type", "ngram-simple", *_NGRAMS],
    }
    return {
        f"llama.cpp {quantization}, {way}": ["-m", target.format(quantization), *flags]
        for quantization in QUANTIZATIONS
        for way, flags in ways.items()
    }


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


class _Clock:
    """A streamer that notes when tokens arrive, so that the prefill can be left out."""

    def __init__(self) -> None:
        self.arrivals: list[tuple[float, int]] = []

    def put(self, tokens: torch.Tensor) -> None:
        self.arrivals.append((time.perf_counter(), tokens.numel()))

    def end(self) -> None:
        pass


def transformers_speed(model: Any, assistant: Any, prompt_ids: list[int], tokens: int) -> float:
    ids = torch.tensor([prompt_ids])
    clock = _Clock()
    model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=tokens,
        do_sample=False,
        assistant_model=assistant,
        streamer=clock,
    )
    _, (start, _), *rest = clock.arrivals
    return sum(count for _, count in rest) / (rest[-1][0] - start) if rest else 0.0


def load_transformers(name: str, dtype: torch.dtype) -> Any:
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(hub.fetch(name, Monitor()), dtype=dtype)


def fastest_dtypes(target: str, draft: str, prompt_ids: list[int]) -> dict[str, torch.dtype]:
    speeds: dict[str, dict[torch.dtype, float]] = {"plain": {}, "assisted": {}}
    for dtype in (torch.bfloat16, torch.float16, torch.float32):
        model = load_transformers(target, dtype)
        assistant = load_transformers(draft, dtype)
        speeds["plain"][dtype] = transformers_speed(model, None, prompt_ids, _PROBE_TOKENS // 2)
        speeds["assisted"][dtype] = transformers_speed(model, assistant, prompt_ids, 2 * _PROBE_TOKENS)
        del model
    return {mode: max(measured, key=measured.__getitem__) for mode, measured in speeds.items()}
