import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.kernels.compiled import amx
from draftscope.app.kernels.linear import AMX, COMPILED, PORTABLE, STOCK, Packer
from draftscope.app.kernels.rows import Rows
from draftscope.app.models.pytorch import probe
from draftscope.app.progress import Monitor
from tests import tiny

needs_amx = pytest.mark.skipif(not amx.usable(), reason="this processor has no AMX")


@needs_amx
@settings(max_examples=40)
@given(rows=st.integers(1, 70), inputs=st.sampled_from([32, 96, 8192]), outputs=st.integers(1, 100))
def test_a_product_is_right_and_has_the_same_bits_at_any_width(rows, inputs, outputs):
    torch.manual_seed(rows)
    weight, bias, x = torch.randn(outputs, inputs).bfloat16(), torch.randn(outputs), torch.randn(rows, inputs)
    product = AMX.pack(weight, bias)
    assert torch.allclose(product(x).double(), x.double() @ weight.double().T + bias, rtol=0, atol=1e-5 * inputs**0.5)
    assert torch.equal(product(x), torch.cat([product(row[None]) for row in x]))


@needs_amx
def test_no_bit_of_an_input_is_lost():
    torch.manual_seed(0)
    x = torch.randn(20, 64) * torch.logspace(-20, 20, 64)
    assert torch.equal(AMX.pack(torch.eye(64).bfloat16(), None)(x), x)


@needs_amx
def test_a_run_gives_the_tokens_of_a_portable_one(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "ranked_kernels", lambda monitor: [AMX, COMPILED])
    pair = tiny.save_pair(tiny.random_model().bfloat16(), tmp_path)
    pair = replace(pair, device="cpu", branches=3, prompt=pair.prompt * 4)
    own, portable = (tiny.run(engine, replace(pair, kernels=kernels)) for kernels in ("auto", "portable"))
    assert own.header.target.kernel.startswith(AMX.label)
    assert own.tokens == portable.tokens


@pytest.mark.parametrize("weight", [torch.ones(8, 32), torch.ones(8, 32).half(), torch.ones(8, 48).bfloat16()])
def test_weights_that_it_cannot_take_go_to_the_next_kernel(weight):
    pack = Packer([AMX, COMPILED], torch.device("cpu"), torch.float32)
    for product in (pack(weight), pack.fused([Rows(weight)])):
        assert (product(torch.ones(1, weight.shape[1])) == weight.shape[1]).all()
    assert pack.label == COMPILED.label


def test_the_probe_drops_it_where_it_is_not_usable(monkeypatch):
    monkeypatch.setattr(amx, "usable", lambda: False)
    monkeypatch.setattr(probe, "_CANDIDATES", (STOCK, AMX))
    assert list(probe._time_kernels(Monitor())) == [STOCK.label]


def test_it_ranks_ahead_of_the_vector_kernel_that_it_ties_with(monkeypatch):
    monkeypatch.setattr(probe, "kernel_timings", lambda monitor: {AMX.label: 1.1, COMPILED.label: 1, STOCK.label: 0.9})
    assert probe.ranked_kernels(Monitor()) == [STOCK, AMX, COMPILED, PORTABLE]
