"""Tries a family's KV cache and mask on a few tokens, since no list could keep up with transformers."""

from collections.abc import Sequence

import torch
from torch import Tensor

from draftscope.app.models.pytorch.cached_model import CachedModel
from draftscope.app.models.pytorch.network import Network

ROWS = 5  # each function gives the logits after this many last tokens of a text
_WIDE = 12


def _sample(network: Network, text: Sequence[int]) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
    """A prompt, the tokens after it, and wrong guesses."""
    ids = [(5 + 7 * index) % network.vocabulary_size for index in range(11)]
    text = text or ids[:8]
    return text[:-ROWS], text[-ROWS:], ids[8:]


def agree(one: Tensor, other: Tensor, dtype: torch.dtype) -> bool:
    tolerance = 1e-3 if dtype == torch.float32 else 0.25
    one = one.float()
    other = other.float()
    return one.shape == other.shape and bool((one - other).abs().max() <= tolerance * other.std(dim=-1).mean())


def stepwise_logits(network: Network, text: Sequence[int] = ()) -> Tensor:
    """The logits as plain decoding computes them."""
    prompt, right, _ = _sample(network, text)
    model = CachedModel(network, rollback=0)
    model.prefill(prompt)
    return torch.cat([model.prefill([token])[0] for token in right])


def wide_logits(network: Network, text: Sequence[int]) -> Tensor:
    model = CachedModel(network, rollback=_WIDE)
    model.prefill(text[:-_WIDE])
    return model.forward(text[-_WIDE:], range(-1, _WIDE - 1))[0][-ROWS:]


def rolled_back_logits(network: Network, text: Sequence[int] = ()) -> Tensor:
    """The same logits as a target and as a draft model get them: in wide and single passes, partly undone."""
    prompt, right, wrong = _sample(network, text)
    model = CachedModel(network, rollback=4)
    model.prefill(prompt)
    first = model.forward([*right[:2], *wrong], range(-1, 4))[0][:2]
    model.commit([0, 1])
    second = [model.forward([token], [index - 1])[0] for index, token in enumerate([right[2], *wrong[:2]])][0]  # noqa: RUF015
    model.commit([0])
    return torch.cat([first, second, model.forward(right[3:], [-1, 0])[0]])


def tree_logits(network: Network, text: Sequence[int] = ()) -> Tensor:
    prompt, right, wrong = _sample(network, text)
    model = CachedModel(network, rollback=5)
    model.prefill(prompt)
    logits = model.forward([right[0], wrong[0], right[1], wrong[1], wrong[2], right[2]], [-1, 0, 0, 1, 2, 2])[0]
    model.commit([0, 2, 5])
    return torch.cat([logits[[0, 2, 5]], model.forward(right[3:], [-1, 0])[0]])
