"""Distils a target's next-but-one token into a head, one batch at a time."""

import random
import zipfile
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

from draftscope.app.models.pytorch.loading import TorchModel
from draftscope.app.storage.files import replacing
from draftscope.app.training.curves import TrainingPoint
from draftscope.app.training.examples import Example, StoredExample
from draftscope.app.training.optimizer import RotatedAdam
from draftscope.app.training.precision import mixed_precision
from draftscope.app.training.recipe import Recipe
from draftscope.app.training.unrolling import Batch

_PEAK_RATE = 1.2e-3
_WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 20
_STATE_LOSS_WEIGHT = 2.0
_STATE_NOISE = 0.1
_CALIBRATION_TEXTS = 64
# A step's softmax covers the commonest tokens, the batch's own, and a sample of the other frequent ones.
_ALWAYS_SCORED = 2048
_SAMPLED_SCORED = 768


def frequent_tokens(examples: Sequence[StoredExample], vocabulary_size: int) -> Tensor:
    """All tokens, the commonest first. Among unseen ones low ids win, since tokenizers number merges by frequency."""
    answers = torch.tensor([token for example in examples for token in example.text.ids[example.text.answer_start :]])
    return answers.bincount(minlength=vocabulary_size).argsort(descending=True, stable=True)


def make_batch(examples: Sequence[Example], target: TorchModel) -> tuple[Batch, Tensor, Tensor, Tensor]:
    """The inputs, the state that each entry should give, the entries inside answers, and how many follow each."""
    device = target.device
    width = target.network.hidden_size
    tokens = torch.tensor([token for example in examples for token in example.text.ids[1:-1]])
    read = slice(max(width, examples[0].states.shape[1] - width))  # the tapped states, or else the final one
    hidden = torch.cat([example.states[:-1, read] for example in examples]).to(device, torch.float32)
    wanted = torch.cat([example.states[1:, -width:] for example in examples]).to(device, torch.float32)
    lengths = [len(example.states) - 1 for example in examples]
    inside = torch.cat([torch.arange(len(each.states) - 1) >= each.text.answer_start - 1 for each in examples])
    following = torch.cat([torch.arange(length).flip(0) for length in lengths])
    batch = Batch(hidden, target.network.embed(tokens).float(), lengths)
    return batch, wanted, inside.nonzero()[:, 0].to(device), following.to(device)


class Trainer:
    def __init__(self, target: TorchModel, recipe: Recipe, examples: Sequence[StoredExample]) -> None:
        self._target = target
        self._recipe = recipe
        self._examples = examples
        self.frequent = frequent_tokens(examples, target.network.vocabulary_size)[: recipe.draft_vocabulary]
        self.steps = self.examples_seen = 0
        self.agreement = 0.0
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.module = module = recipe.new_module().to(target.device)

        spread_out = examples[:: max(1, len(examples) // _CALIBRATION_TEXTS)][:_CALIBRATION_TEXTS]
        batch, wanted, inside, _ = make_batch([each.load() for each in spread_out], target)
        # A text's first state is far larger than any other, as attention rests on it.
        openings = torch.tensor([0, *batch.lengths[:-1]]).cumsum(0).to(target.device)
        usual = inside[~torch.isin(inside, openings)] if len(inside) > len(openings) else inside
        self._spread = batch.hidden[usual].std(0).nan_to_num(1.0).clamp_min(1e-3)
        self._scale = float(wanted[usual].std(0).nan_to_num(1.0).clamp_min(1e-3).mean())
        module.calibrate(Batch(batch.hidden[usual], batch.embedded[usual], [len(usual)]))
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
            if sum(example.text.answer_length for example in chosen) >= self._recipe.batch_tokens:
                break
        self.examples_seen += len(chosen)
        return chosen

    def _scored_rows(self, examples: Sequence[Example], generator: torch.Generator) -> Tensor:
        rest = self.frequent[_ALWAYS_SCORED:]
        sample = rest[torch.randperm(len(rest), generator=generator)[:_SAMPLED_SCORED]]
        own = torch.tensor([token for example in examples for token in example.text.ids])
        ids = torch.cat([self.frequent[:_ALWAYS_SCORED], sample, own]).unique()
        return self._target.network.output_rows(ids).to(self._target.device, torch.float32)

    def _origins(self, first: Tensor, following: Tensor, fraction: float, generator: torch.Generator) -> list[Tensor]:
        """For each depth, the entries at which its rounds start.

        Without deeper guesses the hit rate collapses after the first. A share of the rounds is enough.
        """
        origins = [first]
        recipe = self._recipe
        for depth, share in enumerate(recipe.deeper_shares if fraction >= recipe.deeper_from else (), 1):
            picked = torch.rand(len(origins[-1]), generator=generator).to(first.device) < share
            origins.append(origins[-1][picked & (following[origins[-1]] >= depth)])
        return [starts for starts in origins if len(starts)]

    def _losses(self, examples: Sequence[Example], fraction: float) -> list[tuple[Tensor, Tensor, Tensor]]:
        """For each depth: its part of the loss, its cross-entropy, and which of the judged guesses were right."""
        generator = torch.Generator().manual_seed(self.steps)
        batch, wanted, first, following = make_batch(examples, self._target)
        noise = torch.rand(batch.hidden.shape, generator=generator).to(first.device).sub_(0.5)
        batch.hidden.addcmul_(noise, self._spread, value=_STATE_NOISE * 12**0.5)
        origins = self._origins(first, following, fraction, generator)
        rows = self._scored_rows(examples, generator)
        with mixed_precision(self._target):
            p = (wanted[first] @ rows.T).float().softmax(-1)
            guesses = [(states, (states @ rows.T).float()) for states in self.module.unroll(batch, origins)]
        likeliest = p.max(-1).indices
        right_so_far = torch.ones_like(following, dtype=torch.bool)
        losses = []
        for depth, (starts, (states, logits)) in enumerate(zip(origins, guesses, strict=True)):
            places = torch.searchsorted(first, starts + depth)
            surprise = cross_entropy(logits, p[places] if depth else p)
            drift = smooth_l1_loss(states / self._scale, wanted[starts + depth] / self._scale)
            judged = right_so_far[starts]
            right = logits.detach().max(-1).indices == likeliest[places]
            right_so_far[starts] = judged & right
            loss = (surprise + _STATE_LOSS_WEIGHT * drift) * len(starts) / len(first)
            losses.append((loss, surprise.detach(), right[judged]))
        return losses

    def step(self, fraction: float) -> TrainingPoint:
        """Trains on one batch. `fraction` is how much of the training is done."""
        losses, surprises, verdicts = zip(*self._losses(self._next_examples(), fraction), strict=True)
        hit_rates = tuple(float(right.float().mean()) for right in verdicts if len(right))
        self.agreement += (hit_rates[0] - self.agreement) * max(0.1, 1 / (self.steps + 1))

        self.steps += 1
        for group in self._optimizer.param_groups:
            group["lr"] = _PEAK_RATE * min(self.steps / _WARM_UP_STEPS, 1.0, 1.4 * (1 - fraction))
        self._optimizer.zero_grad()
        torch.stack(losses).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.module.parameters(), 1.0)
        with mixed_precision(self._target):
            self._optimizer.step()
        return TrainingPoint(self.steps, float(surprises[0]), hit_rates)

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
