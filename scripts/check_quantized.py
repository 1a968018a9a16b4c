"""Checks a GGUF file on Draftscope's own kernels. Exit status 1 means that a check failed.

    python -m scripts.check_quantized closeness --target FILE
    python -m scripts.check_quantized same-output --target FILE --draft-model FILE

closeness    the KL divergence of each back end from transformers in float32, on the file's dequantized weights.
             The text is from Python's language reference, as `help()` has it. It needs `pip install accelerate`.
same-output  speculative against plain output on twenty prompts, and the most memory that this took
"""

import argparse
import resource
import sys
from pathlib import Path
from pydoc_data.topics import topics

import torch
from msgspec.structs import replace
from torch import Tensor

from draftscope.app.decoding.model import Model
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.request import Request
from draftscope.app.models.gguf.format import GGUF
from draftscope.app.progress import Monitor
from draftscope.app.settings.prompts import benchmark_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.metrics import first_difference
from scripts.model_options import add_model_options, chosen_settings, held_out_prompts

_TOPICS = ("execmodel", "objects", "exceptions", "import")
_POSITIONS = 2000
_WINDOW = 500
_WIDTH = 50
_ALLOWED = 1.2  # times llama.cpp's divergence


def _log_probabilities(model: Model, text: list[int]) -> Tensor:
    cache = model.new_cache(_WIDTH)
    rows = []
    for start in range(0, len(text), _WIDTH):
        tokens = text[start : start + _WIDTH]
        rows.append(cache.forward(tokens, range(-1, len(tokens) - 1))[0].float().log_softmax(-1))
        cache.commit(range(len(tokens)))
    return torch.cat(rows)


def _reference(path: Path, texts: list[list[int]]) -> Tensor:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(path.parent, gguf_file=path.name, dtype=torch.float32)
    return torch.cat([model(torch.tensor([text])).logits[0].log_softmax(-1) for text in texts])


@torch.inference_mode()
def closeness(settings: Settings) -> bool:
    engine = Engine()
    rows = {}
    for backend in ("draftscope", "llama.cpp"):
        model = engine.load_target(resolve(replace(settings.without_guesses(), backend=backend), Monitor()), Monitor())
        tokens = model.vocabulary.encode(" ".join(word for name in _TOPICS for word in topics[name].split()))
        texts = [tokens[start : start + _WINDOW] for start in range(0, _POSITIONS, _WINDOW)]
        rows[model.info.kernel] = torch.cat([_log_probabilities(model, text) for text in texts])
    engine.models.close()
    path = GGUF.location(settings.target)
    assert path is not None
    reference = _reference(path, texts)
    means = []
    for kernel, own in rows.items():
        divergences = (reference.exp() * (reference - own)).sum(1)
        same = (own.argmax(1) == reference.argmax(1)).float().mean()
        means.append(float(divergences.mean()))
        print(
            f"{kernel}: a mean KL of {means[-1]:.5f} nats over {len(own):,} positions, "
            f"a median of {divergences.median():.5f}, and the same likeliest token at {same:.1%}"
        )
    ours, theirs = means
    print(f"Ours is {ours / theirs:.2f} times llama.cpp's.")
    return ours <= _ALLOWED * theirs


def same_output(settings: Settings) -> bool:
    engine = Engine()
    differences = []
    tokens = 0
    for prompt in [*benchmark_prompts(), *held_out_prompts()]:
        own = prompt.applied_to(settings)
        speculative, plain = (engine.trace(Request(each), Monitor()) for each in (own, own.without_guesses()))
        differences.append(first_difference(speculative.tokens, plain.tokens))
        tokens += len(plain.tokens)
        verdict = "the same" if differences[-1] is None else f"different from token {differences[-1] + 1}"
        print(f"{prompt.kind}: {len(plain.tokens)} tokens in {len(speculative.rounds)} rounds, {verdict}", flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{plain.header.target.kernel}: {differences.count(None)} of {len(differences)} outputs, {tokens:,} tokens in "
        f"all, are the plain output. The peak was {peak / 1e9:.2f} GB."
    )
    return set(differences) == {None}


def main() -> int:
    checks = {"closeness": closeness, "same-output": same_output}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--tokens", type=int, default=256)
    add_model_options(parser)
    options = parser.parse_args()
    return 0 if checks[options.check](chosen_settings(options)) else 1


if __name__ == "__main__":
    sys.exit(main())
