"""CUDA graphs. Without a GPU, the same padding, masks and fused steps run on a simulated one."""

from contextlib import nullcontext

import pytest
import torch
from msgspec.structs import replace

from draftscope.app.cli.dispatch import execute
from draftscope.app.decoding.model import ModelSpec
from draftscope.app.experiments.interleaving import run_interleaved
from draftscope.app.models.pytorch import devices
from draftscope.app.models.pytorch.layers import cuda_graphs, fused
from draftscope.app.models.pytorch.loading import load_model
from draftscope.app.models.pytorch.network import TreeLayout
from draftscope.app.progress import Monitor
from tests import tiny
from tests.simulated_gpu import simulated_gpu
from tests.tiny_heads import LAYERS, Dflash, Eagle3


@pytest.fixture
def on_cuda(pair, head):
    with nullcontext() if torch.cuda.is_available() else simulated_gpu():
        yield replace(pair, device="cuda", kernels="graphs", mtp_head=head)


@pytest.mark.parametrize(
    "options",
    [{}, {"branches": 3, "tree_nodes": 30}, {"drafter": "mtp"}, {"prompt": tiny.PROMPT * 6}],
    ids=["chain", "tree", "mtp", "outgrowing the store"],
)
def test_graphs_give_the_plain_output(engine, on_cuda, options):
    trace = tiny.run_exactly(engine, replace(on_cuda, **options))
    assert trace.header.target.kernel.endswith(" graphs")
    assert trace.rejections


@pytest.mark.parametrize("drafter", [Eagle3, Dflash])
@pytest.mark.parametrize(("device", "dtype"), [("cuda", torch.float32), ("mps", torch.bfloat16)])
def test_learned_drafters_stay_on_their_targets_device(engine, pair, tmp_path, drafter, device, dtype):
    target = tiny.random_model(num_hidden_layers=LAYERS)
    head = drafter(target).save(tmp_path / "drafter")
    models = {"target": tiny.save(target.to(dtype), tmp_path / "target"), "draft_model": head}
    with nullcontext() if devices.is_present(device) else simulated_gpu(device):
        settings = replace(pair, **models, device=device, kernels="portable", k=2, branches=2, max_new_tokens=4)
        trace = (tiny.run_exactly if dtype == torch.float32 else tiny.run)(engine, settings)
    assert (trace.header.target.notes, trace.header.drafter.kernel.split()[0]) == ((), device)
    assert trace.rounds[0].guesses


def test_a_graph_keeps_alive_what_it_reads(on_cuda):
    def recorded(x):
        offsets = torch.arange(3, device="cuda")
        return cuda_graphs.record(lambda: x + offsets)

    x = torch.zeros(3, device="cuda")
    replay = recorded(x)
    x.fill_(10)
    squatters = [torch.full((3,), -1, device="cuda") for _ in range(8)]  # a real GPU would give them freed memory
    assert replay().tolist() == [10, 11, 12]
    del squatters


def test_the_simulated_graph_runs_no_python_and_notices_a_freed_tensor():
    with simulated_gpu():
        x = torch.ones(3, device="cuda")
        operands = {"offsets": torch.arange(4, device="cuda"), "factor": 2}
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        out = (x + operands["offsets"][1:]) * operands["factor"]
        graph.capture_end()
        x.fill_(10)
        operands["factor"] = 3
        graph.replay()
        assert out.tolist() == [22, 24, 26]
        operands.clear()
        with pytest.raises(RuntimeError, match="freed tensor"):
            graph.replay()


def test_auto_records_no_graph_for_a_model_a_head_or_the_doctor(engine, on_cuda, monkeypatch, capsys):
    monkeypatch.setattr(cuda_graphs, "record", lambda compute: pytest.fail("a graph was recorded"))
    trace = tiny.run_exactly(engine, replace(on_cuda, kernels="auto", drafter="mtp", max_new_tokens=12))
    assert trace.header.target.kernel == "cuda float32"
    assert execute(["doctor"], None, None) == 0
    assert "only with --kernels graphs" in capsys.readouterr().out


def test_runs_that_take_turns_keep_their_own_caches(engine, on_cuda):
    variants = [replace(on_cuda, prompt=prompt) for prompt in ("ab", tiny.PROMPT * 6)]
    for settings, trace in zip(variants, run_interleaved(engine, variants, Monitor(), "", (0, 1)), strict=True):
        assert trace.tokens == tiny.plain_generate(settings, trace.header.prompt_ids)


@pytest.mark.parametrize("kernels", ["auto", "portable", "stock"])
def test_cuda_gives_the_plain_output_without_graphs_too(engine, on_cuda, kernels):
    trace = tiny.run_exactly(engine, replace(on_cuda, kernels=kernels, branches=2, max_new_tokens=12))
    assert (trace.header.target.kernel, trace.header.target.notes) == ("cuda float32", ())


def test_tapped_states_match_the_cpus_even_after_a_tree_and_other_taps(on_cuda, tmp_path):
    folder, states = tiny.save(tiny.random_model("qwen3"), tmp_path), []
    for device in ("cuda", "cpu"):
        network = load_model(ModelSpec(folder, device, "graphs" if device == "cuda" else "portable"), Monitor()).network
        cache, siblings = network.new_cache(2), torch.tensor([[True] * 121 + [False], [True] * 120 + [False, True]])
        passes = [
            network.forward(torch.arange(120)[None] % 60, cache, 0, None, (1,)),
            network.forward(torch.tensor([[1, 2]]), cache, 0, TreeLayout(torch.tensor([120, 120]), siblings), (0, 2)),
            network.forward(torch.tensor([[3, 4]]), cache, 0, None, (0, 2)),
            network.forward(torch.tensor([[5]]), cache, 0, None, (1,)),
        ]
        states.append([hidden.cpu() for _, hidden in passes])
    torch.testing.assert_close(*states, atol=1e-3, rtol=1e-3)


def test_a_plain_pass_is_not_padded(engine, on_cuda, monkeypatch):
    widths, arrange = [], cuda_graphs._Graph.arrange
    monkeypatch.setattr(
        cuda_graphs._Graph, "arrange", lambda graph, *rest: (widths.append(graph.x.shape[1]), arrange(graph, *rest))
    )
    tiny.run_exactly(engine, replace(on_cuda, drafter="none", max_new_tokens=6))
    assert widths[-5:] == [1] * 5


@pytest.mark.parametrize("broken", [lambda step: 1 / 0, lambda step: lambda x, *rest: x], ids=["raises", "miscompiles"])
def test_graphs_do_without_a_broken_compiler(engine, on_cuda, monkeypatch, broken):
    with monkeypatch.context() as patch:
        patch.setattr(fused, "compiled", broken)
        fused.unsupported_reason.cache_clear()
        trace = tiny.run_exactly(engine, replace(on_cuda, max_new_tokens=12))
    fused.unsupported_reason.cache_clear()
    assert trace.header.target.kernel == "cuda float32 graphs"
