"""What loading a GGUF model takes on either back end."""

import psutil

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.errors import DraftscopeError

UNLIMITED_CONTEXT = 1 << 30


def check_memory(name: str, needed: int) -> None:
    free = psutil.virtual_memory().available
    if needed > free:
        raise DraftscopeError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            "Choose a smaller quantization, or close other programs."
        )


def idle_notes(spec: ModelSpec) -> list[str]:
    notes = [f"The kernels `{spec.kernels}` don't apply to a GGUF file."] if spec.kernels != "auto" else []
    return notes + (["A GGUF draft model isn't quantized further."] if spec.int8 else [])
