"""The compiled kernels' cache, threads and portability, and the probe that chooses them."""

import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
import torch

from draftscope.app.kernels.linear import COMPILED, STOCK, Kernel
from draftscope.app.models.pytorch import probe
from draftscope.app.progress import Monitor

ROOT = Path(__file__).parents[4]


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def doubled(x):
    return 2 * x


@pytest.fixture
def from_cache(tmp_path, monkeypatch):
    """Calls a function as a new process would, and tells whether it came from the cache."""
    from draftscope.app.kernels.compiled.cache import cached_njit

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))

    def call():
        compiled = cached_njit()(doubled)
        assert compiled(21) == 42
        return bool(compiled.stats.cache_hits)

    return call


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:600] + bytes(64) + data[664:]]
)
def test_a_damaged_kernel_is_compiled_again(from_cache, tmp_path, damage):
    assert [from_cache(), from_cache()] == [False, True]
    for path in (tmp_path / "cache").rglob("*.entry"):
        path.write_bytes(damage(path.read_bytes()))
    assert [from_cache(), from_cache()] == [False, True]


def test_a_change_to_a_helpers_source_compiles_its_callers_again(from_cache, tmp_path, monkeypatch):
    from draftscope.app.kernels.compiled import cache, packing, plan

    assert all(isinstance(each._cache, cache.KernelCache) for each in (packing.fill_panels, plan._run))
    from_cache()
    edited = shutil.copytree(cache.SOURCE_ROOT, tmp_path / "edited")
    with (edited / "tile.py").open("a") as file:
        file.write("UNROLL = 8\n")
    monkeypatch.setattr(cache, "SOURCE_ROOT", edited)
    assert not from_cache()


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_the_kernels_keep_to_torchs_thread_count():
    code = (
        "import torch; before = torch.get_num_threads(); import draftscope.app.kernels.compiled.matrix;"
        "print(before, torch.get_num_threads())"
    )
    assert python(code, OMP_NUM_THREADS="1", MKL_NUM_THREADS="1") == ["1", "1"]

    def numbas_threads():
        import numba

        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            COMPILED.pack(torch.ones(4, 4), None)(torch.ones(1, 4))
            return numba.get_num_threads()
        finally:
            torch.set_num_threads(before)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(numbas_threads).result() == 1


WITHOUT_EXTENSIONS = """
import numba, numpy as np
from draftscope.app.kernels.compiled.tile import Geometry, tile_for

tile = tile_for(Geometry(lanes=8, rows=1))

@numba.njit
def multiply(panels, x, out):
    for panel in range(len(panels)):
        tile(panels[panel], x, 0, 1, 4, out[panel], 0, False, 0, 0)

values = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(-1, 16)
panels, out = np.zeros((len(values), 4, 16), np.float16), np.empty(values.shape, np.float32)
panels[:, 0] = values
multiply(panels.view(np.int16), np.ones(4, np.float32), out)
print(np.array_equal(out, values.astype(np.float32), equal_nan=True))

rng = np.random.default_rng(0)
panels, x = rng.integers(-127, 128, (len(out), 4, 16, 2), np.int8), rng.integers(-16383, 16384, (4, 2), np.int16)
multiply(panels.reshape(len(out), 4, 32), x.view(np.float32).ravel(), out)
print(np.array_equal(out, np.einsum("pwoi,wi->po", panels.astype(int), x)))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="these are x86's extensions")
def test_float16_and_integers_are_exact_without_f16c_and_avx2():
    assert python(WITHOUT_EXTENSIONS, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="") == ["True", "True"]


@pytest.mark.parametrize("burst", [1, 8])
def test_a_burst_of_other_work_does_not_decide_the_probe(monkeypatch, burst):
    now, passes = [0.0], count()

    class Stack:
        def __init__(self, kernel, weights):
            self.seconds = 1.5 if kernel is STOCK else 1.0

        def new_cache(self):
            return None

        def run(self, x, cache, tree):
            now[0] += self.seconds * (3 if 2 * burst <= next(passes) < 2 * burst + 16 else 1)
            return x

    monkeypatch.setattr(probe, "_random_stack", Stack)
    monkeypatch.setattr(probe, "_CANDIDATES", (STOCK, Kernel("fastest", STOCK.pack)))
    monkeypatch.setattr(probe.torch, "randn", lambda *size, generator: torch.zeros(1, 5, 1))
    monkeypatch.setattr(probe.time, "perf_counter", lambda: now[0])
    assert probe._time_kernels(Monitor()) == {STOCK.label: 3.0, "fastest": 2.0}
