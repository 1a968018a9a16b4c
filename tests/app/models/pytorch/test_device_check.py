"""Faults planted on a simulated GPU. Whatever fails, a run gives the right tokens and names its fallback."""

import json
import shutil
import sys

import pytest
import torch
from msgspec.structs import replace

from draftscope.app.cli.dispatch import execute
from draftscope.app.engine.engine import Engine
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.models.pytorch.device_check import comparison
from draftscope.app.models.pytorch.layers import cuda_graphs, fused
from draftscope.app.trace.file import load_trace
from tests import tiny
from tests.simulated_gpu import simulated_gpu


@pytest.fixture
def settings(pair, tmp_path):
    """A copy of the target, which has never been checked."""
    target = shutil.copytree(pair.target, tmp_path / "target")
    return replace(pair, target=str(target), drafter="lookup", device="auto", kernels="graphs", max_new_tokens=12)


@pytest.fixture
def gpu():
    with simulated_gpu() as device:
        yield device


@pytest.fixture
def checks(monkeypatch):
    networks, run_passes = [], comparison.ReferenceLogits.run_passes
    monkeypatch.setattr(
        comparison.ReferenceLogits,
        "run_passes",
        lambda self, network: (networks.append(type(network).__name__), run_passes(self, network))[1],
    )
    return networks


def outcome(settings):
    target = tiny.run_exactly(Engine(), settings).header.target
    return target.kernel, " ".join(target.notes).replace(settings.target, "It")


def raising(message, only=None):
    def fault(function):
        if only in (None, function):
            raise RuntimeError(message)

    return fault


def break_single_passes(monkeypatch):
    """Their tokens are all rotated as if they stood first."""
    rotated = fused.rotated
    monkeypatch.setattr(fused, "rotated", lambda x, rotation: x if x.shape[2] == 1 else rotated(x, rotation))


def test_a_model_is_checked_once_for_its_weights_device_and_torch(gpu, settings, checks, monkeypatch, tmp_path):
    assert outcome(settings) == outcome(settings) == ("cuda float32 fused graphs", "")
    assert len(checks) == 1
    monkeypatch.setattr("torch.cuda.get_device_name", lambda device: "another GPU")
    outcome(settings)
    monkeypatch.setattr("torch.__version__", type(torch.__version__)(f"{torch.__version__}.1"))
    outcome(settings)
    (tmp_path / "target/model.safetensors").touch()
    outcome(settings)
    assert len(checks) == 4


def test_the_cpu_is_never_checked(settings, checks):
    assert (outcome(replace(settings, device="cpu", kernels="portable"))[1], checks) == ("", [])


def test_a_fault_in_the_fast_pass_falls_back_to_transformers_for_good(gpu, settings, checks, monkeypatch):
    break_single_passes(monkeypatch)
    note = "It fell back to transformers' own pass on CUDA, because the fast pass gave wrong logits in single"
    for kernel, notes in (outcome(settings), outcome(settings)):
        assert (kernel, notes[: len(note)]) == ("cuda float32", note)
    assert checks == ["LeanNetwork", "StockNetwork"]


def test_a_fault_that_only_trees_meet_is_found(gpu, settings, monkeypatch):
    monkeypatch.setattr(cuda_graphs._Graph, "arrange", lambda graph, start, tree: graph.start.fill_(start))
    assert outcome(settings)[1].endswith("the fast pass gave wrong logits in tree passes.")


def test_rounding_in_16_bits_passes_and_a_fault_does_not(gpu, settings, tmp_path, monkeypatch):
    def kernel(folder):
        half = replace(settings, target=tiny.save(tiny.random_model().bfloat16(), tmp_path / folder))
        info = tiny.load_target(Engine(), half).info
        assert info.dtype == info.kernel.split()[1]
        return info.kernel

    assert kernel("sound") == "cuda bfloat16 fused graphs"
    break_single_passes(monkeypatch)
    assert kernel("faulty") == "cuda bfloat16"


def test_a_fast_pass_that_raises_at_load_is_tried_again_next_time(gpu, settings):
    gpu.fault = raising("CUDA error: busy", only=torch.Tensor.index_copy_)
    kernel, note = outcome(settings)
    assert (kernel, note.endswith("the fast pass failed (CUDA error: busy).")) == ("cuda float32", True)
    gpu.fault = lambda function: None
    assert outcome(settings) == ("cuda float32 fused graphs", "")


@pytest.mark.parametrize(
    ("message", "only", "cause"),
    [
        ("CUDA error: no kernel image is available", None, f"torch {torch.__version__} has no kernels for this GPU"),
        ("CUDA error: unknown error", None, "CUDA failed (CUDA error: unknown error)"),
        ("CUBLAS_STATUS_NOT_SUPPORTED", torch.nn.functional.linear, "failed (CUBLAS_STATUS_NOT_SUPPORTED)"),
    ],
    ids=["no kernels", "at once", "at load"],
)
def test_a_device_that_raises_falls_back_to_the_cpu(gpu, settings, message, only, cause):
    gpu.fault = raising(message, only)
    kernel, note = outcome(settings)
    assert "cuda" not in kernel
    assert note.startswith("It fell back to the CPU, because ")
    assert cause in note


@pytest.mark.parametrize(("message", "tries"), [("illegal memory access", 1), ("CUDA out of memory", 2)])
def test_a_device_that_dies_in_the_check_falls_back_to_the_cpu(gpu, settings, monkeypatch, message, tries):
    deaths = []

    def die(*arguments):
        deaths.append(True)
        gpu.fault = raising(message)  # as CUDA does for the rest of the process
        raise RuntimeError(message)

    monkeypatch.setattr(cuda_graphs._Graph, "arrange", die)
    assert outcome(settings)[1].startswith("It fell back to the CPU")
    gpu.fault = lambda function: None
    assert ("to the CPU" in outcome(settings)[1], len(deaths)) == (tries == 2, tries)


def test_a_check_that_ended_the_process_is_not_repeated(gpu, settings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(comparison.ReferenceLogits, "run_passes", lambda *arguments: sys.exit())
        patch.setattr("draftscope.app.storage.cache.CacheEntry.forget", lambda self: None)
        with pytest.raises(SystemExit):
            outcome(settings)
    assert outcome(settings)[1].endswith("the fast pass crashed the last time.")


def test_a_model_too_large_for_the_gpu_runs_on_the_cpu_unless_the_gpu_was_chosen(gpu, settings, monkeypatch):
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda device: (0, 0))
    assert "fell back to the CPU, because on CUDA it needs about" in outcome(settings)[1]
    with pytest.raises(DraftscopeError, match=r"0\.0 GB is free"):
        outcome(replace(settings, device="cuda"))


def test_a_faulty_model_is_not_blamed_on_the_device(gpu, settings, tmp_path):
    config = tmp_path / "target/config.json"
    config.write_text(json.dumps(json.loads(config.read_text("utf-8")) | {"head_dim": 8}))
    with pytest.raises(BadInputError, match=r"^The weights in .* don't match"):
        outcome(settings)


@pytest.mark.parametrize("broken", ["target", "draft"])
def test_a_target_and_its_draft_may_end_up_on_different_devices(pair, gpu, engine, monkeypatch, broken):
    free = iter([0, 10**9] if broken == "target" else [10**9, 0])
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda device: (next(free), 0))
    settings = replace(pair, device="auto", max_new_tokens=12)
    header = tiny.run_exactly(engine, settings).header
    assert (bool(header.target.notes), bool(header.drafter.notes)) == (broken == "target", broken == "draft")
    assert tiny.run(engine, replace(settings, temperature=1.0)).rejections


@pytest.mark.parametrize("options", [{"drafter": "mtp"}, {"temperature": 1.0, "top_p": 0.9, "repetition_penalty": 1.1}])
def test_mps_needs_no_complex_numbers_and_no_float64(pair, head, engine, options):
    with simulated_gpu("mps"):
        settings = replace(pair, device="auto", mtp_head=head, max_new_tokens=12, **options)
        trace = (tiny.run_exactly if settings.greedy else tiny.run)(engine, settings)
    assert (trace.header.target.kernel, trace.header.target.notes, len(trace.tokens)) == ("mps float32", (), 12)


def test_the_command_line_the_trace_and_doctor_name_the_fallback(gpu, settings, monkeypatch, capsys, tmp_path):
    def cli(*arguments):
        assert execute(list(map(str, arguments)), None, None) == 0
        return capsys.readouterr().out

    graphs = ["--kernels", "graphs"]
    with monkeypatch.context() as patch:
        break_single_passes(patch)
        options = ["--target", settings.target, "--drafter", "lookup", "--prompt", "abc", "--max-new-tokens", 5]
        options += graphs
        assert "fell back to transformers' own pass" in cli("run", *options, "--out", tmp_path / "t.jsonl")
        assert "fell back" in load_trace(tmp_path / "t.jsonl").header.target.notes[0]
        report = cli("doctor", *graphs)
    assert f"{settings.target}, cuda float32 fused graphs: gave wrong logits" in report
    assert "a small random Llama, cuda bfloat16 fused graphs: gave wrong logits in single" in report
    assert "a small random Llama, cuda bfloat16: passed" in report
    assert "fused graphs: passed" in cli("doctor", "--target", settings.target, *graphs).partition("device check")[2]
    assert outcome(settings) == ("cuda float32 fused graphs", "")
