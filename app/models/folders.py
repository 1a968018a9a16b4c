"""Searching a user's own folders for models."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from draftscope.app.models.backend import LocalModel
from draftscope.app.models.hub.cache import learned_drafter

# So that a home folder or a whole disk, given by mistake, doesn't keep the picker waiting.
_MAX_DEPTH = 4
_MAX_FOLDERS = 5000


def files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, files in islice(os.walk(folder, followlinks=True), _MAX_FOLDERS):
        deeper = len(Path(parent).parts) - len(folder.parts) < _MAX_DEPTH
        folders[:] = sorted(name for name in folders if deeper and not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files))


def safetensors_model(folder: Path) -> LocalModel | None:
    """The causal language model or the learned drafter that this folder holds, if it holds one."""
    if drafter := learned_drafter(str(folder), folder):
        return drafter
    with suppress(OSError, ValueError, KeyError, TypeError, IndexError, AttributeError):
        config = json.loads((folder / "config.json").read_bytes())
        causal = "text_config" in config or config["architectures"][0].endswith(("ForCausalLM", "LMHeadModel"))
        size = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
        if causal and size:
            return LocalModel(str(folder), str(folder), "safetensors", size)
    return None


def safetensors_models_in(folder: Path) -> list[LocalModel]:
    found = (safetensors_model(path.parent) for path in files_under(folder) if path.name == "config.json")
    return [model for model in found if model]
