"""What the window remembers between launches."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from app.errors import DraftscopeError
from app.settings.schema import Settings
from app.storage.files import MEGABYTE, read_text, write_atomically
from app.storage.paths import config_folder

PREFERENCES_VERSION = 2
_RECENT_FILES = 8


class Place(Struct, frozen=True):
    """Where the window was left."""

    run: str = ""  # a bundled recording's name, or a trace file's path
    step: int = 0
    page: str = "watch"
    picture: str = ""
    side: str = ""
    maximized: str = ""
    drawer_open: bool = False
    lab_topic: str = ""
    lessons: tuple[str, ...] = ()  # the files of the lessons that were playing
    lesson_step: int = 0


class Preferences(Struct):
    version: int = PREFERENCES_VERSION
    settings: Settings | None = None
    baseline: bool = True  # race against plain decoding
    theme: Literal["system", "light", "dark"] = "system"
    zoom: float = 1.0
    pace: int = 1
    tour_offered: bool = False
    recent: list[str] = []
    layout: dict[str, bytes] = {}
    reduce_motion: bool = False
    export_folder: str = ""
    model_folders: list[str] = []
    place: Place | None = None

    def remember_file(self, path: Path) -> None:
        name = str(path.resolve())
        self.recent = [name, *(other for other in self.recent if other != name)][:_RECENT_FILES]


def _path() -> Path:
    return config_folder() / "preferences.json"


def load_preferences() -> Preferences:
    """A damaged field falls back to its default, and the others are kept."""
    stored: dict[str, Any] = {}
    with suppress(DraftscopeError, msgspec.DecodeError, RecursionError):
        stored = msgspec.json.decode(read_text(_path(), 8 * MEGABYTE, "preferences"), type=dict)
    sound = {}
    for name, value in stored.items():
        with suppress(msgspec.ValidationError):
            msgspec.convert({name: value}, Preferences)
            sound[name] = value
    return msgspec.convert(sound | {"version": PREFERENCES_VERSION}, Preferences)


def save_preferences(preferences: Preferences) -> None:
    with suppress(OSError, DraftscopeError):  # never a reason to keep the window from closing
        _path().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_path(), msgspec.json.format(msgspec.json.encode(preferences)))
