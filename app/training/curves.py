"""A job's loss and hit rates, step by step. Importing it needs no torch."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from draftscope.app.storage.files import write_atomically


class TrainingPoint(msgspec.Struct, frozen=True):
    step: int
    loss: float  # of the first guess: its cross-entropy against the target's probabilities
    hit_rates: tuple[float, ...]  # by depth, on the training text, among guesses whose earlier ones were right


def _path(out: Path) -> Path:
    return out / "work" / "curves.json"


def read_curves(out: Path) -> list[TrainingPoint]:
    """A job's stored curves. They are empty if missing or damaged, since the job doesn't depend on them."""
    try:
        return msgspec.json.decode(_path(out).read_bytes(), type=list[TrainingPoint])
    except (OSError, msgspec.DecodeError, UnicodeError):
        return []


def save_curves(out: Path, points: Sequence[TrainingPoint]) -> None:
    write_atomically(_path(out), msgspec.json.encode(points))
