"""Times single passes of a loaded model, on any back end."""

import time
from collections.abc import Callable

import torch

from draftscope.app.decoding.model import Model
from draftscope.app.measuring.widths import PassTimer


def filler(model: Model, count: int) -> list[int]:
    """Tokens to time a pass with. It costs the same whichever they are, if they vary enough to spread over experts."""
    return [(11 + 37 * index) % min(model.vocabulary.size, model.vocabulary_size) for index in range(count)]


@torch.inference_mode()
def pass_timer(
    model: Model,
    widest: int,
    *,
    context: int = 1,
    users: int = 1,
    softmax: bool = True,
    between_chunks: Callable[[], None] = lambda: None,
) -> PassTimer:
    """Prefills `context` tokens, which every pass then follows. `softmax` is for the cost as a round pays it.

    Where the model takes no batch, each user is a branch of one tree, and they share their prompt.
    """
    if users > 1 and model.takes_batches:
        cache = model.new_batch(users, widest, between_chunks)
        branches = 1
    else:
        cache = model.new_cache(widest, between_chunks)
        branches = users
    cache.prefill(filler(model, context))

    @torch.inference_mode()
    def time_pass(width: int) -> float:
        tokens = filler(model, branches * width)
        parents = [row - 1 if row % width else -1 for row in range(len(tokens))]
        start = time.perf_counter()
        logits, _ = cache.forward(tokens, parents)
        scores = logits.float().softmax(-1) if softmax else logits
        float(scores[-1, 0])  # reading a value waits for the device
        seconds = time.perf_counter() - start
        cache.commit([])
        return seconds

    return time_pass
