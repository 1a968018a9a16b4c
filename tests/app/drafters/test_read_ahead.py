import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.drafters.model.read_ahead import ReadAhead
from tests import tiny


class Echo:
    """Its logits are a fingerprint of the whole text up to each token."""

    def __init__(self):
        self.text, self.open, self.passes = (), [], 0

    def _logits(self, texts):
        self.passes += 1
        return torch.tensor([[hash(text)] for text in texts]), None

    def prefill(self, tokens):
        assert not self.open
        self.text += tuple(tokens)
        return self._logits([self.text])

    def forward(self, tokens, parents):
        for token, parent in zip(tokens, parents, strict=True):
            self.open.append((*(self.open[parent] if parent >= 0 else self.text), token))
        return self._logits(self.open[-len(tokens) :])

    def commit(self, path):
        for place in path:
            assert self.open[place][:-1] == self.text
            self.text = self.open[place]
        self.open = []


@settings(max_examples=60)
@given(st.randoms(use_true_random=True))
def test_reading_ahead_changes_no_logits(rng):
    plain, ahead = Echo(), ReadAhead(Echo())

    def tokens(most):
        return rng.choices(range(3), weights=(6, 3, 1), k=rng.randint(1, most))

    for _ in range(8):
        read, parents = tokens(5), []
        assert torch.equal(ahead.prefill(read)[0], plain.prefill(read)[0])
        for _ in range(rng.randint(0, 4)):
            level = tokens(3)
            new = [rng.randint(max(-1, len(parents) - 3), len(parents) - 1) for _ in level]
            parents += new
            assert torch.equal(ahead.forward(level, new)[0], plain.forward(level, new)[0])
            assert ahead.cache_length == len(plain.text) + len(parents)
        path = [rng.randint(-1, len(parents) - 1)]
        while path[0] >= 0:
            path.insert(0, parents[path[0]])
        for each in (plain, ahead):
            each.commit(path[1:])


def test_copying_a_text_takes_few_passes():
    model = Echo()
    ahead = ReadAhead(model)
    ahead.prefill([*range(40), *range(6)])
    ahead.prefill([6])
    for place, token in enumerate(range(7, 22)):
        ahead.forward([token], [place - 1])
    assert model.passes == 3


def test_a_quantized_drafter_makes_the_same_guesses_with_it(engine, pair, monkeypatch):
    def guesses():
        trace = tiny.run_exactly(engine, replace(pair, draft_int8=True, k=4, branches=2, prompt="abcabcabcabcab"))
        return [[(guess.token, guess.q) for guess in round_.drafted.guesses] for round_ in trace.rounds]

    with_it = guesses()
    monkeypatch.setattr("draftscope.app.drafters.model.drafter.ReadAhead", lambda model: model)
    assert guesses() == with_it
