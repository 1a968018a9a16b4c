"""The time budget of a training job, which survives a restart."""

import time
from pathlib import Path

import msgspec

from draftscope.app.progress import Monitor
from draftscope.app.storage.files import write_atomically
from draftscope.app.storage.notices import notices

_TEXT_SHARE = 0.5
_TRAINING_ENDS = 0.96  # the rest is for the held-out figures


class _Saved(msgspec.Struct):
    spent_s: float = 0.0
    text_s: float | None = None


def _read(path: Path, has_trained: bool) -> _Saved:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Saved)
    except FileNotFoundError:
        pass
    except (OSError, msgspec.DecodeError, UnicodeError):
        notices.warning("%s is damaged, so the time budget starts again.", path)
    return _Saved(text_s=0.0 if has_trained else None)


class Schedule:
    def __init__(self, path: Path, minutes: float, token_limit: int, monitor: Monitor, has_trained: bool) -> None:
        self._path = path
        self._monitor = monitor
        self._budget = minutes * 60
        self._token_limit = token_limit
        saved = _read(path, has_trained)
        self._origin = time.monotonic() - saved.spent_s
        self.text_seconds = saved.text_s  # set once the gathering is over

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

    def restart_training(self) -> None:
        """Gives back the time whose result was lost."""
        self._origin = time.monotonic() - (self.text_seconds or 0.0)
        self.save()

    def training_fraction(self) -> float:
        start, end = self.text_seconds or 0.0, self._budget * _TRAINING_ENDS
        return (self.spent - start) / (end - start) if end > start else 1.0

    @property
    def over(self) -> bool:
        return self.spent >= self._budget

    def report(self, activity: str, detail: str = "") -> None:
        left = max(0.0, self._budget - self.spent)
        detail = ", ".join(filter(None, (detail, f"{left / 60:.1f} min left")))
        self._monitor.report(activity, min(1.0, self.spent / self._budget), detail)

    def save(self) -> None:
        write_atomically(self._path, msgspec.json.encode(_Saved(self.spent, self.text_seconds)))
