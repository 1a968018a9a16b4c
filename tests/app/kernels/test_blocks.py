"""Products with GGUF's quantized types, against the `gguf` package. scripts/emulated/arm.py runs this on Arm."""

import platform

import gguf
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding, ir

from draftscope.app.kernels.blocks import Blocks
from draftscope.app.kernels.compiled import dots
from draftscope.app.kernels.compiled.block_matrix import BlockMatrix, pack_as_stored
from draftscope.app.kernels.compiled.block_tile import TileArguments, emit_tile
from draftscope.app.kernels.compiled.block_types import block_type
from draftscope.app.kernels.rows import Rows
from draftscope.app.models.gguf.tensors import BLOCK_SIZES

each_type = pytest.mark.parametrize("name", [name for name, (weights, _) in BLOCK_SIZES.items() if weights > 1])

_FLOAT16_PLACES = {"Q4_K": (0, 2), "Q5_K": (0, 2), "Q6_K": (208,)}


class Portable(dots.Dot):
    """The arithmetic and the panels of AVX-512's VNNI, on any processor."""

    lanes = 16
    rows = 1


def block_size(name):
    return gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]


def random_blocks(name, outputs, inputs, seed=0, filled_with=None):
    """Any bytes are a block, as long as its float16s are numbers."""
    rng = np.random.default_rng(seed)
    weights, size = block_size(name)
    data = rng.integers(0, 256, (outputs, inputs // weights, size), np.uint8)
    if filled_with is not None:
        data[:] = np.resize(filled_with, outputs)[:, None, None]
    for place in _FLOAT16_PLACES.get(name, (0,)):
        data[..., place : place + 2] = rng.normal(0, 0.01, (*data.shape[:2], 1)).astype("<f2").view(np.uint8)
    return Blocks(name, data.reshape(outputs, -1))


def dequantized(blocks):
    return torch.from_numpy(gguf.dequantize(blocks.data, gguf.GGMLQuantizationType[blocks.type])).double()


def whole_inputs(rows, inputs, seed):
    """Inputs that rounding leaves as they are."""
    x = torch.randint(-60, 61, (rows, inputs), generator=torch.Generator().manual_seed(seed)).float()
    x[:, 5::32] = 127
    return x


def assert_within_rounding(blocks, x, product, slack=1.0):
    weight = dequantized(blocks)
    size = block_size(blocks.type)[0]
    half_steps = (x.abs().unflatten(1, (-1, size)).amax(2) / 254).repeat_interleave(size, 1).double()
    assert ((product - x.double() @ weight.T).abs() <= slack * half_steps @ weight.abs().T + 1e-9).all()


@each_type
@settings(max_examples=12)
@given(rows=st.integers(1, 23), outputs=st.integers(1, 70), blocks=st.integers(1, 5), seed=st.integers(0, 99))
def test_a_product_is_that_of_the_dequantized_weights_at_any_width(name, rows, outputs, blocks, seed):
    inputs = blocks * block_size(name)[0]
    weight = random_blocks(name, outputs, inputs, seed)
    matrix = BlockMatrix([Rows(weight)], None)

    whole = whole_inputs(rows, inputs, seed)
    expected = whole.double() @ dequantized(weight).T
    assert ((matrix(whole) - expected).abs() <= 1e-6 * whole.abs().double() @ dequantized(weight).abs().T).all()

    x = torch.randn(rows, inputs, generator=torch.Generator().manual_seed(seed)) ** 3
    assert_within_rounding(weight, x, matrix(x))
    assert torch.equal(matrix(x), torch.cat([matrix(row[None]) for row in x]))


@each_type
def test_the_largest_weights_and_inputs_overflow_nothing(name):
    weight = random_blocks(name, 20, 512, filled_with=[0x00, 0xFF, 0x80, 0x7F, 0xF0])
    ones = torch.ones(512)
    in_pairs = ones.where(torch.arange(512) % 4 < 2, -1)
    x = torch.stack([ones, -ones, in_pairs, 0 * ones, 1e-38 * ones, 1e20 * ones])
    assert_within_rounding(weight, x, BlockMatrix([Rows(weight)], None)(x), slack=2.1)


@each_type
def test_an_input_that_is_no_number_spoils_only_its_own_token(name):
    x = torch.ones(3, 256)
    x[0, 9] = torch.nan
    x[2, 200] = torch.inf
    product = BlockMatrix([Rows(random_blocks(name, 16, 256))], None)(x)
    assert product.isfinite().sum(1).tolist() == [0, 16, 0]


@each_type
def test_the_portable_way_gives_the_bits_of_this_processors(name, monkeypatch):
    monkeypatch.setitem(dots.DOTS, Portable.__name__, Portable)
    parts = [Rows(random_blocks(name, 40, 512))]
    x = torch.randn(3, 512, generator=torch.Generator().manual_seed(0))
    assert torch.equal(BlockMatrix(parts, None, Portable)(x), BlockMatrix(parts, None)(x))


def test_a_long_prompt_is_multiplied_in_batches_without_changing_a_bit():
    matrix = BlockMatrix([Rows(random_blocks("Q4_K", 20, 8192))], None)
    x = torch.randn(67, 8192, generator=torch.Generator().manual_seed(0))
    assert torch.equal(matrix(x), torch.cat([matrix(row[None]) for row in x]))


def test_parts_of_several_types_give_the_product_of_the_joined_matrix():
    torch.manual_seed(0)
    one, two, three = (random_blocks(name, rows, 256, rows) for name, rows in (("Q4_K", 20), ("Q4_K", 9), ("Q6_K", 7)))
    dense, order, bias = torch.randn(5, 256).half(), torch.randperm(20), torch.randn(41)
    x = whole_inputs(3, 256, 0)
    joined = torch.cat([dequantized(one)[order], dequantized(two), dense.double(), dequantized(three)])
    product = pack_as_stored([Rows(one, order), Rows(two), Rows(dense), Rows(three)], bias)(x)
    assert torch.allclose(product.double(), x.double() @ joined.T + bias, rtol=1e-5, atol=0.05)


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="LLVM is set up only for this family")
@pytest.mark.parametrize(("dot", "processor"), [(dots.Vnni, "alderlake"), (dots.WideVnni, "znver4")])
def test_vnni_takes_one_instruction_for_each_vector_of_weights(dot, processor):
    module = ir.Module()
    kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * len(TileArguments._fields))
    function = ir.Function(module, kind, "tile")
    builder = ir.IRBuilder(function.append_basic_block())
    emit_tile(builder, block_type("Q4_K", dot), type("OneRow", (dot,), {"rows": 1}), TileArguments(*function.args))
    builder.ret_void()
    machine = binding.Target.from_default_triple().create_target_machine(processor)
    products = [
        line for line in machine.emit_assembly(binding.parse_assembly(str(module))).splitlines() if "vpdpbusd" in line
    ]
    assert len(products) == 2 * 16  # for the 64 inputs of a section
    assert all(("zmm" if dot.lanes == 16 else "ymm") in line for line in products)
