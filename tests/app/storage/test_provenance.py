"""Nothing that is remembered on disk outlives the code and the libraries that produced it."""

import shutil
from importlib import metadata

import pytest
import torch

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.drafters.kind import RunContext
from draftscope.app.measuring import costs
from draftscope.app.models.pytorch import loading, probe
from draftscope.app.models.pytorch.device_check.verdicts import CheckResult, verdict_entry
from draftscope.app.progress import Monitor
from draftscope.app.storage import measurements, provenance


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A copy of the app's source, which stands for the installed one."""
    copy = shutil.copytree(provenance.SOURCE_ROOT, tmp_path / "app", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(provenance, "SOURCE_ROOT", copy)
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(measurements, "_busy_meter", lambda: lambda: False)
    yield copy
    provenance.code_stamp.cache_clear()


@pytest.fixture(params=["a fix", "a library"])
def upgrade(request, source, monkeypatch):
    version = metadata.version

    def upgrade_and_restart():
        if request.param == "a fix":
            with (source / "models/pytorch/layers/block.py").open("a") as file:
                file.write("FIXED = True\n")
        else:
            monkeypatch.setattr(metadata, "version", lambda name: "99" if name == "numba" else version(name))
        provenance.code_stamp.cache_clear()

    return upgrade_and_restart


def test_the_probe_and_the_costs_are_measured_again(pair, upgrade, monkeypatch):
    model = loading.load_model(ModelSpec(pair.target, "cpu", "portable"), Monitor())
    measured = []

    def fake(owner, name, timings):
        monkeypatch.setattr(owner, name, lambda *arguments: measured.append(name) or timings)

    def ask():
        measured.clear()
        probe.kernel_timings(Monitor())
        costs.measure_costs(RunContext(pair, model, None, model), Monitor())
        return measured

    fake(probe, "_time_kernels", {"compiled": 1.0})
    fake(costs, "_relative_widths", {"1": 1.0})
    fake(costs, "_drafting_costs", {"guess": 0.1})
    ask()
    assert ask() == []
    upgrade()
    assert ask() == ["_time_kernels", "_relative_widths", "_drafting_costs"]


def test_a_verdict_is_forgotten(pair, upgrade):
    model = loading.open_source(pair.target, Monitor())

    def file():
        return verdict_entry(model, torch.device("cpu"), "auto")

    file().write(CheckResult("model", "label", "gave wrong logits"))
    assert file().read().problem
    upgrade()
    assert file().read() is None


def test_a_tokenizer_is_read_anew(pair, upgrade):
    def is_from_the_cache():
        return "tokenizer" not in vars(loading.open_source(pair.target, Monitor(), lean_on_cpu=True).vocabulary)

    assert [is_from_the_cache(), is_from_the_cache()] == [False, True]
    upgrade()
    assert not is_from_the_cache()


def test_the_same_code_in_another_folder_keeps_what_was_measured(request):
    provenance.code_stamp.cache_clear()
    here = provenance.code_stamp()
    request.getfixturevalue("source")
    provenance.code_stamp.cache_clear()
    assert provenance.code_stamp() == here
