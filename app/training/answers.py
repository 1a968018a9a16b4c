"""Has the target answer many prompts at once, keeping its hidden states."""

from collections.abc import Callable, Sequence
from itertools import takewhile

import torch
from torch import Tensor

from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.models.pytorch.network import Taps
from draftscope.app.training.examples import Example, Text

_TEMPERATURE = 0.7
_TOP_K = 20
_LARGEST_STATE = torch.finfo(torch.float16).max


def _stored(states: Tensor) -> Tensor:
    return states.float().clamp(-_LARGEST_STATE, _LARGEST_STATE).to("cpu", torch.float16)


def _shared_length(texts: Sequence[list[int]]) -> int:
    """The length of the texts' shared opening, which is computed once. Each text keeps a token of its own."""
    places = zip(*(text[:-1] for text in texts), strict=False)
    return len(list(takewhile(lambda tokens: len(set(tokens)) == 1, places)))


@torch.inference_mode()
def answer(
    target: TorchModel,
    prompts: Sequence[list[int]],
    new_tokens: int,
    seed: int,
    on_step: Callable[[], None],
    taps: Taps = (),
) -> list[Example]:
    """The target's answers to the prompts, with its hidden states.

    All rows advance together, and those still inside their prompt are fed from it. That needs no padding, so it suits
    every family, and a wide batch is limited by arithmetic either way.
    """
    network = target.network
    generator = torch.Generator().manual_seed(seed)
    shared = _shared_length(prompts)
    cache = network.new_cache(rollback=0)
    texts = [list(prompt) for prompt in prompts]
    states: list[list[Tensor]] = [[] for _ in prompts]
    if shared:
        _, hidden = network.forward(torch.tensor([prompts[0][:shared]]), cache, logit_rows=0, taps=taps)
        states = [list(_stored(hidden[0])) for _ in prompts]
    cache.select_rows(torch.zeros(len(prompts), dtype=torch.long))

    def finished(row: int, position: int) -> bool:
        written = position + 1 - len(prompts[row])
        at_limit = written >= new_tokens or position + 1 >= target.context
        return written > 0 and (at_limit or texts[row][-1] in target.end_tokens)

    rows = list(range(len(prompts)))
    position = shared
    done: set[int] = set()
    while len(done) < len(prompts):
        on_step()
        ids = torch.tensor([[texts[row][min(position, len(texts[row]) - 1)]] for row in rows])
        logits, hidden = network.forward(ids, cache, logit_rows=1, taps=taps)
        top = logits[:, 0].float().cpu().topk(min(_TOP_K, logits.shape[-1]))
        picks = torch.multinomial((top.values / _TEMPERATURE).softmax(-1), 1, generator=generator)
        chosen = top.indices.gather(1, picks)[:, 0].tolist()
        position += 1
        for row, token, state in zip(rows, chosen, _stored(hidden[:, 0]), strict=True):
            if row not in done:
                states[row].append(state)
                if position >= len(prompts[row]):
                    texts[row].append(token)
                if finished(row, position):
                    done.add(row)
        active = [index for index, row in enumerate(rows) if row not in done]
        if 0 < len(active) <= 0.85 * len(rows):  # copying the KV cache pays only for several rows
            cache.select_rows(torch.tensor(active))
            rows = [rows[index] for index in active]
    return [Example(Text(texts[row], len(prompt)), torch.stack(states[row])) for row, prompt in enumerate(prompts)]


@torch.inference_mode()
def read(target: TorchModel, texts: Sequence[Text], taps: Taps = ()) -> list[Example]:
    """The hidden states for texts that exist already."""
    network = target.network
    shared = _shared_length([text.ids[:-1] for text in texts]) if len(texts) > 1 else 0
    if network.tree_unsupported_reason:  # its KV cache can't go back to the shared tokens
        shared = 0
    cache = network.new_cache(rollback=0)
    examples = list[Example]()
    for text in texts:
        known = [examples[0].states[:shared]] if examples and shared else []
        if known:
            cache.drop(cache.length - shared)
        else:
            cache = network.new_cache(rollback=0)
        _, hidden = network.forward(torch.tensor([text.ids[cache.length : -1]]), cache, logit_rows=0, taps=taps)
        examples.append(Example(text, torch.cat([*known, _stored(hidden[0])])))
    return examples
