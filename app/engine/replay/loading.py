"""Loads what a replay's drafter needs, and no more."""

from contextlib import suppress

from draftscope.app.analysis.labels import short_name
from draftscope.app.decoding.model import Model, Vocabulary
from draftscope.app.drafters.blind import DRAFTER as BLIND
from draftscope.app.drafters.kind import Weights
from draftscope.app.engine.assembly import Loaded
from draftscope.app.engine.engine import Engine, check_same_tokens
from draftscope.app.engine.plan import Plan
from draftscope.app.engine.replay.own_tokens import read_alone
from draftscope.app.engine.replay.reading import read_in
from draftscope.app.engine.replay.request import ReplayRequest, target_of
from draftscope.app.engine.replay.stand_in import StandIn
from draftscope.app.engine.replay.text import KnownText, has_blanks, has_single_tokens, tells_ids, tells_prompt
from draftscope.app.errors import BadInputError
from draftscope.app.models.registry import format_of
from draftscope.app.progress import Monitor
from draftscope.app.trace.events import ModelInfo

Tokenizer = tuple[Vocabulary, frozenset[int]]  # with the tokens that end a reply


def _tokenizer(name: str, monitor: Monitor) -> Tokenizer:
    monitor.report(f"Reading the tokenizer of {name}")
    return format_of(name).tokenizer(name, monitor)


def _targets_tokenizer(request: ReplayRequest, monitor: Monitor) -> Tokenizer | None:
    if named := request.settings.target.strip():
        return _tokenizer(named, monitor)
    with suppress(BadInputError):  # nobody asked for that one
        return _tokenizer(name, monitor) if (name := target_of(request)) else None
    return None


def _tells_all(request: ReplayRequest) -> bool:
    return tells_prompt(request.original) and tells_ids(request.original)


def _text_without_weights(request: ReplayRequest, plan: Plan, monitor: Monitor) -> KnownText:
    original = request.original
    kind = plan.drafter
    only_copies = not (kind.runs_user_code or kind is BLIND)
    if only_copies and _tells_all(request) and not (kind.remembers or has_blanks(original)):
        return read_alone(original)
    if tokenizer := _targets_tokenizer(request, monitor):
        return read_in(original, *tokenizer)
    if only_copies and has_single_tokens(original):
        return read_alone(original)
    cause = "This trace doesn't show its tokens" if only_copies else f"The drafter `{kind.name}` needs a tokenizer"
    raise BadInputError(
        f"{cause}, and {short_name(original.header.target.name)} isn't on this machine. "
        "Name it, or any model of its family, as the target. Only its tokenizer is read."
    )


def _with_draft_model(engine: Engine, request: ReplayRequest, plan: Plan, monitor: Monitor) -> tuple[KnownText, Model]:
    """A draft model of another family is refused before its weights are loaded."""
    assert plan.draft
    try:
        own = _tokenizer(plan.draft.name, monitor)
    except BadInputError:  # only its back end can read it, or say what is wrong
        draft = engine.load_draft(plan, monitor)
        own = (draft.vocabulary, draft.end_tokens)
    targets = None if _tells_all(request) else _targets_tokenizer(request, monitor)  # whose template may differ
    if targets:
        check_same_tokens(targets[0], own[0])
    text = read_in(request.original, *(targets or own))
    return text, engine.load_draft(plan, monitor)


def _check_fits(target: Model, text: KnownText) -> None:
    tokens = [*text.prompt, *text.reply]
    if max(tokens) >= target.vocabulary_size:
        raise BadInputError(f"This run has token {max(tokens)}, which the weights of {target.name} don't cover.")
    if len(tokens) > target.context:
        raise BadInputError(
            f"This run has {len(tokens):,} tokens, and {target.name} has a context of {target.context:,}."
        )


def load_replay(engine: Engine, request: ReplayRequest, plan: Plan, monitor: Monitor) -> tuple[KnownText, Loaded]:
    """The text, and the drafter with a stand-in for its target."""
    real = None
    weights: Weights | None = None
    width = 0
    if plan.head:
        loaded = engine.load(plan, monitor)
        real = loaded.target
        weights = loaded.weights
        text = read_in(request.original, real.vocabulary, real.end_tokens)
        _check_fits(real, text)
    elif plan.draft:
        text, weights = _with_draft_model(engine, request, plan, monitor)
        width = weights.vocabulary_size
        if plan.settings.branches > 1:
            weights.check_takes_trees()
    else:
        text = _text_without_weights(request, plan, monitor)
    tokens = [*text.prompt, *text.reply]
    info = ModelInfo(request.original.header.target.name)
    stand_in = StandIn(plan.target, text.vocabulary, info, text.end_tokens, tokens, max(width, max(tokens) + 1), real)
    return text, Loaded(plan, stand_in, weights)
