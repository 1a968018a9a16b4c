"""What the picture of the machine says about the two models, and about a round's time."""

import math
from dataclasses import dataclass
from typing import Literal

from draftscope.app.analysis.labels import counted
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.drafters.registry import kind_named
from draftscope.app.settings.schema import NO_DRAFTER
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.events import ModelInfo
from draftscope.app.trace.metrics import ratio
from draftscope.app.trace.trace import Trace

Shape = Literal["none", "stack", "head", "taps", "block", "text", "future", "nothing", "unknown"]

_SHAPES: dict[str, Shape] = {"tokens": "stack", "hidden states": "head", "text": "text", "future": "future"}
_PLAIN_PASSES_IN_VIEW = 6
_USUAL_BITS = (4, 8, 16, 32)
_MOST_QUANTIZED_BITS = 10


def drafter_of(frame: Frame) -> DrafterKind:
    """The drafter of the round on show, which may be a typed guess. A round without guesses keeps the run's."""
    round_ = frame.round
    return kind_named(round_.drafted.drafter if round_ and round_.guesses else frame.trace.header.settings.drafter)


def shape_at(frame: Frame) -> Shape:
    kind = drafter_of(frame)
    header = frame.trace.header
    if kind.name == NO_DRAFTER:
        return "none"
    # The header describes only the run's own drafter, and a branch may have copied another's rounds.
    if header.drafter.taps and header.target.layers and kind.name == header.settings.drafter:
        return "block" if header.drafter.block_size else "taps"
    return _SHAPES.get(kind.reads, "nothing" if kind.reference else "unknown")


def tap_name(layer: int) -> str:
    """A tap's name, by the layer that its state comes out of, counted from 1."""
    return f"layer {layer:,}" if layer else "the input"


def size_ratio(trace: Trace) -> float | None:
    """The drafter's weights as a share of the target's: by their bytes, which a pass reads, or else by their number."""
    drafter = trace.header.drafter
    target = trace.header.target
    for part, whole in ((drafter.memory_bytes, target.memory_bytes), (drafter.parameters, target.parameters)):
        if part and whole:
            return part / whole
    return None


def memory_size(count: int) -> str:
    if count >= 999_500_000:
        return f"{count / 1e9:,.1f} GB"
    return f"{count / 1e6:.0f} MB" if count >= 1_000_000 else f"{count / 1e3:.0f} kB"


def _bits(info: ModelInfo) -> str:
    """The bits of a weight, where the bytes and the weights tell. A head's bytes include tables that it borrows."""
    bits = 8 * info.memory_bytes / info.parameters
    if usual := [each for each in _USUAL_BITS if math.isclose(bits, each, rel_tol=0.03)]:
        return str(usual[0])
    return f"{bits:.1f}" if 1 <= bits < _MOST_QUANTIZED_BITS else ""


def _weights(info: ModelInfo) -> tuple[str, ...]:
    count = info.parameters
    if count >= 999_500_000:
        full, short = f"{count / 1e9:,.1f} billion", f"{count / 1e9:,.1f}B"
    elif count >= 1_000_000:
        full, short = f"{count / 1e6:.0f} million", f"{count / 1e6:.0f}M"
    else:
        return (counted(count, "weight"),)
    if bits := _bits(info):
        return f"{full} {bits}-bit weights", f"{short} {bits}-bit weights", f"{short} × {bits} bits"
    return f"{full} weights", f"{short} weights"


def size_facts(info: ModelInfo) -> list[tuple[str, ...]]:
    """A model's size as far as the trace knows it. Each fact has its wordings, longest first."""
    facts: list[tuple[str, ...]] = [(counted(info.layers, "layer"),)] if info.layers else []
    facts += [_weights(info)] if info.parameters else []
    return [*facts, (f"{info.experts:,} experts a layer", f"{info.experts:,} experts")] if info.experts else facts


def layers_and_weights(info: ModelInfo) -> list[str]:
    return [wordings[0] for wordings in size_facts(info)]


@dataclass(frozen=True)
class RoundTimes:
    """A round's times in seconds. `span` is what the strip's whole width stands for, and stays put in a round."""

    draft: float
    verify: float
    rest: float
    plain_pass: float | None
    span: float


def round_times(frame: Frame) -> RoundTimes:
    trace = frame.trace
    index = frame.round_index
    coming = ratio(1, trace.plain_speed_after(min(trace.whole_rounds, index + 1)))  # once this round counts too
    plain = ratio(1, frame.plain_speed) or coming
    if frame.round is None:
        seconds = trace.prefill.seconds if trace.prefill else 0.0
        return RoundTimes(0.0, seconds, 0.0, plain, max(seconds, (plain or 0) * _PLAIN_PASSES_IN_VIEW))
    whole = trace.rounds[index]
    draft = whole.drafted.seconds
    verify = whole.verified.seconds if whole.verified else 0.0
    # Room for the most that the round could win, so that the scale doesn't give its outcome away.
    passes = max(len(whole.emitted), min(_PLAIN_PASSES_IN_VIEW, max(whole.depths, default=3) + 1))
    span = max(whole.seconds, coming * passes if coming else whole.seconds * 1.5)
    return RoundTimes(draft, verify, max(0.0, whole.seconds - draft - verify), plain, span)
