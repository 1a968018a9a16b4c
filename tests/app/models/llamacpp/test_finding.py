import json
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import pytest
import torch
from huggingface_hub import HfApi

from draftscope.app.cli.commands.models import models
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.prerequisites import can_load_unasked
from draftscope.app.errors import BadInputError
from draftscope.app.models.format import LocalModel
from draftscope.app.models.gguf import names
from draftscope.app.models.matching import fits_in_memory, mismatch
from draftscope.app.models.registry import format_of, is_local, local_models
from draftscope.app.progress import Monitor
from draftscope.app.session.model_choices import model_choices
from draftscope.app.storage.paths import RESOURCES
from tests import tiny, tiny_gguf
from tests.extras import require_llama_cpp
from tests.hub import local_hub

pytestmark = pytest.mark.usefixtures("user")


def put(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(source, path)


def test_every_program_s_folder_is_searched(user, files, originals, llama):
    snapshot = user / "hub/models--owner--Tiny-GGUF/snapshots/abc"
    in_hub = put(files.target, snapshot / "tiny-f32.gguf")
    tiny_gguf.write_bare(snapshot / "mmproj-f32.gguf", "clip", {})
    in_llama_cpp = put(files.target, user / "llama.cpp/owner_repo_tiny.gguf")
    in_lm_studio = put(files.target, user / ".lmstudio/models/owner/repo/tiny.GGUF")
    blob = put(files.target, user / ".ollama/models/blobs/sha256-12")
    manifest = put(files.target, user / ".ollama/models/manifests/registry.ollama.ai/library/tiny/1b")
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:12"}
    manifest.write_text(json.dumps({"layers": [layer]}))
    manifest.with_name("damaged").write_text("[")
    own = user / "own"
    shutil.copytree(originals.target, own / "original")
    tiny_gguf.write(llama, own / "split.gguf", split_max_tensors=12)
    (own / "cut.gguf").write_bytes(blob.read_bytes()[:5000])

    found = {model.name: model for model in local_models([own, own, user / "absent"])}
    split = own / "split-00001-of-00002.gguf"
    paths = map(str, (in_llama_cpp, in_lm_studio, split, own / "original"))
    assert set(found) == {"owner/Tiny-GGUF:F32", "tiny:1b", *paths}
    assert found["tiny:1b"] == LocalModel("tiny:1b", str(blob), "gguf", blob.stat().st_size, "F32")
    assert found[str(split)].bytes == sum(part.stat().st_size for part in own.glob("split*"))
    for name, model in found.items():
        assert is_local(name)
        assert format_of(name).label.lower() == model.format
    assert [names.fetch(name, Monitor()) for name in ("owner/Tiny-GGUF:f32", "tiny:1b", str(blob))] == [
        in_hub,
        blob,
        blob,
    ]
    assert not is_local("owner/Tiny-GGUF:Q8_0")


def test_a_folder_opens_if_it_holds_one_model(user, files):
    only = put(files.target, user / "one.gguf")
    assert names.opens(str(user))
    assert names.fetch(str(user), Monitor()) == only
    put(files.target, user / "two.gguf")
    with pytest.raises(BadInputError, match=r"several GGUF models: one.gguf, two.gguf"):
        names.fetch(str(user), Monitor())


def test_repo_and_quantization_download_every_part_once(user, tmp_path, llama, monkeypatch):
    served = tmp_path / "served"
    served.mkdir()
    tiny_gguf.write(llama, served / "tiny-Q4_K_M.gguf", split_max_tensors=12)
    listing = ["mmproj-F16.gguf", "tiny-BF16.gguf", *(path.name for path in served.iterdir())]
    monkeypatch.setattr(HfApi, "list_repo_files", lambda self, repo: listing)
    with local_hub(served, user / "hub", monkeypatch) as hub:
        assert tiny.download_size("owner/tiny:Q4_K_M") == sum(part.stat().st_size for part in served.iterdir())
        path = names.fetch("owner/tiny:q4_k_m", Monitor())
        assert sorted(each.name for each in path.parent.iterdir()) == sorted(listing[2:])
        hub.requests.clear()
        assert names.fetch("owner/tiny:Q4_K_M", Monitor()) == path
        assert (tiny.download_size("owner/tiny:Q4_K_M"), hub.requests) == (0, [])
        assert names.fetch("owner/tiny-GGUF", Monitor()).name == path.name
        with pytest.raises(BadInputError, match=r"has no F16. It has tiny-BF16.gguf, tiny-Q4_K_M-00001-of-00002.gguf"):
            names.fetch("owner/tiny:F16", Monitor())
        with pytest.raises(BadInputError, match=r"no file absent.gguf"):
            names.fetch("owner/tiny:absent.gguf", Monitor())


def test_drafters_are_matched_by_their_tokens_across_formats(user, files, originals, llama, capsys):
    user.mkdir()
    foreign = tiny_gguf.write(llama, user / "foreign.gguf", letters=tiny.LETTERS[::-1])
    target, draft = str(put(files.target, user / "target.gguf")), str(put(files.draft_model, user / "draft.gguf"))
    original = str(shutil.copytree(originals.draft_model, user / "original"))
    assert [mismatch(target, draft), mismatch(target, original), mismatch(original, draft)] == [None] * 3
    assert "id 0 is 'a' in one and '+' in the other" in mismatch(original, foreign)
    assert "vision projector" in mismatch(target, tiny_gguf.write_bare(user / "eye.gguf", "clip", {}))
    assert mismatch(target, "owner/not-downloaded") is None

    models(Namespace(folder=[user], drafters_for=target, json=True))
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert {(row["name"], row["format"]) for row in rows} == {(draft, "gguf"), (original, "safetensors")}
    with pytest.raises(BadInputError, match="isn't a model on this machine"):
        models(Namespace(folder=[], drafters_for="owner/not-downloaded", json=True))


def test_the_picker_lists_files_beside_the_target_and_advises_against_copies_and_larger_models(user, capsys):
    user.mkdir()
    model = tiny.random_model(num_hidden_layers=4)
    target = tiny_gguf.write(model, user / "target.gguf")
    small = tiny_gguf.write(tiny.random_model(num_hidden_layers=1), user / "small.gguf")
    tiny.save(model, user / "original")
    for name, source in {"copy": model, "large": tiny.random_model(num_hidden_layers=7)}.items():
        shapes = {key: tuple(tensor.shape) for key, tensor in source.named_parameters()}
        tiny_gguf.write_header(user / f"{name}.gguf", "llama", shapes=shapes, dtype=torch.float16)
        assert (user / f"{name}.gguf").stat().st_size < Path(target).stat().st_size
    tiny_gguf.write_header(user / "assistant.gguf", "gemma4-assistant")

    choices = {Path(choice.name).stem: choice for choice in model_choices([], target)}
    assert [choice.name for choice in choices.values() if choice.usable] == [small]
    assert all(choices[name].remark.startswith("A copy of the target") for name in ("copy", "original"))
    assert choices["large"].remark.startswith("Larger than the target")
    assert choices["target"].remark.startswith("The target itself")
    assert "Gemma 4's assistant" in choices["assistant"].remark
    assert "assistant" not in [Path(choice.name).stem for choice in model_choices([str(user)])]

    models(Namespace(folder=[], drafters_for=target, json=False))
    first, *others = capsys.readouterr().out.splitlines()
    assert first.endswith(small)
    assert len(others) == 3 and all("too slow to draft" in line for line in others)


def test_a_head_that_is_named_on_the_hub_is_found_in_the_cache(user, files):
    head = put(files.target, user / "hub/models--owner--Tiny-GGUF/snapshots/abc/mtp-tiny.gguf")
    assert names.local_path("owner/Tiny-GGUF:mtp-tiny.gguf") == head
    assert names.local_path("owner/Tiny-GGUF") is None


def test_what_fits_in_memory():
    assert [fits_in_memory(LocalModel("", "", "gguf", size)) for size in (1, 10**15)] == [True, False]


def test_the_picker_imports_nothing_heavy():
    program = (
        "import sys, draftscope.app.models.matching, draftscope.app.models.registry, "
        "draftscope.app.models.llamacpp.install; "
        "assert not {'torch', 'llama_cpp', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=RESOURCES.parent, check=True)


def test_a_file_on_disk_may_be_loaded_ahead_and_a_missing_one_may_not(files):
    require_llama_cpp()
    assert can_load_unasked(resolve(files, Monitor()))
    assert not can_load_unasked(resolve(files.with_values({"draft_model": "nobody/model:Q4_K_M"}), Monitor()))
