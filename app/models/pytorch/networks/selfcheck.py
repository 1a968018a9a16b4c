"""Tries a family's cache and mask on a few tokens, since no list could keep up with transformers."""

import torch
from torch import Tensor

from app.models.pytorch.cached_model import CachedModel
from app.models.pytorch.network import Network

_PREFIX = 3


def _sample(network: Network) -> tuple[list[int], list[int]]:
    ids = [(5 + 7 * index) % network.vocabulary_size for index in range(11)]
    return ids[:8], ids[8:]


def agree(one: Tensor, other: Tensor, dtype: torch.dtype) -> bool:
    tolerance = 1e-3 if dtype == torch.float32 else 0.25
    one, other = one.float(), other.float()
    return one.shape == other.shape and bool((one - other).abs().max() <= tolerance * other.std(dim=-1).mean())


def stepwise_logits(network: Network) -> Tensor:
    """As plain decoding computes them."""
    text, _ = _sample(network)
    model = CachedModel(network, rollback=0)
    return torch.cat([model.read(text[:_PREFIX])[0], *(model.read([token])[0] for token in text[_PREFIX:])])[1:]


def rolled_back_logits(network: Network) -> Tensor:
    """The same logits as a target and as a draft model get them: in wide and single passes, partly undone."""
    text, wrong = _sample(network)
    model = CachedModel(network, rollback=4)
    model.read(text[:_PREFIX])
    first = model.score([*text[3:5], *wrong], range(-1, 4))[0][:2]
    model.keep([0, 1])
    second = [model.score([token], [index - 1])[0] for index, token in enumerate([text[5], *wrong[:2]])][0]  # noqa: RUF015
    model.keep([0])
    return torch.cat([first, second, model.score(text[6:], [-1, 0])[0]])


def tree_logits(network: Network) -> Tensor:
    text, wrong = _sample(network)
    model = CachedModel(network, rollback=5)
    model.read(text[:_PREFIX])
    logits = model.score([text[3], wrong[0], text[4], wrong[1], wrong[2], text[5]], [-1, 0, 0, 1, 2, 2])[0]
    model.keep([0, 2, 5])
    return torch.cat([logits[[0, 2, 5]], model.score(text[6:], [-1, 0])[0]])
