"""What either back end refuses of a GGUF model before it is downloaded or loaded."""

import psutil

from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import HeadSpec
from draftscope.app.models.gguf import names
from draftscope.app.models.gguf.opening import open_local
from draftscope.app.progress import Monitor


def check_size(name: str, size: int) -> None:
    """Refuses a model too large for all the memory. What is free counts only at the load."""
    if size > (memory := psutil.virtual_memory().total):
        raise BadInputError(
            f"{name} needs at least {size / 1e9:.1f} GB of memory, and this machine has {memory / 1e9:.1f} GB. "
            "Choose a smaller model or quantization."
        )


def no_mtp_layers(target: str) -> BadInputError:
    return BadInputError(
        f"{target} has no MTP layers. Choose a GGUF file that was converted with them, "
        "or another drafter, such as a draft model or `lookup`."
    )


def check_mtp_head(spec: HeadSpec, target: str, monitor: Monitor) -> None:
    if spec.name:
        if names.opens(spec.name):
            open_local(spec.name)  # which says what runs a head's GGUF file
        raise BadInputError(
            f"A trained MTP head needs its safetensors target, and {target} is a GGUF file. "
            "Leave the head empty to use the MTP layers in the file."
        )
