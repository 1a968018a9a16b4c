"""The learned drafters that come with Draftscope."""

from pathlib import Path

from draftscope.app.models.hub.layout import CONFIG
from draftscope.app.models.learned.config import LearnedConfig, read_learned_config
from draftscope.app.storage.paths import RESOURCES

BUNDLED = RESOURCES / "heads"


def bundled_drafters() -> dict[Path, LearnedConfig]:
    return {path.parent: read_learned_config(path.parent) for path in sorted(BUNDLED.glob(f"*/{CONFIG}"))}


def bundled_drafters_named_for(target: str) -> list[Path]:
    """The bundled drafters for a target, by its name, since only loading it gives its fingerprint."""
    name = Path(target).name.lower()
    return [folder for folder, config in bundled_drafters().items() if Path(config.trained_for).name.lower() == name]


def bundled_drafter(kind: str, fingerprint: str) -> Path | None:
    configs = bundled_drafters().items()
    return next((at for at, each in configs if (each.kind, each.draftscope.fingerprint) == (kind, fingerprint)), None)
