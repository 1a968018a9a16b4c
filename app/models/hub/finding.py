"""The safetensors models that are on this machine already."""

import json
from contextlib import suppress
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.models.folders import files_under
from draftscope.app.models.format import LocalModel
from draftscope.app.models.hub.layout import learned_kind_in, weight_files


def _generates_text(config: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError, IndexError, AttributeError):
        fields = json.loads(config.read_bytes())
        return "text_config" in fields or fields["architectures"][0].endswith(("ForCausalLM", "LMHeadModel"))
    return False


def learned_drafter(name: str, folder: Path) -> LocalModel | None:
    """The learned drafter that this folder holds, if it holds one whole."""
    with suppress(OSError, IndexError, BadInputError):
        if kind := learned_kind_in(folder):
            files = weight_files(folder)
            stored_as = "safetensors" if files[0].suffix == ".safetensors" else "pickle"
            return LocalModel(
                name, str(folder), stored_as, sum(file.stat().st_size for file in files), drafter=kind.name
            )
    return None


def _model_in(folder: Path) -> LocalModel | None:
    """The causal language model or the learned drafter that this folder holds, if it holds one."""
    if drafter := learned_drafter(str(folder), folder):
        return drafter
    with suppress(OSError):
        size = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
        if size and _generates_text(folder / "config.json"):
            return LocalModel(str(folder), str(folder), "safetensors", size)
    return None


def models_in(folder: Path) -> list[LocalModel]:
    found = (_model_in(path.parent) for path in files_under(folder) if path.name == "config.json")
    return [model for model in found if model]


def cached_models() -> list[LocalModel]:
    """The causal language models whose safetensors weights are downloaded, and the learned drafters."""
    from huggingface_hub import constants, scan_cache_dir  # slow to import, and the window would wait for it
    from huggingface_hub.errors import CacheNotFound

    found = {}
    with suppress(CacheNotFound, OSError, ValueError):
        for repo in scan_cache_dir(constants.HF_HUB_CACHE).repos:
            for revision in repo.revisions:
                size = sum(file.size_on_disk for file in revision.files if file.file_name.endswith(".safetensors"))
                if drafter := learned_drafter(repo.repo_id, revision.snapshot_path):
                    found[repo.repo_id] = drafter
                elif size and _generates_text(revision.snapshot_path / "config.json"):
                    found[repo.repo_id] = LocalModel(repo.repo_id, str(revision.snapshot_path), "safetensors", size)
    return [found[name] for name in sorted(found)]
