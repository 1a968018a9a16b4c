"""Draftscope beside transformers and llama.cpp, on the showcase preset's weights. Run nothing else meanwhile.

    python -m scripts.peers --llama-server PATH --target-gguf PATH --draft-gguf PATH --out docs/peers.json

One engine is loaded at a time. They take turns on each half of the prompts, so that drift evens out.
"""

import argparse
import gc
import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace
from transformers import AutoModelForCausalLM

from app.engine.engine import Engine
from app.experiments.interleaving import run_interleaved
from app.experiments.results import BENCHMARK_TOKENS
from app.models.hub import download as hub
from app.progress import Monitor
from app.settings.presets import preset_named
from app.settings.prompts import Prompt, benchmark_prompts
from app.trace.cursor import last_frame

SETTINGS = replace(preset_named("showcase").settings, max_new_tokens=BENCHMARK_TOKENS, device="cpu")
LLAMA_SPECULATION = ("--spec-type", "draft-simple", "--spec-draft-n-max", "16", "--spec-draft-p-min", "0.75")

_PLAIN_TOKENS = 24  # transformers' plain speed is the same for any text, and 128 tokens would take it long
_PROBE_TOKENS = 12
Row = dict[str, Any]


def draftscope(prompts: list[Prompt]) -> list[Row]:
    engine, rows = Engine(), []
    for prompt in prompts:
        [trace] = run_interleaved(engine, [prompt.applied_to(SETTINGS)], Monitor(), "", (0, 1))
        frame = last_frame(trace)
        facts = {"kind": prompt.kind, "machine": trace.header.machine, "same_output": frame.same_as_plain}
        speeds = {"Draftscope plain": trace.plain_speed, "Draftscope speculative": frame.totals.tokens_per_s}
        rows.append(facts | {"prompt_ids": trace.header.prompt_ids, "tokens_per_s": speeds})
    return rows


@contextmanager
def llama_server(program: Path, *options: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    fixed = ["--host", "127.0.0.1", "--port", str(port), "-t", str(torch.get_num_threads()), "-c", "1024", "-np", "1"]
    process = subprocess.Popen([program, *fixed, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(240):
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/completion"
    finally:
        process.terminate()
        process.wait()


def llama_speed(url: str, prompt_ids: list[int], tokens: int = BENCHMARK_TOKENS) -> float:
    body = json.dumps({"prompt": prompt_ids, "n_predict": tokens, "temperature": 0, "top_k": 1}).encode()
    with urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": "application/json"})) as reply:
        return float(json.load(reply)["timings"]["predicted_per_second"])


class _Clock:
    """A streamer that notes when tokens arrive, so that the pass over the prompt can be left out."""

    def __init__(self) -> None:
        self.arrivals: list[tuple[float, int]] = []

    def put(self, tokens: torch.Tensor) -> None:
        self.arrivals.append((time.perf_counter(), tokens.numel()))

    def end(self) -> None:
        pass


def transformers_speed(model: Any, assistant: Any, prompt_ids: list[int], tokens: int) -> float:
    ids, clock = torch.tensor([prompt_ids]), _Clock()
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


def _load(name: str, dtype: torch.dtype) -> Any:
    return AutoModelForCausalLM.from_pretrained(hub.fetch(name, Monitor()), dtype=dtype)


def fastest_dtypes(prompt_ids: list[int]) -> dict[str, torch.dtype]:
    speeds: dict[str, dict[torch.dtype, float]] = {"plain": {}, "assisted": {}}
    for dtype in (torch.bfloat16, torch.float16, torch.float32):
        model, assistant = _load(SETTINGS.target, dtype), _load(SETTINGS.draft_model, dtype)
        speeds["plain"][dtype] = transformers_speed(model, None, prompt_ids, _PROBE_TOKENS // 2)
        speeds["assisted"][dtype] = transformers_speed(model, assistant, prompt_ids, 2 * _PROBE_TOKENS)
        del model
    print(speeds, flush=True)
    return {mode: max(measured, key=measured.__getitem__) for mode, measured in speeds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--llama-server", "--target-gguf", "--draft-gguf", "--out"):
        parser.add_argument(option, type=Path, required=True)
    options, prompts = parser.parse_args(), benchmark_prompts()
    server = partial(llama_server, options.llama_server, "-m", str(options.target_gguf))
    rows: list[Row] = []
    dtypes: dict[str, torch.dtype] = {}
    for half in (prompts[::2], prompts[1::2]):
        new = draftscope(half)
        rows += new
        gc.collect()
        for mode, flags in (("plain", ()), ("speculative", ("-md", str(options.draft_gguf), *LLAMA_SPECULATION))):
            with server(*flags) as url:
                llama_speed(url, new[0]["prompt_ids"][:4], 4)
                for row in new:
                    row["tokens_per_s"][f"llama.cpp {mode}"] = llama_speed(url, row["prompt_ids"])
        dtypes = dtypes or fastest_dtypes(new[2]["prompt_ids"])
        for mode, dtype in dtypes.items():
            model, assistant = (
                _load(SETTINGS.target, dtype),
                _load(SETTINGS.draft_model, dtype) if mode == "assisted" else None,
            )
            for row in new:
                speed = transformers_speed(
                    model, assistant, row["prompt_ids"], BENCHMARK_TOKENS if assistant else _PLAIN_TOKENS
                )
                row["tokens_per_s"][f"transformers {mode}"] = speed
            del model
        report = {
            "transformers_dtypes": {mode: str(dtype) for mode, dtype in dtypes.items()},
            "rows": [row | {"prompt_ids": None} for row in rows],
        }
        options.out.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
