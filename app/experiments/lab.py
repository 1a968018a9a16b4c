"""The experiments by name. Each yields its result so far, again and again, until it is complete."""

from collections.abc import Callable, Iterator

from app.engine.engine import Engine
from app.experiments.depth import depth
from app.experiments.drafters import drafters
from app.experiments.lossless import lossless
from app.experiments.results import Plan, Result
from app.experiments.sweep import sweep
from app.experiments.width import width
from app.progress import Monitor

EXPERIMENTS: dict[str, Callable[[Engine, Plan, Monitor], Iterator[Result]]] = {
    "width": width,
    "depth": depth,
    "sweep": sweep,
    "drafters": drafters,
    "lossless": lossless,
}
