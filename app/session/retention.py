"""The standing choice of how long watched chats are kept."""

import math
import time

from app.session.library import Library
from app.session.notices import Notices
from app.settings.preferences import PreferencesFile, load_preferences

_EVERY_S = 3600.0


class Retention:
    def __init__(self, library: Library, notices: Notices) -> None:
        self._library, self._notices = library, notices
        self._enforced_at = -math.inf

    @property
    def days(self) -> int:
        """0 keeps them for ever. It is read from the file, since another window may have changed it."""
        return load_preferences().keep_watched_days

    def choose(self, days: int) -> None:
        preferences = load_preferences()
        file = PreferencesFile(preferences)
        preferences.keep_watched_days = days
        with self._notices.reporting():
            file.save()

    def enforce(self) -> None:
        """At most once an hour."""
        if time.monotonic() - self._enforced_at >= _EVERY_S:
            self._enforced_at = time.monotonic()
            if days := self.days:
                self._library.clear_watched(days)
