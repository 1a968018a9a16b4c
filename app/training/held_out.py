"""Keeps some prompts out of the training, and measures the finished head on them."""

from collections.abc import Sequence
from functools import reduce
from itertools import chain

import msgspec
import torch

from draftscope.app.decoding.model import Model
from draftscope.app.engine.assembly import Loaded, assemble
from draftscope.app.engine.plan import resolve
from draftscope.app.models.learned.card import HeadCard
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.metrics import Totals
from draftscope.app.trace.rounds import Round
from draftscope.app.training.corpus import ANSWER_TOKENS
from draftscope.app.training.examples import StoredExample
from draftscope.app.training.request import TrainingJob

_DEPTH = 6
_PROMPTS = 24
_MIN_PROMPT_TOKENS = 16

Opening = tuple[int, ...]


def _opening(example: StoredExample) -> Opening:
    start = example.text.answer_start
    return tuple(example.text.ids[: start if start > 1 else _MIN_PROMPT_TOKENS])


def split(examples: Sequence[StoredExample]) -> tuple[list[StoredExample], list[Opening]]:
    """Splits the examples into those to train on, and the prompts to hold out.

    It goes by prompt, since a prompt can have been answered more than once.
    """
    openings = list(dict.fromkeys(map(_opening, examples)))
    held_out = openings[1 :: max(10, len(openings) // _PROMPTS)][:_PROMPTS]
    return [each for each in examples if _opening(each) not in held_out and each.text.answer_length > 1], held_out


def load_finished(job: TrainingJob, target: Model, monitor: Monitor) -> Loaded:
    """The head from its files, as a run would load it."""
    settings = Settings(target=target.name, drafter=job.kind, k=_DEPTH, max_new_tokens=ANSWER_TOKENS)
    plan = resolve(settings.with_values({job.setting.name: str(job.out)}), monitor)
    assert plan.head is not None
    return Loaded(plan, target, plan.backend.head_loader(plan.drafter, target.name).load(plan.head, target, monitor))


@torch.inference_mode()
def decoded(loaded: Loaded, prompt: Opening, monitor: Monitor) -> list[Round]:
    """The rounds of real greedy decoding, so that the figures are what a user will see."""
    phases = list(assemble(loaded, monitor).decode(prompt, loaded.limits(prompt)))
    return [Round._make(phases[start : start + 4]) for start in range(1, len(phases), 4)]


def with_hit_rates(card: HeadCard, runs: Sequence[Sequence[Round]]) -> HeadCard:
    totals = reduce(Totals.plus, chain.from_iterable(runs), Totals())
    return msgspec.structs.replace(
        card,
        held_out_prompts=len(runs),
        held_out_judged=tuple(depth.reached for depth in totals.by_depth),
        held_out_accepted=tuple(depth.accepted for depth in totals.by_depth),
    )
