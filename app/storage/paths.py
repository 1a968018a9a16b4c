"""Where Draftscope keeps things. DRAFTSCOPE_HOME moves all that it writes into one folder."""

import os
from pathlib import Path

import platformdirs

RESOURCES = Path(__file__).resolve().parents[2] / "resources"


def _folder(name: str, default: Path) -> Path:
    home = os.environ.get("DRAFTSCOPE_HOME")
    return Path(home) / name if home else default


def cache_folder() -> Path:
    return _folder("cache", platformdirs.user_cache_path("draftscope"))


def config_folder() -> Path:
    return _folder("config", platformdirs.user_config_path("draftscope"))


def data_folder() -> Path:
    return _folder("data", platformdirs.user_data_path("draftscope"))
