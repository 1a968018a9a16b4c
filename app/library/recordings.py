"""The bundled recordings of real runs. scripts/make_recordings.py makes them, and a released one never changes."""

from pathlib import Path

from draftscope.app.storage.paths import RESOURCES
from draftscope.app.trace.file import SUFFIX

TITLES = {
    "sky": "Why the sky is blue",
    "sky-plain": "The sky, without guesses",
    "sky-one": "The sky, one guess a round",
    "sky-sampled": "The sky, sampled",
    "sky-tree": "The sky, a tree of guesses",
    "sky-mtp": "The sky, with an MTP head",
    "sky-oracle": "The sky, with perfect guesses",
    "sky-blind": "The sky, with blind guesses",
    "spelling": "Correcting spelling, with lookup",
    "ways-lookup": "Five ways: lookup",
    "ways-model": "Five ways: a draft model",
    "ways-mtp": "Five ways: an MTP head",
    "ways-eagle3": "Five ways: an EAGLE-3 head",
    "losing": "A drafter that loses",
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
# The ones that the menus list, by what each shows. The others are there for the lessons that name them.
LISTED = {
    "sky": "A draft model, greedy",
    "sky-sampled": "A draft model, sampling",
    "sky-mtp": "An MTP head",
    "ways-eagle3": "An EAGLE-3 head",
    "spelling": "Lookup, which copies from the prompt",
    "sky-tree": "A tree of guesses",
    "code": "Code, which is easy to guess",
    "losing": "A drafter that makes it slower",
}
OPENING = "sky"


def recording_path(name: str) -> Path:
    return RESOURCES / "recordings" / f"{name}{SUFFIX}"
