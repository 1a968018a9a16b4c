"""Tries the fast pass on a GPU, then transformers' own pass there, and then the CPU."""

from collections.abc import Callable
from contextlib import suppress

import torch
from msgspec.structs import replace

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.errors import BadInputError, DraftscopeError, first_line
from draftscope.app.models.pytorch.config import choose_dtype
from draftscope.app.models.pytorch.device_check.comparison import ReferenceLogits, tolerance
from draftscope.app.models.pytorch.device_check.verdicts import CheckResult, verdict_entry
from draftscope.app.models.pytorch.devices import device_name, release_freed_memory, try_device
from draftscope.app.models.pytorch.networks import lean_checkpoint
from draftscope.app.models.pytorch.source import Built, ModelSource
from draftscope.app.progress import Monitor
from draftscope.app.storage.cache import CacheEntry
from draftscope.app.storage.log import log_failure

Build = Callable[[torch.device, str], Built]

_CPU = torch.device("cpu")


class TooLargeError(DraftscopeError):
    def __init__(self, message: str, sizes: str) -> None:
        super().__init__(message)
        self.sizes = sizes


def failure(error: Exception) -> str:
    log_failure(error)
    return f"failed ({first_line(error).rstrip('.')})"


def ways_to_run(source: ModelSource, kernels: str) -> list[str]:
    """Choices of kernels, fastest first."""
    has_own_pass = kernels != "stock" and lean_checkpoint.supports(source.config.whole, source.checkpoint)
    return [kernels, "stock"] if has_own_pass else [kernels]


def check(name: str, built: Built, comparison: ReferenceLogits, entry: CacheEntry[CheckResult]) -> CheckResult:
    """Checks a network, and remembers the verdict. Raises what may not happen again, such as a lack of memory."""
    verdict = CheckResult(name, built.label)
    entry.write(replace(verdict, problem="crashed the last time"))  # stands if a driver ends the process
    try:
        logits = comparison.run_passes(built.network)
    except Exception as error:
        if "out of memory" in str(error).lower():
            raise
        verdict = replace(verdict, problem=failure(error))
        logits = {}
    finally:
        entry.forget()
    if errors := comparison.errors(logits):
        wrong = [kind for kind, error in errors.items() if error > tolerance(built.pack.dtype)]
        problem = f"gave wrong logits in {', '.join(wrong)} passes" if wrong else ""
        verdict = replace(verdict, problem=problem, errors=errors)
    entry.write(verdict)
    return verdict


def _attempt(
    source: ModelSource, device: torch.device, kernels: str, build: Build, comparison: ReferenceLogits, monitor: Monitor
) -> Built | str:
    """The network, or what is wrong with it."""
    try:
        entry = verdict_entry(source, device, kernels)
        verdict = entry.read()
        if verdict and verdict.problem:
            return verdict.problem
        built = build(device, kernels)
        if verdict is None:
            monitor.report(f"Checking {source.name} on {device_name(device)}, this once")
            verdict = check(source.name, built, comparison, entry)
        return verdict.problem or built
    except TooLargeError:
        raise
    except Exception as error:
        return failure(error)


def _build_on_gpu(
    source: ModelSource, spec: ModelSpec, device: torch.device, build: Build, monitor: Monitor
) -> tuple[Built | None, str]:
    """The first network that passes, if any does, and what went wrong before."""
    where = device.type.upper()
    try:
        try_device(device)
    except Exception as error:
        if "no kernel image" in str(error):
            return None, f"torch {torch.__version__} has no kernels for this GPU"
        return None, f"{where} {failure(error)}"
    comparison = ReferenceLogits(source, choose_dtype(device, source.config))
    problems: list[str] = []
    for kernels in ways_to_run(source, spec.kernels):
        try:
            outcome = _attempt(source, device, kernels, build, comparison, monitor)
        except TooLargeError as error:
            if spec.device != "auto":
                raise
            return None, f"on {where} it {error.sizes}"
        if isinstance(outcome, Built):
            return outcome, f"the fast pass {problems[0]}" if problems else ""
        problems.append(outcome)
    if len(set(problems)) == 1:
        return None, f"{where} {problems[0]}"
    return None, f"on {where} the fast pass {problems[0]}, and transformers' own {problems[1]}"


def build_with_fallbacks(
    source: ModelSource, spec: ModelSpec, device: torch.device, build: Build, monitor: Monitor
) -> tuple[Built, tuple[str, ...]]:
    """The network, and a note if it isn't the one that was asked for."""
    if device.type == "cpu":
        return build(device, spec.kernels), ()
    built, cause = _build_on_gpu(source, spec, device, build, monitor)
    if built:
        note = f"{source.name} fell back to transformers' own pass on {device.type.upper()}, because {cause}."
        return built, (note,) if cause else ()
    with suppress(RuntimeError):  # after some errors, every later call to the device fails
        release_freed_memory(device)
    note = f"{source.name} fell back to the CPU, because {cause}."
    try:
        return build(_CPU, spec.kernels), (note,)
    except BadInputError:  # the model was at fault, and not the device
        raise
    except DraftscopeError as error:
        raise DraftscopeError(f"{note} {error}") from error
