"""A made-up back end whose clock moves by what each pass is said to cost, so that figures can be worked out by hand.

The target counts upwards from the number that is its prompt. The draft model does too, but misses each multiple of 4.
"""

import dataclasses
from collections.abc import Callable
from types import SimpleNamespace

import torch

from draftscope.app.decoding.model import Model, Vocabulary
from draftscope.app.models.registry import BACKENDS
from draftscope.app.trace.events import ModelInfo

SIZE = 1000
DRAFT_SECONDS = 0.2


def pass_seconds(tokens, context, kernels):
    """A second, and a tenth for each further token. A long context adds a second, and stock kernels are slow."""
    return (2 if context > 500 else 1) + (tokens - 1) * (0.5 if kernels == "stock" else 0.1)


class Numbers(Vocabulary):
    name, size, special, added, tokenizer = "numbers", SIZE, frozenset(), frozenset(), None
    entries = property(lambda self: {})

    def encode(self, text):
        return [int(word) for word in text.split()]

    def decode(self, tokens):
        return b"".join(map(self.piece, tokens)).decode()

    def piece(self, token):
        return b" %d" % token


class CountingCache:
    def __init__(self, model, users=1):
        self.model, self.users = model, users
        self.cache_length = self.committed = 0

    def rows(self, tokens):
        self.model.charge(self.users * len(tokens), self.committed)
        self.cache_length += len(tokens)
        following = torch.tensor([self.model.after(token) for token in tokens])
        return 20.0 * torch.nn.functional.one_hot(following, SIZE), torch.zeros(len(tokens), 1)

    def prefill(self, tokens):
        logits, hidden = self.rows(tokens)
        self.committed = self.cache_length
        return logits[-1:], hidden

    def forward(self, tokens, parents):
        return self.rows(tokens)

    def commit(self, path):
        self.cache_length = self.committed = self.committed + len(path)


@dataclasses.dataclass(frozen=True)
class CountingModel(Model):
    after: Callable
    charge: Callable
    batches: bool

    vocabulary_size = SIZE
    context = 4096
    tree_unsupported_reason = None
    machine = "a scripted machine"
    takes_batches = property(lambda self: self.batches)

    def new_cache(self, rollback, between_chunks=None, taps=()):
        return CountingCache(self)

    def new_batch(self, users, rollback, between_chunks=None):
        assert self.batches
        return CountingCache(self, users)


def script_the_machine(monkeypatch, settings, kernels=("auto", "stock"), batches=True):
    """Whatever loads the settings' target and draft model from now on gets the counting ones."""
    clock = SimpleNamespace(now=0.0)
    clock.perf_counter = lambda: clock.now

    def load(spec, monitor):
        drafts = spec.name == settings.draft_model

        def after(token):
            return 0 if drafts and (token + 1) % 4 == 0 else (token + 1) % SIZE

        def charge(tokens, context):
            clock.now += DRAFT_SECONDS if drafts else pass_seconds(tokens, context, spec.kernels)

        return CountingModel(spec, Numbers(), ModelInfo(spec.name, "counting"), frozenset(), after, charge, batches)

    scripted = dataclasses.replace(BACKENDS["draftscope"], load=load, heads={}, kernels=kernels)
    monkeypatch.setitem(BACKENDS, "draftscope", scripted)
    for module in ("decoding.recorder", "measuring.passes", "measuring.costs"):
        monkeypatch.setattr(f"draftscope.app.{module}.time", clock)
    monkeypatch.setattr("draftscope.app.measuring.costs.remembered", lambda subject, measure: measure())
    return clock
