"""The theme and the size of type that the user has chosen."""

from typing import Any

from psygnal import Signal

from draftscope.app.settings.preferences import Preferences

_SMALLEST, _LARGEST = 0.7, 1.6


class Looks:
    changed = Signal()

    def __init__(self, preferences: Preferences) -> None:
        self._preferences = preferences

    @property
    def theme(self) -> str:
        return self._preferences.theme

    @property
    def zoom(self) -> float:
        return max(_SMALLEST, min(_LARGEST, self._preferences.zoom))

    def set_theme(self, theme: Any) -> None:
        self._preferences.theme = theme
        self.changed.emit()

    def can_zoom(self, change: float) -> bool:
        return _SMALLEST <= round(self.zoom + change, 1) <= _LARGEST

    def change_zoom(self, change: float) -> None:
        self._preferences.zoom = round(self.zoom + change, 1)
        self.changed.emit()
