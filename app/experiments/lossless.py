"""Is the output really unchanged? Thousands of sampled continuations against the exact probabilities."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import torch
from msgspec.structs import replace
from torch import Tensor

from draftscope.app.analysis.labels import visible
from draftscope.app.decoding.distributions import likeliest
from draftscope.app.decoding.limits import Limits
from draftscope.app.decoding.model import Model
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.kind import taps_of
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.assembly import Loaded, Purpose, assemble
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.interleaving import blank_result
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.progress import Monitor
from draftscope.app.results import ACCEPT_ALL_SERIES, Result, Series
from draftscope.app.rules.accept_all import ACCEPT_ALL
from draftscope.app.trace import events
from draftscope.app.trace.rounds import Round

Path = tuple[int, ...]
Outcome = TypeVar("Outcome")

_COUNTED = 2  # tokens of each continuation
_TOP_K = 4  # keeps the outcomes few enough to list
_SHOWN = 8
_MIN_EXPECTED = 5


def chi_squared(counts: Mapping[Outcome, int], exact: Mapping[Outcome, float]) -> tuple[float, float]:
    """The statistic, and the limit that a correct sampler all but never passes: df + 10 sqrt(2 df)."""
    total = sum(counts.values())
    cells = [(counts.get(key, 0), total * chance) for key, chance in exact.items() if total * chance >= _MIN_EXPECTED]
    rest_seen = total - sum(seen for seen, _ in cells)
    rest_expected = total - sum(mean for _, mean in cells)
    statistic = sum((seen - mean) ** 2 / mean for seen, mean in cells)
    statistic += (rest_seen - rest_expected) ** 2 / max(rest_expected, 1.0)
    freedom = max(1, len(cells))
    return statistic, freedom + 10 * math.sqrt(2 * freedom)


class RememberingModel:
    """Computes each continuation of one prompt once, so that thousands of runs take seconds."""

    def __init__(self, model: Model, prompt: Sequence[int], taps: tuple[int, ...] = ()) -> None:
        self._model = model.new_cache(_COUNTED + 2, taps=taps)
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
        self._text, self._pending = self._pending[path[-1]] if path else self._text, []


class Continuations:
    """Samples what follows the prompt and its likeliest first token, through the real round loop."""

    def __init__(self, loaded: Loaded, monitor: Monitor) -> None:
        self._loaded = loaded
        self._settings = loaded.plan.settings
        self._monitor = monitor
        self._prompt = loaded.target.encode_prompt(self._settings)
        self._target = RememberingModel(loaded.target, self._prompt, taps_of(loaded.weights))
        self._draft = RememberingModel(loaded.models[-1], self._prompt) if loaded.plan.draft else self._target
        self.first = likeliest(self._target.row(())[0].float())

    def exact(self) -> dict[Path, float]:
        chances: dict[Path, float] = {(): 1.0}
        for _ in range(_COUNTED):
            longer: dict[Path, float] = {}
            for path, chance in chances.items():
                text = (self.first, *path)
                p = Sampler(self._settings).distributions(self._target.row(text)[0][None], self._prompt, [text])[1][0]
                longer |= {(*path, token): chance * float(p[token]) for token in p.nonzero()[:, 0].tolist()}
            chances = longer
        return chances

    def _remembering(self, purpose: Purpose, *cache: object) -> RememberingModel:
        return (self._draft if purpose == "draft" else self._target).restarted()

    def sample(self, sampler: Sampler, speculate: bool) -> Path:
        loaded = self._loaded if speculate else self._loaded.without_guesses()
        decoder = assemble(loaded, self._monitor, open_cache=self._remembering, sampler=sampler)
        limits = Limits(frozenset(), len(self._prompt) + _COUNTED + 2, loaded.target.context + _COUNTED + 2)
        tokens: list[int] = []
        for event in decoder.decode(self._prompt, limits, self.first):
            if isinstance(event, events.Drafted):
                drafted = event
            elif isinstance(event, events.Judged):
                tokens += Round(drafted, judged=event).emitted
                if len(tokens) >= _COUNTED:
                    break
        return tuple(tokens[:_COUNTED])


@torch.inference_mode()
def lossless(engine: Engine, plan: ExperimentRequest, monitor: Monitor) -> Iterator[Result]:
    settings = plan.prompts[-1].applied_to(plan.settings)
    if DRAFTERS[settings.drafter].reads == "future" or not settings.speculates:
        raise BadInputError(f"This experiment samples with guesses, which the drafter `{settings.drafter}` can't do.")
    settings = replace(settings, temperature=settings.temperature or 1.0, top_k=min(settings.top_k or _TOP_K, 8))
    resolved = resolve(replace(settings, k=_COUNTED), monitor)
    loaded = engine.load(dataclasses.replace(resolved, rule=ACCEPT_ALL) if plan.accept_all else resolved, monitor)
    target = loaded.target
    monitor.report("Computing the exact probabilities")
    continuations = Continuations(loaded, monitor)
    exact = continuations.exact()
    shown = sorted(exact, key=lambda path: -exact[path])[:_SHOWN]
    names = [visible(b"".join(map(target.vocabulary.piece, path))) for path in shown]
    result = replace(
        blank_result(engine, "lossless", "the next two tokens", "share of samples (%)"), categories=[*names, "other"]
    )

    def bars(name: str, weights: Mapping[Path, float]) -> Series:
        shares = [100 * weights.get(path, 0) / sum(weights.values()) for path in shown]
        return Series(name, list(range(len(shown) + 1)), [*shares, max(0.0, 100 - sum(shares))], style="bars")

    plain_sampler = Sampler(replace(settings, seed=settings.seed + 1))
    sampler = loaded.new_sampler()
    name = ACCEPT_ALL_SERIES if plan.accept_all else "speculative decoding"
    plain = Counter[Path]()
    speculative = Counter[Path]()
    for count in range(1, plan.samples + 1):
        monitor.report("Sampling", count / plan.samples, f"{count:,} of {plan.samples:,}")
        plain[continuations.sample(plain_sampler, speculate=False)] += 1
        speculative[continuations.sample(sampler, speculate=True)] += 1
        if count % 100 == 0 or count == plan.samples:
            (statistic, limit), (plain_statistic, _) = chi_squared(speculative, exact), chi_squared(plain, exact)
            verdict = "matches" if statistic <= limit else "does not match"
            yield replace(
                result,
                series=[bars("exact", exact), bars("plain", plain), bars(name, speculative)],
                figures={
                    "chi_squared": statistic,
                    "plain_chi_squared": plain_statistic,
                    "limit": limit,
                    "passed": statistic <= limit,
                },
                conclusion=(
                    f"Over {count:,} samples, {name} {verdict} the exact probabilities: "
                    f"chi-squared is {statistic:.0f} against a limit of {limit:.0f}, "
                    f"and plain sampling has {plain_statistic:.0f}."
                ),
                complete=count == plan.samples,
            )
