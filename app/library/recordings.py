"""The bundled recordings of real runs. scripts/remake_recordings.py makes them."""

from pathlib import Path

from app.storage.paths import RESOURCES
from app.trace.file import SUFFIX

TITLES = {
    "code": "Code, easy to guess",
    "story": "A story, hard to guess",
    "sampling": "Sampling",
    "plain": "Plain decoding",
    "mtp": "MTP head, one guess",
    "mtp-deep": "MTP head, three guesses",
    "light": "Draft model, three guesses",
    "lookup": "Lookup on an edit",
    "tree": "A tree of guesses",
    "oracle": "Oracle, the ceiling",
    "blind": "Blind, the floor",
}
OPENING = "code"


def recording_path(name: str) -> Path:
    return RESOURCES / "recordings" / f"{name}{SUFFIX}"
