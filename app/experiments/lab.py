"""The experiments by name. Each yields its result so far, again and again, until it is complete."""

from collections.abc import Callable, Iterator

from draftscope.app.engine.engine import Engine
from draftscope.app.experiments.depth import depth
from draftscope.app.experiments.drafters import drafters
from draftscope.app.experiments.lossless import lossless
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.experiments.sweep import sweep
from draftscope.app.experiments.width import width
from draftscope.app.progress import Monitor
from draftscope.app.results import Result

EXPERIMENTS: dict[str, Callable[[Engine, ExperimentRequest, Monitor], Iterator[Result]]] = {
    "width": width,
    "depth": depth,
    "sweep": sweep,
    "drafters": drafters,
    "lossless": lossless,
}
