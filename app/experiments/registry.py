"""The experiments that there are."""

from importlib import import_module

from draftscope.app.experiments.experiment import Experiment

# Each of these modules of `app.experiments` declares an EXPERIMENT.
_MODULES = (
    "width",
    "depth",
    "sweep",
    "drafters",
    "lossless",
    "rules",
    "kernels",
)

EXPERIMENTS: dict[str, Experiment] = {
    each.name: each
    for each in (import_module(f"draftscope.app.experiments.{module}").EXPERIMENT for module in _MODULES)
}
