"""What must hold of the compiled kernels on any processor. scripts/emulated/arm.py runs this on Arm."""

import platform
import re

import numpy as np
from msgspec.structs import replace

from draftscope.app.kernels.linear import COMPILED, PORTABLE
from draftscope.app.models.pytorch import probe
from tests import tiny

_NEON = r"fmla\s+v\d+\.4s|fmla\.4s"  # the second is Apple's spelling
_SSE_OR_AVX = r"vfmadd\d+ps|mulps"


def test_a_compiled_run_gives_the_tokens_of_a_portable_one(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "ranked_kernels", lambda monitor: [COMPILED, PORTABLE])
    settings = replace(tiny.save_pair(tiny.random_model().bfloat16(), tmp_path), device="cpu", draft_int8=True)
    compiled, portable = (tiny.run(engine, replace(settings, kernels=kernels)) for kernels in ("auto", "portable"))
    assert (compiled.header.target.kernel, portable.header.target.kernel) == (COMPILED.label, PORTABLE.label)
    assert compiled.tokens == portable.tokens
    assert compiled.rejections


def test_the_innermost_loop_multiplies_whole_vectors():
    import numba

    from draftscope.app.kernels.compiled.tile import WIDEST, Geometry, tile_for

    tile = tile_for(Geometry(WIDEST.lanes, rows=1))

    @numba.njit
    def product(weights, x, out):
        tile(weights, x, 0, 1, len(x), out, 0, False, 0, 0)

    ones, out = np.full(8 * WIDEST.panel, 0x3F80, np.uint16), np.zeros(WIDEST.panel, np.float32)  # in bfloat16
    product(ones, np.arange(8, dtype=np.float32), out)
    assert (out == 28).all()
    on_arm = platform.machine().lower() in ("arm64", "aarch64")
    assert re.search(_NEON if on_arm else _SSE_OR_AVX, product.inspect_asm(product.signatures[0]))
