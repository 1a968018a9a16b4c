"""What a first run says is left, and the sharing of its compiling."""

import threading

import pytest
from filelock import FileLock

from draftscope.app.engine import first_run
from draftscope.app.kernels import compiling
from draftscope.app.kernels.compiled import cache
from draftscope.app.models.pytorch import first_steps, rehearsal
from draftscope.app.progress import STEP_NAMES, Monitor, Stage
from draftscope.app.settings.presets import preset_named
from draftscope.app.storage import measurements
from tests import tiny, tiny_gguf


@pytest.fixture
def empty_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "compiled"))
    return tmp_path


@pytest.mark.parametrize(
    ("preset", "changes", "types", "probes"),
    [
        ("showcase", {}, ["BF16", "int8"], True),
        ("showcase", {"drafter": "lookup"}, ["BF16"], True),
        ("showcase", {"kernels": "portable"}, [], False),
        ("showcase", {"device": "cuda"}, [], False),
        ("four-bit", {}, ["Q4_K", "Q5_0", "Q6_K", "Q8_0"], False),
    ],
)
def test_a_presets_steps_are_known_before_its_download(empty_caches, monkeypatch, preset, changes, types, probes):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(empty_caches))
    settings = preset_named(preset).settings.with_values(changes)
    assert first_steps.weight_types(settings, first_run.models_of(settings)) == types
    steps = first_run.steps_ahead(settings)
    assert (Stage.COMPILING in steps, Stage.PROBING in steps) == (bool(types), probes)


def test_the_rehearsal_asks_for_every_step_that_a_model_does(engine, pair, tmp_path, monkeypatch):
    monkeypatch.setattr("draftscope.app.engine.engine.compile_for", lambda *_: None)
    monkeypatch.setattr("draftscope.app.models.pytorch.probe.ranked_kernels", lambda monitor: [rehearsal.COMPILED])
    in_gguf = tiny_gguf.write_pair(tiny.random_model(**tiny_gguf.WIDE), tmp_path, types=tiny_gguf.in_four_bits)
    checkpoints = pair.with_values({"device": "cpu", "kernels": "auto", "draft_int8": True})
    for settings in (checkpoints, in_gguf.with_values({"backend": "draftscope"})):
        types = first_steps.weight_types(settings, first_run.models_of(settings))
        rehearsed = cache.cfuncs_of(lambda: [rehearsal._tiny_stack(kind) for kind in types])  # noqa: B023
        needed = cache.cfuncs_of(lambda: tiny.load(engine, settings))  # noqa: B023
        assert needed
        assert {each.args for each in needed} <= {each.args for each in rehearsed}


def halved(x):
    return x / 2


def test_a_kernel_that_another_process_compiles_is_passed_over_or_waited_for(empty_caches, monkeypatch):
    assert cache.cached_njit()(halved)(4) == 2
    (entry,) = empty_caches.rglob("*.entry")
    compiled = entry.read_bytes()
    entry.unlink()
    kernel = cache.cached_njit()(halved)
    other = FileLock(entry.with_suffix(".lock"), thread_local=False)
    other.acquire()
    assert not cache.call_unless_busy(lambda: kernel(4))
    threading.Timer(0.1, lambda: (entry.write_bytes(compiled), other.release())).start()
    assert kernel(4) == 2
    assert (bool(kernel.stats.cache_hits), bool(kernel.stats.cache_misses)) == (True, False)

    entry.unlink()
    monkeypatch.setattr(cache, "_PATIENCE_S", 0.01)
    with other:
        assert cache.cached_njit()(halved)(4) == 2


def test_a_first_run_names_the_steps_left_and_never_loads_while_it_compiles(empty_caches, pair, monkeypatch):
    monkeypatch.setattr(rehearsal, "compile_kernels", lambda _, monitor: monitor.report("A", stage=Stage.COMPILING))
    settings = pair.with_values({"device": "cpu", "kernels": "auto", "k": "auto"})

    def run():
        heard = []
        with first_run.followed(settings, Monitor(heard.append)) as monitor:
            first_run.compile_for(settings, monitor)
            if not measurements.taken(measurements.PROBED).read():
                monitor.report("B", stage=Stage.PROBING)
                measurements.taken(measurements.PROBED).write(True)
            monitor.report("Loading")
            if heard[0].activity == "A":
                with compiling.announced():
                    monitor.report("Loading", 0.5)
                monitor.report("C", stage=Stage.TIMING)
            monitor.report("Decoding", stage=Stage.DECODING)
        return heard

    heard = run()
    assert [(each.activity.split()[0], " ".join(map(STEP_NAMES.get, each.steps))) for each in heard] == [
        ("A", "compiling probing loading timing"),
        ("B", "probing loading timing"),
        ("Loading", "loading timing"),
        ("Compiling", "compiling loading timing"),
        ("Compiling", "compiling loading timing"),
        ("Loading", "loading timing"),
        ("C", "timing"),
        ("Decoding", ""),
    ]
    assert heard[1].with_outlook == "B (first run; still to come: loading, timing)"
    assert [each.with_outlook for each in run()] == ["Loading", "Decoding"]
