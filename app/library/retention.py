"""The standing choice of how long watched chats are kept. The window and `watch` both follow it."""

import math
import time

from draftscope.app.settings.preferences import PreferencesFile, load_preferences

_EVERY_S = 3600.0


class Retention:
    def __init__(self) -> None:
        self._asked_at = -math.inf

    @property
    def days(self) -> int:
        """The days to keep them, or 0 for ever. It is read from the file, which another window may have changed."""
        return load_preferences().keep_watched_days

    def choose(self, days: int) -> None:
        preferences = load_preferences()
        file = PreferencesFile(preferences)
        preferences.keep_watched_days = days
        file.save()

    def due(self) -> int:
        """The age in days at which to clear now, or 0. It is due at first, and then once an hour."""
        if time.monotonic() - self._asked_at < _EVERY_S:
            return 0
        self._asked_at = time.monotonic()
        return self.days
