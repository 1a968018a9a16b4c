"""A smaller model with the same tokenizer guesses what the target will say."""

from draftscope.app.decoding.model import Model
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.drafters.kind import DrafterKind, RunContext
from draftscope.app.errors import BadInputError
from draftscope.app.models.prerequisites import check_before_download
from draftscope.app.models.store import ModelStore
from draftscope.app.progress import Monitor
from draftscope.app.settings.presets import bundled_draft_for
from draftscope.app.settings.schema import DECLARED, Settings


def _check(settings: Settings, monitor: Monitor) -> None:
    if draft := settings.draft_model.strip():
        check_before_download([settings.target.strip(), draft], monitor)


def _load(models: ModelStore, settings: Settings, monitor: Monitor) -> Model:
    target = models.target
    draft = models.load_draft(settings, monitor)
    if difference := target.vocabulary.difference(draft.vocabulary):
        fitting = bundled_draft_for(target.name)
        advice = f"{fitting} fits this target." if fitting else "Choose a draft of the same family, or `lookup`."
        raise BadInputError(f"{target.name} and {draft.name} have different tokenizers: {difference}. {advice}")
    if settings.branches > 1:
        draft.check_takes_trees()
    return draft


def _build(run: RunContext) -> Drafter:
    from draftscope.app.drafters.model.drafter import ModelDrafter
    from draftscope.app.drafters.neural import TreeShape

    shape = TreeShape(run.settings.branches, run.settings.tree_nodes)
    return ModelDrafter(run.weights, run.new_cache(run.weights), run.target.vocabulary_size, run.sampler, shape)


DRAFTER = DrafterKind(
    name="model",
    label="Draft model",
    noun="draft model",
    help="A smaller model writes ahead, one token at a time.",
    narration="The draft model guesses {what} in {took}",
    settings=tuple(DECLARED[name] for name in ("draft_model", "draft_int8", "branches", "tree_nodes")),
    chosen_by=DECLARED["draft_model"],
    missing="a draft model",
    load=_load,
    check=_check,
    build=_build,
    reads="tokens",
)
