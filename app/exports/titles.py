"""What an export says about where it came from."""

import re

from draftscope.app.analysis.kernel_names import on_kernels, run_kernel
from draftscope.app.analysis.labels import harmless, short_name
from draftscope.app.trace.trace import Trace


def one_line(text: str) -> str:
    return " ".join(harmless(text).split())


def models_of(trace: Trace) -> str:
    header = trace.header
    target = short_name(header.target.name)
    drafter = short_name(header.drafter.name.partition(" for ")[0])  # a head's name repeats its target's
    if not header.settings.speculates:
        models = target if header.settings.server else f"{target}, plain decoding"
    else:
        models = f"{target}, guessed by {drafter}" if drafter else target
    return one_line(on_kernels(models, run_kernel(header)))


def file_stem(*words: str) -> str:
    """A name that any file system takes. It has no dot, which would read as a suffix."""
    return re.sub(r"\W+", "-", " ".join(words).lower())[:80].strip("-") or "draftscope"
