"""The experiment `kernels`, as it is offered for a run whose loss or changed text may be llama.cpp's doing."""

from contextlib import suppress

from msgspec.structs import replace

from draftscope.app.analysis.advice import blame_on_kernels
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.options import check_options, without_rule_file
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.kernels import EXPERIMENT, unsupported_reason
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.processes.command_line import command_line
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.prompts import Prompt
from draftscope.app.trace.trace import Trace


def offered_request(trace: Trace) -> ExperimentRequest | None:
    """The run's own files, drafter and prompt on both kernels, if that can show the cause of what it suffered."""
    settings = without_rule_file(trace.header.settings)
    if not blame_on_kernels(trace):
        return None
    with suppress(BadInputError):  # the run may be another machine's, whose files aren't here
        check_options(settings)
        if not unsupported_reason(settings):
            return ExperimentRequest(replace(settings, system=""), [Prompt.of(settings.conversation)])
    return None


def offer_in_words(trace: Trace) -> str:
    """The offer with its command, or nothing."""
    request = offered_request(trace)
    if request is None:
        return ""
    settings = request.settings
    kind = DRAFTERS[settings.drafter]
    words = ["draftscope", "lab", EXPERIMENT.name, "--target", settings.target, "--drafter", kind.name]
    if kind.chosen_by:
        words += [f"--{kind.chosen_by.option}", settings.value(kind.chosen_by)]
    if settings.k != AUTO:
        words += ["-k", str(settings.k)]
    command = command_line(words)
    return f"{blame_on_kernels(trace)} To test that, run the same file on Draftscope's kernels too: {command}"
