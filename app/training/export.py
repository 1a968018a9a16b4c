"""Writes an EAGLE-3 head whole. A bundled one leaves out its output layer, which is rows of the target's."""

from pathlib import Path

import safetensors.torch
import torch

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.drafters.eagle3 import EAGLE3
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.models.hub.layout import CONFIG, WEIGHTS
from draftscope.app.models.pytorch.heads.eagle3 import load_eagle3
from draftscope.app.models.pytorch.heads.finding import learned_folder
from draftscope.app.models.pytorch.heads.tensors import Tensors, draft_vocabulary
from draftscope.app.models.pytorch.loading import TorchModel, load_model
from draftscope.app.progress import Monitor
from draftscope.app.storage.files import write_atomically

_COPIED = ("README.md", CONFIG)  # the config comes last, so that a folder which has one is whole


def _check_destination(out: Path) -> None:
    if taken := [name for name in (WEIGHTS, *_COPIED) if (out / name).exists()]:
        raise BadInputError(f"{out} already holds a {taken[0]}. Give a new folder.")
    if out.exists() and not out.is_dir():
        raise BadInputError(f"{out} is a file. Give a folder.")


def export_eagle3(folder: Path, target: TorchModel, out: Path) -> None:
    _check_destination(out)
    load_eagle3(folder, target, int8=False)  # refuses a damaged head, or another target's
    tensors = Tensors(folder)
    weights = tensors.as_stored()
    if "lm_head.weight" not in tensors.shapes:
        ids = draft_vocabulary(str(folder), tensors, target.vocabulary_size)
        rows = target.network.output_rows(torch.arange(target.vocabulary_size) if ids is None else ids)
        weights["lm_head.weight"] = rows.to("cpu", tensors.take("fc.weight", *tensors.shapes["fc.weight"]).dtype)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DraftscopeError(f"Can't create {out}: {error.strerror}.") from error
    write_atomically(out / WEIGHTS, safetensors.torch.save(weights, {"format": "pt"}))
    for name in _COPIED:
        if (folder / name).is_file():
            write_atomically(out / name, (folder / name).read_bytes())


def export_head(target_name: str, head: str, out: Path, monitor: Monitor) -> Path:
    """Writes `head`, or else the bundled one. Gives the target's folder, which llama.cpp's converter asks for."""
    _check_destination(out)
    target = load_model(ModelSpec(target_name, "cpu"), monitor)
    export_eagle3(learned_folder(EAGLE3, head, target, monitor), target, out)
    return target.checkpoint.folder
