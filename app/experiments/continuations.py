"""Samples a prompt's next tokens thousands of times, through the real round loop."""

from collections.abc import Sequence

import torch
from msgspec.structs import replace
from torch import Tensor

from draftscope.app.decoding.distributions import likeliest
from draftscope.app.decoding.limits import Limits
from draftscope.app.decoding.model import Model
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.kind import taps_of
from draftscope.app.engine.assembly import Loaded, Purpose, assemble
from draftscope.app.progress import Monitor
from draftscope.app.trace import events
from draftscope.app.trace.rounds import Round

Path = tuple[int, ...]


class RememberingModel:
    """A `Target` that computes each continuation of one prompt once, so that thousands of runs take seconds."""

    def __init__(self, model: Model, prompt: Sequence[int], length: int, taps: tuple[int, ...] = ()) -> None:
        self._model = model.new_cache(length + 2, taps=taps)
        self._prompt = tuple(prompt)
        logits, self._prompt_states = self._model.prefill(prompt)
        self._rows: dict[Path, tuple[Tensor, Tensor]] = {(): (logits[0], self._prompt_states[-1])}
        self.restarted()

    def restarted(self) -> "RememberingModel":
        self._text: Path = ()
        self._pending: list[Path] = []
        return self

    def row(self, continuation: Path) -> tuple[Tensor, Tensor]:
        if continuation not in self._rows:
            logits, hidden = self._model.forward(continuation, range(-1, len(continuation) - 1))
            self._model.commit([])
            self._rows[continuation] = (logits[-1].clone(), hidden[-1].clone())
        return self._rows[continuation]

    @property
    def cache_length(self) -> int:
        return len(self._text)

    def prefill(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        self._text += tuple(tokens)
        return self.row(self._text[len(self._prompt) :])[0][None], self._prompt_states

    def forward(self, tokens: Sequence[int], parents: Sequence[int]) -> tuple[Tensor, Tensor]:
        for token, parent in zip(tokens, parents, strict=True):
            self._pending.append((*(self._pending[parent] if parent >= 0 else self._text), token))
        logits, hidden = zip(
            *(self.row(text[len(self._prompt) :]) for text in self._pending[-len(tokens) :]), strict=True
        )
        return torch.stack(logits), torch.stack(hidden)

    def commit(self, path: Sequence[int]) -> None:
        if path:
            self._text = self._pending[path[-1]]
        self._pending = []


class Continuations:
    """The `length` tokens that follow the prompt and its likeliest first token: their exact chances, and samples."""

    @torch.inference_mode()
    def __init__(self, loaded: Loaded, length: int, monitor: Monitor) -> None:
        self._length = length
        self._loaded = loaded
        self._settings = loaded.plan.settings
        self._monitor = monitor
        self._prompt = loaded.target.encode_prompt(self._settings).ids
        self._target = RememberingModel(loaded.target, self._prompt, length, taps_of(loaded.weights))
        self._draft = RememberingModel(loaded.models[-1], self._prompt, length) if loaded.plan.draft else self._target
        self.first = likeliest(self._target.row(())[0].float())
        self._sampler = loaded.new_sampler()
        self._plain_sampler = Sampler(replace(self._settings, seed=self._settings.seed + 1))

    @torch.inference_mode()
    def exact(self) -> dict[Path, float]:
        chances: dict[Path, float] = {(): 1.0}
        for _ in range(self._length):
            longer: dict[Path, float] = {}
            for path, chance in chances.items():
                text = (self.first, *path)
                p = Sampler(self._settings).distributions(self._target.row(text)[0][None], self._prompt, [text])[1][0]
                longer |= {(*path, token): chance * float(p[token]) for token in p.nonzero()[:, 0].tolist()}
            chances = longer
        return chances

    def _remembering(self, purpose: Purpose, *cache: object) -> RememberingModel:
        return (self._draft if purpose == "draft" else self._target).restarted()

    def plain(self) -> Path:
        return self._sample(self._loaded.without_guesses(), self._plain_sampler)

    def speculative(self) -> Path:
        return self._sample(self._loaded, self._sampler)

    @torch.inference_mode()
    def _sample(self, loaded: Loaded, sampler: Sampler) -> Path:
        decoder = assemble(loaded, self._monitor, open_cache=self._remembering, sampler=sampler)
        limits = Limits(frozenset(), len(self._prompt) + self._length + 2, loaded.target.context + self._length + 2)
        tokens: list[int] = []
        for event in decoder.decode(self._prompt, limits, self.first):
            if isinstance(event, events.Drafted):
                drafted = event
            elif isinstance(event, events.Judged):
                tokens += Round(drafted, judged=event).emitted
                if len(tokens) >= self._length:
                    break
        return tuple(tokens[: self._length])
