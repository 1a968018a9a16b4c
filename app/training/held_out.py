"""Keeps some prompts out of the training, and measures the finished head on them."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain

import msgspec
import torch

from draftscope.app.decoding.depth import FixedDepth
from draftscope.app.decoding.loop import Limits, decode
from draftscope.app.decoding.protocols import Drafter
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.models.learned.card import HeadCard
from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.network import Taps
from draftscope.app.settings.schema import Settings
from draftscope.app.trace import events
from draftscope.app.trace.metrics import Totals
from draftscope.app.trace.rounds import Round
from draftscope.app.training.corpus import ANSWER_TOKENS
from draftscope.app.training.examples import StoredExample

_DEPTH = 6
_PROMPTS = 24
_MIN_PROMPT_TOKENS = 16

Opening = tuple[int, ...]


def _opening(example: StoredExample) -> Opening:
    start = example.text.answer_start
    return tuple(example.text.ids[: start if start > 1 else _MIN_PROMPT_TOKENS])


def split(examples: Sequence[StoredExample]) -> tuple[list[StoredExample], list[Opening]]:
    """Held out by prompt, since a prompt can have been answered more than once."""
    openings = list(dict.fromkeys(map(_opening, examples)))
    held_out = openings[1 :: max(10, len(openings) // _PROMPTS)][:_PROMPTS]
    return [each for each in examples if _opening(each) not in held_out and each.text.answer_length > 1], held_out


@torch.inference_mode()
def decoded(target: TorchModel, taps: Taps, new_drafter: Callable[[Sampler], Drafter], prompt: Opening) -> list[Round]:
    """Real greedy decoding, so the figures are what a user will see."""
    sampler = Sampler(Settings())
    limits = Limits(target.end_tokens, len(prompt) + ANSWER_TOKENS, target.context)
    cached = target.new_cache(_DEPTH, taps=taps)
    drafter = new_drafter(sampler)
    phases: list[events.Event] = list(decode(prompt, cached, drafter, sampler, FixedDepth(_DEPTH), limits))
    return [Round._make(phases[start : start + 4]) for start in range(1, len(phases), 4)]


def with_hit_rates(card: HeadCard, runs: Sequence[Sequence[Round]]) -> HeadCard:
    totals = reduce(Totals.plus, chain.from_iterable(runs), Totals())
    return msgspec.structs.replace(
        card,
        held_out_prompts=len(runs),
        held_out_judged=tuple(depth.reached for depth in totals.by_depth),
        held_out_accepted=tuple(depth.accepted for depth in totals.by_depth),
    )
