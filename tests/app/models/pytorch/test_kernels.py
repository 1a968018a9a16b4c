import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.kernels import linear as kernels
from draftscope.app.kernels.linear import COMPILED, COMPILED_INT8, FBGEMM, ONEDNN, PORTABLE, Packer
from draftscope.app.kernels.rows import Rows
from draftscope.app.models.pytorch import probe
from draftscope.app.models.pytorch.cached_model import CachedModel
from draftscope.app.models.pytorch.loading import load_model
from draftscope.app.models.pytorch.networks import selfcheck
from draftscope.app.progress import Monitor
from draftscope.app.storage.measurements import remembered
from tests import tiny

CPU = torch.device("cpu")


@pytest.fixture(autouse=True, scope="module")
def two_threads():
    """Tests that run in parallel have one each, and the kernels must split their work."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@settings(max_examples=60)
@given(
    rows=st.integers(1, 110),
    inputs=st.integers(1, 70),
    outputs=st.integers(1, 50),
    dtype=st.sampled_from([torch.float32, torch.bfloat16, torch.float16]),
    kernel=st.sampled_from([COMPILED, PORTABLE]),
)
def test_a_product_is_right_at_any_shape(rows, inputs, outputs, dtype, kernel):
    torch.manual_seed(rows)
    weight, bias, x = torch.randn(outputs, inputs).to(dtype), torch.randn(outputs), torch.randn(1, rows, inputs)
    assert torch.allclose(kernel.pack(weight, bias)(x), x @ weight.float().T + bias, atol=1e-4)


def test_int8_is_close_and_leaves_the_weights_alone():
    torch.manual_seed(0)
    weight, x = torch.randn(48, 64), torch.randn(3, 64)
    expected = x @ weight.T
    assert 1e-4 < (COMPILED_INT8.pack(weight, None)(x) - expected).abs().max() < 0.3
    assert torch.equal(x @ weight.T, expected)


@pytest.mark.parametrize("rows", [1, 11, 131])
def test_long_rows_are_summed_in_blocks_without_changing_a_bit(rows):
    torch.manual_seed(rows)
    weight, x = torch.randn(200, 1100).bfloat16(), torch.randn(rows, 1100)
    product = COMPILED.pack(weight, None)
    assert torch.allclose(product(x), x @ weight.float().T, atol=1e-3)
    assert torch.equal(product(x), torch.cat([product(row[None]) for row in x]))


def test_int8_survives_the_largest_sums_an_outlier_and_zeros():
    x = torch.stack([torch.ones(5000), torch.ones(5000), torch.zeros(5000), torch.ones(5000)])
    x[1, 7], x[3, 9] = 2000, torch.nan
    out = COMPILED_INT8.pack(-torch.ones(3, 5000), None)(x)
    assert torch.allclose(out, -x.sum(1, keepdim=True).expand(-1, 3), rtol=0.03, equal_nan=True)


@pytest.mark.parametrize("kernel", [COMPILED, COMPILED_INT8, PORTABLE], ids=lambda kernel: kernel.label)
def test_parts_give_the_product_of_the_joined_matrix(kernel):
    torch.manual_seed(0)
    one, other, order, x = torch.randn(20, 37), torch.randn(37, 9).T.half(), torch.randperm(20), torch.randn(3, 37)
    fused = Packer([kernel], CPU, torch.float32).fused([Rows(one, order), Rows(other)], torch.arange(29.0))
    assert torch.equal(fused(x), kernel.pack(torch.cat([one[order], other]), torch.arange(29.0))(x))


@pytest.mark.parametrize("kernel", [COMPILED, FBGEMM, ONEDNN], ids=lambda kernel: kernel.label)
def test_each_tuned_kernel_gives_the_plain_output(engine, tmp_path, monkeypatch, kernel):
    if kernel not in probe.ranked_kernels(Monitor()):
        pytest.skip("this processor doesn't have it")
    monkeypatch.setattr(probe, "ranked_kernels", lambda monitor: [kernel, PORTABLE])
    trace = tiny.run_exactly(engine, tiny.save_pair(tiny.random_model().bfloat16(), tmp_path))
    assert trace.header.target.kernel == kernel.label


@torch.inference_mode()
def test_compiled_passes_give_the_same_bits_at_any_width(pair, monkeypatch):
    monkeypatch.setattr(probe, "ranked_kernels", lambda monitor: [COMPILED])
    network, text = (
        load_model(ModelSpec(pair.target, "cpu"), Monitor()).network,
        [(7 * index) % 64 for index in range(45)],
    )
    single = CachedModel(network, 0)
    assert torch.equal(
        CachedModel(network, 45).forward(text, range(-1, 44))[0],
        torch.cat([single.prefill([token])[0] for token in text]),
    )


@torch.inference_mode()
def test_a_path_through_a_tree_gives_the_same_bits_as_single_passes(pair, monkeypatch):
    monkeypatch.setattr(probe, "ranked_kernels", lambda monitor: [COMPILED])
    network = load_model(ModelSpec(pair.target, "cpu"), Monitor()).network
    assert torch.equal(selfcheck.tree_logits(network), selfcheck.stepwise_logits(network))


@torch.inference_mode()
def test_taps_and_the_number_of_logits_change_no_bit(tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "ranked_kernels", lambda monitor: [COMPILED])
    folder = tiny.save(tiny.random_model(vocab_size=75), tmp_path)  # not a whole number of panels
    network, ids = load_model(ModelSpec(folder, "cpu"), Monitor()).network, torch.tensor([[3, 1, 4, 1, 5]])
    logits, hidden = network.forward(ids, network.new_cache(0), 5)
    assert torch.allclose(logits, tiny.reference_model(folder)(ids).logits, atol=1e-4)
    for rows in (0, 2, 5):
        own_logits, tapped = network.forward(ids, network.new_cache(0), rows, taps=(2, 0))
        assert torch.equal(own_logits, logits[:, 5 - rows :])
        assert torch.equal(tapped[..., 32:], torch.cat([network.embed(ids), hidden], -1))


def test_float16_is_used_only_for_weights_that_fit_it():
    assert kernels.fits_float16(torch.tensor([[0.3, 1e-9]]).bfloat16())
    assert not kernels.fits_float16(torch.tensor([[1e5]]).bfloat16())
    pack = Packer([FBGEMM, PORTABLE], CPU, torch.float32)
    pack(torch.full((16, 16), 0.1))
    assert pack.label == PORTABLE.label


def test_the_probe_drops_a_kernel_that_is_missing_or_wrong(monkeypatch):
    missing = kernels.Kernel("missing", lambda weight, bias: torch.ops.nowhere.pack(weight))
    wrong = kernels.Kernel("wrong", lambda weight, bias: PORTABLE.pack(weight * 1.1, bias))
    monkeypatch.setattr(probe, "_CANDIDATES", (kernels.STOCK, missing, wrong))
    assert list(probe._time_kernels(Monitor())) == [kernels.STOCK.label]


def test_a_measurement_is_taken_again_only_if_the_machine_was_busy_and_is_now_quiet(monkeypatch):
    def measured(value, busy):
        monkeypatch.setattr("draftscope.app.storage.measurements._busy_meter", lambda: lambda: busy)
        return remembered("subject", lambda: {"a": value})["a"]

    turns = [(1.0, True), (2.0, True), (3.0, False), (4.0, False), (5.0, True)]
    assert [measured(*turn) for turn in turns] == [1, 1, 3, 3, 3]


def test_only_the_drafter_is_ever_quantized(engine, pair):
    header = tiny.run_exactly(engine, replace(pair, draft_int8=True)).header
    assert ("int8" in header.drafter.kernel, "int8" in header.target.kernel) == (True, False)


@torch.inference_mode()
def test_the_half_precision_pass_of_a_gpu_runs_on_a_cpu_too(pair, monkeypatch):
    text = [3, 1, 4, 1, 5, 9, 2, 6]
    expected = tiny.reference_model(pair.target)(torch.tensor([text])).logits[0, 3:]
    monkeypatch.setattr("draftscope.app.models.pytorch.loading.choose_dtype", lambda *_: torch.bfloat16)
    monkeypatch.setattr(
        "draftscope.app.models.pytorch.loading.choose_kernels",
        lambda _, device, dtype, *rest: Packer([kernels.stock_kernel(device, dtype)], device, dtype),
    )
    model = CachedModel(load_model(ModelSpec(pair.target, "cpu"), Monitor()).network, 5)
    model.prefill(text[:3])
    logits = model.forward(text[3:], range(-1, 4))[0]
    assert logits.dtype == torch.bfloat16
    assert torch.allclose(logits.float(), expected, atol=0.25)
