"""What passes and guesses cost on a GPU. It needs no download: the models have real shapes and random weights.

    python -m scripts.bench_gpu [PAIR ...]

Random weights cost what real ones do, but say nothing of hit rates, so only the oracle's speed-up is given.
Each pair runs on the lean pass (auto), on transformers' own (stock), and on the lean pass as CUDA graphs.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import torch
from msgspec.structs import replace
from tokenizers import Tokenizer, models
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from draftscope.app.engine.engine import Engine
from draftscope.app.experiments.interleaving import run_interleaved
from draftscope.app.experiments.request import BENCHMARK_TOKENS
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.cursor import last_frame

_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
_SMOLLM2 = {"model_type": "llama", "vocab_size": 49152, "head_dim": 64}
_QWEN3 = {"model_type": "qwen3", "vocab_size": 151936, "head_dim": 128}
PAIRS = {
    "showcase": (_SMOLLM2, (2048, 8192, 24, 32, 32), (576, 1536, 30, 9, 3)),
    "qwen3": (_QWEN3, (2560, 9728, 36, 32, 8), (1024, 3072, 28, 16, 8)),
}
_PROMPTS = ["abcd" * 10, "badc" * 10, "dcba" * 10]
_VARIANTS: list[dict[str, Any]] = [{"drafter": "model", "k": 5}, {"drafter": "oracle", "k": 5}]


def save_random(folder: Path, family: dict[str, Any], sizes: tuple[int, ...]) -> str:
    shape = family | dict(zip(_SIZES, sizes, strict=True))
    config = AutoConfig.for_model(**shape, tie_word_embeddings=True, eos_token_id=None)
    torch.manual_seed(0)
    with torch.device("cuda"):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    letters = Tokenizer(models.BPE({letter: index for index, letter in enumerate("abcd")}, []))
    PreTrainedTokenizerFast(tokenizer_object=letters).save_pretrained(folder)
    return str(folder)


def measure(settings: Settings) -> str:
    engine = Engine()
    rows = []
    same = 0
    for prompt in _PROMPTS:
        variants = [replace(settings, prompt=prompt, **variant) for variant in _VARIANTS]
        drafted, oracle = map(last_frame, traces := run_interleaved(engine, variants, Monitor(), "", (0, 1)))
        single = 1 / (traces[0].plain_speed or 0)
        wide = (oracle.totals.verify_s + oracle.totals.other_s) / oracle.totals.rounds
        rows.append((1000 * single, wide / single, (drafted.totals.seconds_per_guess or 0) / single, oracle.speed_up))
        same += bool(drafted.same_as_plain) + bool(oracle.same_as_plain)
    single, wide, guess, ceiling = map(median, zip(*rows, strict=True))
    return (
        f"{traces[0].header.target.kernel} on {traces[0].header.machine}: a plain token takes {single:.2f} ms; "
        f"checking five guesses costs {wide:.2f} of that, and a guess {guess:.2f}; the oracle gains {ceiling:.2f}; "
        f"{same} of {len(_PROMPTS) * len(_VARIANTS)} runs are the same as plain"
        + "".join(f"\n  {note}" for note in (*traces[0].header.target.notes, *traces[0].header.drafter.notes))
    )


def main(names: list[str]) -> None:
    for name in names or PAIRS:
        family, *sizes = PAIRS[name]
        with tempfile.TemporaryDirectory() as folder:
            target, draft = (save_random(Path(folder, str(each[0])), family, each) for each in sizes)
            settings = Settings(target=target, draft_model=draft, device="cuda", max_new_tokens=BENCHMARK_TOKENS)
            for kernels in ("auto", "stock", "graphs"):  # graphs last, since a fault in them can spoil the process
                print(f"{name}, {kernels}: {measure(replace(settings, kernels=kernels))}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
