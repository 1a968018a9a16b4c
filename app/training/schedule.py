"""The time budget of a training job, which survives a restart."""

import json
import time
from pathlib import Path

from app.progress import Monitor
from app.storage.files import write_atomically

_TEXT_SHARE = 0.5
_TRAINING_ENDS = 0.96  # the rest is for the held-out figures


class Schedule:
    def __init__(self, path: Path, minutes: float, token_limit: int, monitor: Monitor) -> None:
        self._path, self._monitor = path, monitor
        self._budget, self._token_limit = minutes * 60, token_limit
        saved = json.loads(path.read_bytes()) if path.exists() else {}
        self._origin: float = time.monotonic() - saved.get("spent_s", 0.0)
        self.text_seconds: float | None = saved.get("text_s")  # set once the gathering is over

    @property
    def spent(self) -> float:
        return time.monotonic() - self._origin

    def text_seconds_left(self) -> float:
        return self._budget * _TEXT_SHARE - self.spent

    def wants_text(self, tokens: int) -> bool:
        return self.text_seconds is None and self.text_seconds_left() > 0 and tokens < self._token_limit

    def start_training(self) -> None:
        if self.text_seconds is None:
            self.text_seconds = self.spent
            self.save()

    def training_fraction(self) -> float:
        start, end = self.text_seconds or 0.0, self._budget * _TRAINING_ENDS
        return (self.spent - start) / (end - start) if end > start else 1.0

    @property
    def over(self) -> bool:
        return self.spent >= self._budget

    def report(self, activity: str) -> None:
        left = max(0.0, self._budget - self.spent)
        self._monitor.report(f"{activity}, {left / 60:.1f} min left", min(1.0, self.spent / self._budget))

    def save(self) -> None:
        write_atomically(self._path, json.dumps({"spent_s": self.spent, "text_s": self.text_seconds}).encode())
