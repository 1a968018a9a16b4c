"""A replay as it is asked for, and the plan that it comes to. Needs no torch."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from draftscope.app.decoding.model import ModelSpec
from draftscope.app.drafters.remembered import Memory
from draftscope.app.engine.options import SETTINGS, check_options
from draftscope.app.engine.plan import Plan, drafter_kind, in_effect, resolve
from draftscope.app.errors import BadInputError
from draftscope.app.models.matching import location
from draftscope.app.models.registry import is_local
from draftscope.app.progress import Monitor
from draftscope.app.rules.registry import RULES
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.schema import MAX_K, Settings
from draftscope.app.trace.rounds import Round
from draftscope.app.trace.trace import Trace

# The text is given, so nothing that decides it, or judges by the target's probabilities, is left to choose.
CHOICES = tuple(
    setting
    for setting in SETTINGS.values()
    if setting.section not in ("prompt", "sampling") and setting.name not in ("rule", "lenience", "rule_file")
)

_UNNAMED = "the original's target"


@dataclass(frozen=True)
class ReplayRequest:
    """A run that has ended, and the drafter to force its text through."""

    original: Trace
    settings: Settings  # only its `CHOICES` count, and the target may be left empty
    memory: Memory = ()  # runs from before the original


def told_guess_counts(rounds: Iterable[Round]) -> set[int]:
    """The numbers of guesses in those of a server's rounds that it told one by one."""
    return {len(round_.guesses) for round_ in rounds if not (round_.drafted.merged or round_.drafted.inferred)}


def told_k(trace: Trace) -> int | None:
    """The guesses that a run's rounds were allowed, if it tells them."""
    settings = trace.header.settings
    if not settings.server:
        return settings.k if settings.speculates and isinstance(settings.k, int) else None
    return min(MAX_K, max(told_guess_counts(trace.rounds), default=0)) or None


def usual_k(trace: Trace) -> int:
    """What `auto` stands for. It can't weigh the cost of a guess, since a replay has no times."""
    return told_k(trace) or int(SETTINGS["k"].default)


def target_of(request: ReplayRequest) -> str:
    """The target that the user named, else the original's if it is here. A trace never causes a download."""
    if named := request.settings.target.strip():
        return named
    name = request.original.header.target.name
    with suppress(BadInputError, OSError, ValueError):
        if name.strip() and location(name) and is_local(name):
            return name
    return ""


def _settings(request: ReplayRequest) -> Settings:
    """The choices, for a greedy run: each guess is the drafter's likeliest, and stands if the text has it."""
    chosen = request.settings
    recorded = request.original.header.settings
    return replace(
        Settings().with_values(
            {each.name: chosen.value(each) for each in CHOICES if chosen.value(each) != each.default}
        ),
        target=target_of(request) or _UNNAMED,
        k=usual_k(request.original) if chosen.k == AUTO else chosen.k,
        branches=max(1, chosen.branches),
        repetition_penalty=1.0 if recorded.server else recorded.repetition_penalty,  # which our drafters heed
    )


def check_replay(request: ReplayRequest) -> None:
    """Refuses nonsense before anything is loaded."""
    if not request.original.tokens:
        raise BadInputError("This run has no text to replay.")
    check_options(_settings(request))


def resolve_replay(request: ReplayRequest, monitor: Monitor) -> Plan:
    """The plan names a real target only for a drafter that reads one, so no other is loaded or downloaded."""
    check_replay(request)
    settings = _settings(request)
    kind = drafter_kind(replace(settings, target=settings.draft_model), monitor)
    settings = replace(settings, drafter=kind.name)
    if kind.weights == "model":
        return resolve(replace(settings, target=settings.draft_model), monitor)
    if kind.weights is None:
        settings = in_effect(settings)
        return Plan(settings, ModelSpec(settings.target), kind, RULES[settings.rule])
    if not target_of(request):
        name = request.original.header.target.name
        raise BadInputError(
            f"The {kind.noun} reads the target, and {name} isn't on this machine. Name it as the target."
        )
    return resolve(settings, monitor)
