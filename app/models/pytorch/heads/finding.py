"""Which MTP head a run uses: the one given, else the checkpoint's own, else the bundled one."""

from pathlib import Path

from app.errors import BadInputError
from app.models.pytorch.heads.card import bundled_head
from app.models.pytorch.heads.protocol import Head
from app.models.pytorch.heads.trained import load_trained_head
from app.models.pytorch.loading import TorchModel
from app.models.pytorch.networks.lean import LeanNetwork


def _carries_head(target: TorchModel) -> bool:
    extra_layer = f"model.layers.{getattr(target.config, 'num_hidden_layers', 0)}.eh_proj.weight"
    has_tensors = "mtp.fc.weight" in target.checkpoint or extra_layer in target.checkpoint
    return has_tensors and not isinstance(target.network, LeanNetwork)


def load_head(folder: str, target: TorchModel, int8: bool) -> Head:
    if folder:
        return load_trained_head(Path(folder).expanduser(), target, int8)
    if _carries_head(target):
        from app.models.pytorch.heads.native import (
            NativeHead,  # needs transformers' model code, which is slow to import
        )

        return NativeHead(target, int8)
    if bundled := bundled_head(target.fingerprint()):
        return load_trained_head(bundled, target, int8)
    raise BadInputError(
        f"{target.name} has no MTP head. Train one with `draftscope train-mtp --target {target.name} --out DIR`, "
        "and give DIR as the MTP head."
    )
