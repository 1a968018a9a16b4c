"""Has the target answer many prompts at once, keeping its hidden states."""

from collections.abc import Callable, Sequence
from itertools import takewhile

import torch

from app.models.pytorch.loading import TorchModel
from app.training.examples import Example, Text

_TEMPERATURE = 0.7
_TOP_K = 20
_STATE_TYPE = torch.float16


@torch.inference_mode()
def answer(
    target: TorchModel, prompts: Sequence[list[int]], new_tokens: int, seed: int, on_step: Callable[[], None]
) -> list[Example]:
    """All rows advance together, and those still inside their prompt are fed from it. That needs
    no padding, so it suits every family, and a wide batch is limited by arithmetic either way."""
    network, generator = target.network, torch.Generator().manual_seed(seed)
    places = zip(*(prompt[:-1] for prompt in prompts), strict=False)
    shared = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, places)))  # a chat template's opening
    cache = network.new_cache(rollback=0)
    texts = [list(prompt) for prompt in prompts]
    states: list[list[torch.Tensor]] = [[] for _ in prompts]
    if shared:
        _, hidden = network.forward(torch.tensor([prompts[0][:shared]]), cache, logit_rows=0)
        states = [list(hidden[0].to("cpu", _STATE_TYPE)) for _ in prompts]
    cache.select_rows(torch.zeros(len(prompts), dtype=torch.long))

    def finished(row: int, position: int) -> bool:
        written = position + 1 - len(prompts[row])
        at_limit = written >= new_tokens or position + 1 >= target.context
        return written > 0 and (at_limit or texts[row][-1] in target.end_tokens)

    rows, position = list(range(len(prompts))), shared
    done: set[int] = set()
    while len(done) < len(prompts):
        on_step()
        ids = torch.tensor([[texts[row][min(position, len(texts[row]) - 1)]] for row in rows])
        logits, hidden = network.forward(ids, cache, logit_rows=1)
        top = logits[:, 0].float().cpu().topk(min(_TOP_K, logits.shape[-1]))
        picks = torch.multinomial((top.values / _TEMPERATURE).softmax(-1), 1, generator=generator)
        chosen = top.indices.gather(1, picks)[:, 0].tolist()
        position += 1
        for row, token, state in zip(rows, chosen, hidden[:, 0].to("cpu", _STATE_TYPE), strict=True):
            if row not in done:
                states[row].append(state)
                if position >= len(prompts[row]):
                    texts[row].append(token)
                if finished(row, position):
                    done.add(row)
        active = [index for index, row in enumerate(rows) if row not in done]
        if 0 < len(active) <= 0.85 * len(rows):  # copying the cache pays only for several rows
            cache.select_rows(torch.tensor(active))
            rows = [rows[index] for index in active]
    return [Example(Text(texts[row], len(prompt)), torch.stack(states[row])) for row, prompt in enumerate(prompts)]


@torch.inference_mode()
def read(target: TorchModel, text: Text) -> Example:
    """The hidden states for text that exists already."""
    network = target.network
    _, hidden = network.forward(torch.tensor([text.ids[:-1]]), network.new_cache(rollback=0), logit_rows=0)
    return Example(text, hidden[0].to("cpu", _STATE_TYPE))
