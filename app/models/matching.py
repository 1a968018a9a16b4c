"""Which models fit this machine and each other, from their files alone. Nothing is loaded or downloaded."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import cast

import psutil

from draftscope.app.decoding.model import Vocabulary
from draftscope.app.errors import BadInputError
from draftscope.app.models.backend import LocalModel
from draftscope.app.models.gguf import names
from draftscope.app.models.gguf.files import open_files
from draftscope.app.models.gguf.header import read_header
from draftscope.app.models.gguf.stores import hub_snapshots
from draftscope.app.models.hub.cache import learned_drafter
from draftscope.app.models.hub.layout import learned_kind_in
from draftscope.app.models.learned.config import read_learned_config, read_target_shape
from draftscope.app.models.learned.finding import bundled_drafters_named_for

_CACHE_SHARE = 0.1  # of the weights, for a run's caches
_RUNTIME_BYTES = 600_000_000  # torch and the window
_ADDED_KINDS = (2, 3, 4, 5)  # GGUF's unknown, control, user-defined and unused tokens


@dataclass(frozen=True)
class _Spelling:
    """As much of a `Vocabulary` as it takes to compare two."""

    entries: dict[int, str]
    added: set[int]

    @property
    def size(self) -> int:
        return len(self.entries)


def fits_in_memory(model: LocalModel) -> bool:
    """In what is free now, with the models that this app holds counted as free, since a new choice replaces them."""
    app = psutil.Process()
    ours = 0
    for process in (app, *app.children()):
        with suppress(psutil.Error):
            memory = process.memory_info()
            ours += memory.rss - getattr(memory, "shared", 0)  # mapped files count as available already
    return bool(model.bytes * (1 + _CACHE_SHARE) + _RUNTIME_BYTES <= psutil.virtual_memory().available + ours)


def _from_json(path: Path) -> _Spelling:
    stored = json.loads(path.read_bytes())
    whole = path.name == "tokenizer.json"
    vocabulary = stored["model"]["vocab"] if whole else stored
    added = {token["id"]: token["content"] for token in stored.get("added_tokens", [])} if whole else {}
    if isinstance(vocabulary, list):  # a unigram model's pieces and scores
        vocabulary = {piece: token for token, (piece, _) in enumerate(vocabulary)}
    return _Spelling({token: text for text, token in vocabulary.items()} | added, set(added))


@lru_cache(maxsize=4)
def _read_spelling(path: Path, gguf: bool, changed: int) -> _Spelling:
    if not gguf:
        return _from_json(path)
    header = read_header(path)
    added = {token for token, kind in enumerate(header.items("tokenizer.ggml.token_type")) if kind in _ADDED_KINDS}
    return _Spelling(dict(enumerate(header.items("tokenizer.ggml.tokens"))), added)


def location(name: str) -> Path | None:
    """Of the GGUF file or the folder."""
    if names.opens(name):
        path = names.local_path(name)
        return open_files(path).header.path if path else None
    with suppress(OSError, ValueError, RuntimeError, NotImplementedError):
        folder = Path(name).expanduser()
        return folder if folder.is_dir() else next((snapshot for _, snapshot in hub_snapshots(name)), None)
    return None


def _spelling(name: str) -> _Spelling | None:
    if (place := location(name)) is None:
        return None
    gguf = place.is_file()
    for path in [place] if gguf else [place / "tokenizer.json", place / "vocab.json"]:
        if path.is_file():
            try:
                return _read_spelling(path, gguf, path.stat().st_mtime_ns)
            except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
                raise BadInputError(f"Can't read the tokenizer in {path}.") from error
    return None


def _learned_mismatch(target_name: str, folder: Path) -> str | None:
    config = read_learned_config(folder)
    if names.opens(target_name):
        return "It reads its target's inner layers, which a GGUF target doesn't give here."
    shape = read_target_shape(place) if (place := location(target_name)) else None
    differences = config.differences(shape) if shape else []
    return f"It was made for a target with {'; '.join(differences)}." if differences else None


def mismatch(target_name: str, draft_name: str) -> str | None:
    """Why the one can't draft for the other. None also where only a download or a load could tell."""
    try:
        if (place := location(draft_name.strip())) and learned_kind_in(place):
            return _learned_mismatch(target_name.strip(), place)
        target = _spelling(target_name.strip())
        draft = _spelling(draft_name.strip())
    except BadInputError as error:
        return str(error)
    if target is None or draft is None:
        return None
    difference = Vocabulary.difference(cast(Vocabulary, target), cast(Vocabulary, draft))
    return f"Its tokenizer isn't the target's: {difference}." if difference else None


def bundled_for(target_name: str) -> list[LocalModel]:
    found = (learned_drafter(str(folder), folder) for folder in bundled_drafters_named_for(target_name))
    return [model for model in found if model]


def drafters_for(target_name: str, models: Iterable[LocalModel]) -> list[LocalModel]:
    """Those that are known to have the target's tokens or to be made for its shape, the smallest first."""
    place = location(target_name)
    if place is None or _spelling(target_name) is None:
        raise BadInputError(f"{target_name} isn't a model on this machine with a tokenizer to compare.")
    others = (model for model in models if Path(model.path).resolve() != place.resolve())
    fitting = [
        model for model in others if not mismatch(target_name, model.path) and (model.drafter or _spelling(model.path))
    ]
    return sorted(fitting, key=lambda model: model.bytes)
