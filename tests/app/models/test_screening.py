"""Whatever the small files rule out is refused before the question about a download, and before any weights."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_hub_download
from msgspec.structs import replace
from transformers import AutoConfig

from draftscope.app.errors import DraftscopeError
from draftscope.app.models.gguf import names
from draftscope.app.models.llamacpp import install
from draftscope.app.models.registry import is_local
from draftscope.app.progress import Monitor
from draftscope.app.storage.paths import RESOURCES
from tests import tiny, tiny_gguf
from tests.hub import local_hub
from tests.tiny_heads import Eagle3

TARGET, DRAFT = "owner/target", "owner/draft"
TAPS = {"eagle_aux_hidden_state_layer_ids": [0, 1, 2]}
BUNDLED_MTP_HEAD = str(RESOURCES / "heads/SmolLM2-360M-Instruct")


@pytest.fixture
def hub(pair, tmp_path, monkeypatch):
    shutil.copytree(pair.target, tmp_path / "served/target")
    shutil.copytree(pair.draft_model, tmp_path / "served/draft")
    with local_hub(tmp_path / "served", tmp_path / "cache", monkeypatch) as server:
        yield server


@pytest.fixture
def settings(pair):
    return replace(pair, target=TARGET, draft_model=DRAFT, kernels="portable", k=2, max_new_tokens=4)


def weights_sent(hub):
    return [name for name in hub.sent if name.endswith((".safetensors", ".bin"))]


def changing(file="config.json", **changes):
    def change(folder):
        (folder / file).write_text(json.dumps(json.loads((folder / file).read_bytes()) | changes))

    return change


def as_family(kind):
    return lambda folder: AutoConfig.for_model(kind).save_pretrained(folder)


FAULTS = {
    "has quantized weights": changing(quantization_config={"quant_method": "awq"}),
    "needs its own Python code to run": changing(model_type="own", auto_map={"AutoConfig": "own.Config"}),
    "Can't read the config.json": changing(model_type="unheard_of"),
    "is a drafter head": changing(architectures=["MedusaModel"]),
    "is an encoder": as_family("bert"),
    "keeps no cache": as_family("rwkv"),
    "has no tokenizer files": lambda folder: [path.unlink() for path in folder.glob("tokenizer*")],
    "Can't load the tokenizer": lambda folder: (folder / "tokenizer.json").write_text("{"),
    "has no safetensors weights": lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"),
    "Check the spelling": lambda folder: (folder / "config.json").unlink(),
}


def assert_refused_in_time(hub, engine, settings, message):
    with pytest.raises(DraftscopeError, match=message):
        tiny.run(engine, settings)
    assert weights_sent(hub) == []


@pytest.mark.parametrize("role", ["target", "draft"])
@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_model_is_refused_before_the_question_and_the_weights(hub, engine, settings, role, message):
    FAULTS[message](hub.folder / role)
    assert_refused_in_time(hub, engine, settings, message)
    with pytest.raises(DraftscopeError, match=message):
        tiny.missing_downloads(settings)


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_target_without_a_drafter_is_refused_too(hub, engine, settings, message):
    FAULTS[message](hub.folder / "target")
    assert_refused_in_time(hub, engine, settings.without_guesses(), message)


def test_sound_models_are_sized_without_their_weights_and_then_run(hub, engine, settings):
    sizes = {f"owner/{role}": (hub.folder / role / "model.safetensors").stat().st_size for role in ("target", "draft")}
    assert (tiny.missing_downloads(settings), weights_sent(hub)) == (sizes, [])
    assert len(tiny.run(engine, settings).tokens) == 4
    hub.requests.clear()
    assert (tiny.missing_downloads(settings), hub.requests) == ({}, [])


def test_a_target_that_another_program_cached_without_its_tokenizer_is_completed(hub, settings):
    for file in ("config.json", "model.safetensors"):
        hf_hub_download(TARGET, file)
    assert list(tiny.missing_downloads(settings)) == [DRAFT]


@pytest.mark.parametrize("on_disk", [None, "target", "draft_model"])
def test_a_draft_with_another_tokenizer_is_refused(hub, engine, settings, on_disk):
    tiny.letter_tokenizer(tiny.LETTERS[::-1]).save_pretrained(hub.folder / "draft")
    if on_disk:
        settings = replace(settings, **{on_disk: str(hub.folder / on_disk.removesuffix("_model"))})
    assert_refused_in_time(hub, engine, settings, "tokenizer isn't the target's")
    with pytest.raises(DraftscopeError, match="tokenizer isn't the target's"):
        tiny.missing_downloads(settings)


@pytest.mark.parametrize("target_on_disk", [False, True])
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"hidden_size": 4096}, "hidden size of 4,096, not 32"),
        ({"hidden_act": "gelu"}, "activation is gelu"),
        ({"quantization_config": {"quant_method": "fp8"}}, "has quantized weights"),
    ],
)
def test_a_head_that_does_not_fit_is_refused(hub, engine, pair, settings, fields, message, target_on_disk):
    Eagle3(tiny.reference_model(pair.target), taps=(0, 1, 2), own=()).save(hub.folder / "head", **TAPS | fields)
    settings = replace(settings, target=pair.target if target_on_disk else TARGET, draft_model="owner/head")
    assert_refused_in_time(hub, engine, settings, message)
    with pytest.raises(DraftscopeError, match=message):
        tiny.missing_downloads(settings)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"drafter": "eagle3"}, "isn't an EAGLE-3 head"),
        ({"drafter": "eagle3", "draft_model": ""}, "doesn't come with an EAGLE-3 head"),
        ({"drafter": "dflash", "target": "owner/target:model.gguf"}, "can't give a DFlash drafter its inner layers"),
        ({"drafter": "mtp", "mtp_head": "absent"}, "holds no MTP head"),
        ({"drafter": "mtp", "mtp_head": BUNDLED_MTP_HEAD}, "hidden size of 32, not 960"),
        ({"drafter": "mtp", "mtp_head": "any", "target": "owner/target:model.gguf"}, "needs its safetensors target"),
        ({"drafter": "mtp", "target": "owner/sharded"}, "has no MTP head"),
        ({"draft_model": "absent.gguf"}, "There is no file"),
    ],
)
def test_a_drafter_that_cannot_serve_spares_the_targets_download(hub, engine, settings, monkeypatch, values, message):
    monkeypatch.setattr(install, "problem", lambda: None)
    tiny_gguf.write_header(hub.folder / "target/model.gguf", "llama")
    tiny.random_model().save_pretrained(hub.folder / "sharded", max_shard_size="20KB")
    tiny.letter_tokenizer().save_pretrained(hub.folder / "sharded")
    assert_refused_in_time(hub, engine, replace(settings, **values), message)
    assert not is_local("owner/target:model.gguf")  # only its header was read


def test_a_target_that_lists_mtp_tensors_is_let_through(hub, settings):
    (hub.folder / "target/model.safetensors").rename(hub.folder / "target/one.safetensors")
    index = {"weight_map": {"mtp.fc.weight": "one.safetensors"}}
    (hub.folder / "target/model.safetensors.index.json").write_text(json.dumps(index))
    assert list(tiny.missing_downloads(replace(settings, drafter="mtp"))) == [TARGET]
    assert "model.safetensors.index.json" in hub.sent


@pytest.mark.parametrize(
    ("name", "replacement", "message"),
    [
        ("psutil.virtual_memory", lambda: SimpleNamespace(total=1000, available=1000), "needs at least .* of memory"),
        ("shutil.disk_usage", lambda path: SimpleNamespace(total=10**9, free=1000), "is free there"),
        (f"{constants.__name__}.MAX_HTTP_DOWNLOAD_SIZE", 20_000, "over the hub's limit"),
    ],
    ids=["memory", "disk", "HTTP"],
)
def test_weights_that_are_too_large_are_refused(hub, engine, settings, monkeypatch, name, replacement, message):
    monkeypatch.setattr("draftscope.app.models.pytorch.screening.is_present", lambda kind: False)
    monkeypatch.setattr(name, replacement)
    assert_refused_in_time(hub, engine, settings.without_guesses(), message)
    with pytest.raises(DraftscopeError, match=message):
        tiny.missing_downloads(settings.without_guesses())


def test_no_part_of_a_gguf_file_is_fetched_if_another_is_missing(hub):
    (hub.folder / "target/model-00001-of-00002.gguf").write_bytes(b"GGUF")
    with pytest.raises(DraftscopeError, match=r"no file model-00002-of-00002\.gguf"):
        names.fetch("owner/target:model-00001-of-00002.gguf", Monitor())
    assert weights_sent(hub) == []


def test_the_question_imports_no_torch_while_that_is_being_installed(hub, monkeypatch):
    program = (
        "import sys; from draftscope.app.engine import prerequisites;"
        "from draftscope.app.installing import torch_libraries;"
        "torch_libraries.is_unfinished = lambda: True;"
        "from draftscope.app.engine.plan import Monitor, Settings, resolve;"
        f"plan = resolve(Settings(target={TARGET!r}, draft_model={DRAFT!r}), Monitor());"
        "print(len(prerequisites.missing_downloads(plan, Monitor())), 'torch' in sys.modules)"
    )
    monkeypatch.setenv("HF_ENDPOINT", constants.ENDPOINT)
    root = Path(__file__).parents[3]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root, text=True).split() == ["2", "False"]
