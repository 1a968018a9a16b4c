"""Whose kernels a figure was measured on, from the label that a loaded model gives them."""

import re

from draftscope.app.analysis.labels import one_line
from draftscope.app.drafters.kind import LLAMA_CPP
from draftscope.app.trace.events import Header, ModelInfo

DRAFTSCOPE = "Draftscope"

_OWNERS = {LLAMA_CPP: LLAMA_CPP, "compiled": DRAFTSCOPE}  # by a label's first word
_GGUF_TYPE = re.compile(r"\b([IT]?Q\d|B?F(16|32)\b)")  # other labels spell a type as torch does


def owner_of(kernel: str) -> str:
    """llama.cpp or Draftscope. The others, torch's and a server's, go by their whole label."""
    return _OWNERS.get(kernel.partition(" ")[0]) or one_line(kernel)


def kernels_in_words(kernel: str) -> str:
    """Such as "llama.cpp's kernels". Empty where they aren't known."""
    owner = owner_of(kernel)
    return f"{owner}'s kernels" if owner in _OWNERS.values() else owner and f"{owner} kernels"


def on_kernels(subject: str, kernel: str) -> str:
    """The subject, with the kernels that it ran on if they are known."""
    return f"{subject} on {kernels_in_words(kernel)}" if kernel else subject


def measured_on(machine: str, kernel: str) -> str:
    """To follow "on"."""
    return ", ".join(filter(None, (kernels_in_words(kernel), machine)))


def run_kernel(header: Header) -> str:
    """The label of the target's kernels. A server tells only its own name."""
    return "" if header.settings.server else header.target.kernel


def on_llama_cpp(model: ModelInfo) -> bool:
    return owner_of(model.kernel) == LLAMA_CPP


def is_gguf(model: ModelInfo) -> bool:
    return on_llama_cpp(model) or _GGUF_TYPE.search(model.kernel) is not None


def on_a_cpu(header: Header) -> bool:
    return " cores of " in header.machine


def hardware_in(machine: str) -> str:
    """A run's machine without the software that follows it."""
    return machine.partition(", ")[0]
