"""The folder of a job's unfinished work, and the check that it belongs to this job."""

from contextlib import suppress
from pathlib import Path

import msgspec

from draftscope.app.errors import BadInputError
from draftscope.app.models.learned.card import CARD_FILE, HeadCard, read_card
from draftscope.app.storage.files import write_atomically
from draftscope.app.storage.notices import notices
from draftscope.app.storage.privacy import private_folder
from draftscope.app.training.recipe import Recipe
from draftscope.app.training.request import HEAD_LABELS

README_FILE = "README.md"


def _started_card(out: Path, work: Path, recipe: Recipe) -> HeadCard:
    try:
        return read_card(work)
    except BadInputError as error:
        with suppress(BadInputError):
            card = recipe.read_card(out)
            notices.warning("%s is damaged, so it is copied from the finished head.", work / CARD_FILE)
            write_atomically(work / CARD_FILE, msgspec.json.encode(card))
            return card
        raise BadInputError(
            f"{work / CARD_FILE} is damaged or too new, so the saved work can't be matched to a target. "
            f"Delete {work} to start again, or choose another folder."
        ) from error


def _identity(card: HeadCard) -> tuple[object, ...]:
    return card.kind, card.fingerprint, card.shape, card.data


def claim_folder(out: Path, card: HeadCard, recipe: Recipe) -> Path:
    work = out / "work"
    if (work / CARD_FILE).exists():
        started = _started_card(out, work, recipe)
        if _identity(started) != _identity(card):
            raise BadInputError(
                f"{out} holds a job for {started.target} ({HEAD_LABELS.get(started.kind, started.kind)} of width "
                f"{started.shape.width}, on {started.data}). Resume it with the same options, or choose another folder."
            )
    elif taken := next((name for name in (*recipe.files, README_FILE) if (out / name).exists()), None):
        raise BadInputError(f"{out} already holds a head or a model ({taken}). Choose another folder.")
    else:
        private_folder(work)  # it will hold the prompts and their answers
        write_atomically(work / CARD_FILE, msgspec.json.encode(card))
    return work
