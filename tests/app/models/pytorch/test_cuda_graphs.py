"""CUDA graphs. Without a GPU, the same padding and housing run with each graph replaced by a call."""

import pytest
import torch
from msgspec.structs import replace

from app.experiments.interleaving import run_interleaved
from app.models.pytorch.kernels.linear import Packer, stock_kernel
from app.progress import Monitor
from tests import tiny


@pytest.fixture
def graphed(pair, monkeypatch):
    monkeypatch.setattr("app.models.pytorch.layers.cuda_graphs._FIRST_SPANS", (128,))
    if torch.cuda.is_available():
        return replace(pair, device="cuda")
    monkeypatch.setattr("app.models.pytorch.layers.cuda_graphs.record", lambda compute: compute)
    monkeypatch.setattr(
        "app.models.pytorch.loading.choose_kernels",
        lambda _, device, dtype, *rest: Packer([stock_kernel(device, dtype)], device, dtype, graphs=True),
    )
    return pair


@pytest.mark.parametrize(
    "options",
    [{}, {"branches": 3, "tree_nodes": 30}, {"drafter": "mtp"}, {"prompt": tiny.PROMPT * 6, "max_new_tokens": 150}],
    ids=["chain", "tree", "mtp", "outgrowing the store"],
)
def test_graphs_give_the_plain_output(engine, graphed, head, options):
    trace = tiny.run_exactly(engine, replace(graphed, mtp_head=head, **options))
    assert trace.header.target.kernel.endswith(" graphs")
    assert trace.rejections


def test_runs_that_take_turns_keep_their_own_caches(engine, graphed):
    variants = [replace(graphed, prompt=prompt, max_new_tokens=130) for prompt in ("ab", tiny.PROMPT * 5)]
    for settings, trace in zip(variants, run_interleaved(engine, variants, Monitor(), "", (0, 1)), strict=True):
        assert trace.tokens == tiny.plain_generate(settings, trace.header.prompt_ids)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("kernels", ["portable", "stock"])
def test_cuda_gives_the_plain_output_without_graphs_too(engine, pair, kernels):
    trace = tiny.run_exactly(engine, replace(pair, device="cuda", kernels=kernels, branches=2))
    assert trace.header.target.kernel == "cuda float32"
