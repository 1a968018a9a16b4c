"""Distils a target's next-but-one token into a head, one batch at a time."""

import random
import zipfile
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

from app.models.pytorch.heads.card import HeadShape
from app.models.pytorch.loading import TorchModel
from app.storage.files import replacing
from app.training.examples import Example, StoredExample
from app.training.module import Batch, HeadModule
from app.training.optimizer import RotatedAdam

FREQUENT_TOKENS = 8192

_BATCH_TOKENS = 1400
_PEAK_RATE = 1.2e-3
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 20
_STATE_LOSS_WEIGHT = 2.0
_STATE_NOISE = 0.1
# A step's softmax covers the commonest tokens, the batch's own, and a sample of the other frequent ones.
_ALWAYS_SCORED, _SAMPLED_SCORED = 2048, 768
# Without deeper steps the hit rate collapses after the first guess. A share of the rounds is enough.
_DEEPER_SHARES = (0.25, 0.5)
_DEEPER_FROM = 0.35  # of the training time


def frequent_tokens(examples: Sequence[StoredExample], vocabulary_size: int) -> Tensor:
    """Commonest first. Among unseen tokens low ids win, since tokenizers number their merges by frequency."""
    answers = torch.tensor([token for example in examples for token in example.text.ids[example.text.answer_start :]])
    return answers.bincount(minlength=vocabulary_size).argsort(descending=True, stable=True)[:FREQUENT_TOKENS]


def make_batch(examples: Sequence[Example], target: TorchModel) -> tuple[Batch, Tensor, Tensor, Tensor]:
    """The inputs, the state that each entry should give, the entries inside answers, and how many follow each."""
    device = target.device
    tokens = torch.tensor([token for example in examples for token in example.text.ids[1:-1]])
    hidden = torch.cat([example.states[:-1] for example in examples]).to(device, torch.float32)
    wanted = torch.cat([example.states[1:] for example in examples]).to(device, torch.float32)
    lengths = [len(example.states) - 1 for example in examples]
    inside = torch.cat([torch.arange(len(each.states) - 1) >= each.text.answer_start - 1 for each in examples])
    following = torch.cat([torch.arange(length).flip(0) for length in lengths])
    batch = Batch(hidden, target.network.embed(tokens).float(), lengths)
    return batch, wanted, inside.nonzero()[:, 0].to(device), following.to(device)


class Trainer:
    def __init__(self, target: TorchModel, shape: HeadShape, examples: Sequence[StoredExample]) -> None:
        self._target, self._examples = target, examples
        self.frequent = frequent_tokens(examples, target.network.vocabulary_size)
        self.steps = self.examples_seen = 0
        self.agreement = 0.0
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.module = module = HeadModule(shape).to(target.device)

        states = torch.cat([each.load().states[each.text.answer_start - 1 :].float() for each in examples[:64]])
        self._spread = states.std(0).nan_to_num(1.0).clamp_min(1e-3).to(target.device)
        self._scale = float(self._spread.mean())
        module.norm.weight.data.fill_(self._scale)
        matrices = [each for each in module.parameters() if each.dim() == 2 and each is not module.down.weight]
        self._optimizer = RotatedAdam(
            [
                {"params": matrices, "side": "inputs", "weight_decay": _WEIGHT_DECAY},
                {"params": [module.down.weight], "side": "outputs", "weight_decay": _WEIGHT_DECAY},
                {"params": [each for each in module.parameters() if each.dim() == 1]},
            ]
        )

    @property
    def epochs(self) -> float:
        return self.examples_seen / len(self._examples)

    def _next_examples(self) -> list[Example]:
        count = len(self._examples)
        order = random.Random(self.examples_seen // count).sample(range(count), count)
        chosen: list[Example] = []
        for index in order[self.examples_seen % count :]:
            chosen.append(self._examples[index].load())
            if sum(example.text.answer_length for example in chosen) >= _BATCH_TOKENS:
                break
        self.examples_seen += len(chosen)
        return chosen

    def _scored_rows(self, examples: Sequence[Example], generator: torch.Generator) -> Tensor:
        rest = self.frequent[_ALWAYS_SCORED:]
        sample = rest[torch.randperm(len(rest), generator=generator)[:_SAMPLED_SCORED]]
        own = torch.tensor([token for example in examples for token in example.text.ids])
        ids = torch.cat([self.frequent[:_ALWAYS_SCORED], sample, own]).unique()
        return self._target.network.output_rows(ids).to(self._target.device, torch.float32)

    def step(self, fraction: float) -> None:
        """`fraction` is how much of the training is done."""
        generator, device = torch.Generator().manual_seed(self.steps), self._target.device
        examples = self._next_examples()
        batch, wanted, first, following = make_batch(examples, self._target)
        noise = torch.randn(batch.hidden.shape, generator=generator).to(device)
        batch = batch._replace(hidden=batch.hidden + _STATE_NOISE * self._spread * noise)
        origins = [first]
        for depth, share in enumerate(_DEEPER_SHARES if fraction >= _DEEPER_FROM else (), 1):
            picked = torch.rand(len(origins[-1]), generator=generator).to(device) < share
            origins.append(origins[-1][picked & (following[origins[-1]] >= depth)])
        origins = [starts for starts in origins if len(starts)]

        rows = self._scored_rows(examples, generator)
        p = (wanted[first] @ rows.T).softmax(-1)
        losses = []
        for depth, (starts, states) in enumerate(zip(origins, self.module.unroll(batch, origins), strict=True)):
            logits, p_here = states @ rows.T, p[torch.searchsorted(first, starts + depth)] if depth else p
            drift = smooth_l1_loss(states / self._scale, wanted[starts + depth] / self._scale)
            losses.append((cross_entropy(logits, p_here) + _STATE_LOSS_WEIGHT * drift) * len(starts) / len(first))
            if depth == 0:
                agreement = float((logits.argmax(-1) == p.argmax(-1)).float().mean())
                self.agreement += (agreement - self.agreement) * max(0.1, 1 / (self.steps + 1))

        self.steps += 1
        for group in self._optimizer.param_groups:
            group["lr"] = _PEAK_RATE * min(self.steps / _WARM_UP_STEPS, 1.0, 1.4 * (1 - fraction))
        self._optimizer.zero_grad()
        torch.stack(losses).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.module.parameters(), 1.0)
        self._optimizer.step()

    def weights(self) -> dict[str, Tensor]:
        tensors = {name: tensor.to("cpu", torch.float16) for name, tensor in self.module.state_dict().items()}
        return tensors | {"frequent_tokens": self.frequent.int()}

    def save(self, path: Path) -> None:
        counters = (self.steps, self.examples_seen, self.agreement)
        with replacing(path) as file:
            torch.save((counters, self.module.state_dict(), self._optimizer.state_dict()), file)

    def restore(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch.load doesn't compare the checksums
                raise zipfile.BadZipFile
        counters, module, optimizer = torch.load(path, self._target.device, weights_only=True)
        self.steps, self.examples_seen, self.agreement = counters
        self.module.load_state_dict(module)
        self._optimizer.load_state_dict(optimizer)
