"""The hub's own format: a folder with a config, a tokenizer and safetensors weights."""

import json
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from draftscope.app.analysis.forecast.shapes import Shape
from draftscope.app.analysis.labels import short_name
from draftscope.app.decoding.model import Vocabulary
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.drafters.registry import kind_of_config
from draftscope.app.errors import BadInputError
from draftscope.app.models.format import Format, LocalModel, Spelling
from draftscope.app.models.hub import finding
from draftscope.app.models.hub.layout import CONFIG, learned_kind_in, read_config, read_fields
from draftscope.app.models.hub.shape import config_shape
from draftscope.app.models.hub.snapshots import hub_snapshots
from draftscope.app.progress import Monitor


@lru_cache(maxsize=4)
def _read_spelling(path: Path, changed: int) -> Spelling:
    stored = json.loads(path.read_bytes())
    whole = path.name == "tokenizer.json"
    vocabulary = stored["model"]["vocab"] if whole else stored
    added = {token["id"]: token["content"] for token in stored.get("added_tokens", [])} if whole else {}
    if isinstance(vocabulary, list):  # a unigram model's pieces and scores
        vocabulary = {piece: token for token, (piece, _) in enumerate(vocabulary)}
    return Spelling({token: text for text, token in vocabulary.items()} | added, set(added))


def _folder_name(folder: Path) -> str:
    """In the hub's cache a folder is named after a commit, so there it is the repository's name."""
    folder = folder.resolve()
    return folder.parent.parent.name.rpartition("--")[2] if folder.parent.name == "snapshots" else folder.name


class Safetensors(Format):
    """The hub's format. Its client is slow to import, so only the methods that need it import `download`."""

    label = "safetensors"

    def opens(self, name: str) -> bool:
        return True  # it is asked last, and says what is wrong with a name that it can't open

    def location(self, name: str) -> Path | None:
        with suppress(OSError, ValueError, RuntimeError, NotImplementedError):
            folder = Path(name).expanduser()
            return folder if folder.is_dir() else next((snapshot for _, snapshot in hub_snapshots(name)), None)
        return None

    def is_local(self, name: str) -> bool:
        from draftscope.app.models.hub import download

        return download.is_local(name)

    def stored_bytes(self, name: str) -> int:
        folder = Path(name).expanduser()
        folders = [folder] if folder.is_dir() else [snapshot for _, snapshot in hub_snapshots(name)]
        return max((sum(file.stat().st_size for file in each.glob("*.safetensors")) for each in folders), default=0)

    def missing_bytes(self, name: str, monitor: Monitor) -> int:
        from draftscope.app.models.hub import download

        return download.preview(name, monitor).missing_bytes

    def learned_kind(self, name: str, monitor: Monitor) -> DrafterKind | None:
        from draftscope.app.models.hub import download

        return learned_kind_in(download.config_folder(name, monitor))

    def shape(self, name: str, monitor: Monitor) -> Shape | DrafterKind:
        """The name may also be that of the config itself."""
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for an unknown user)
        if os.path.isdir(path):  # noqa: PTH112 (and for a name that is too long)
            fields = read_fields(path)
            name = _folder_name(path)
        elif path.suffix.lower() == ".json":
            fields = read_config(path)
            name = _folder_name(path.parent) if path.name == CONFIG else path.stem
        elif os.path.exists(path):  # noqa: PTH110
            raise BadInputError(f"{name} is neither a GGUF file nor a {CONFIG}.")
        else:
            from draftscope.app.models.hub import download

            fields = read_config(download.config_file(name, monitor))
        return kind_of_config(fields) or config_shape(short_name(name), fields)

    def tokenizer(self, name: str, monitor: Monitor) -> tuple[Vocabulary, frozenset[int]]:
        from draftscope.app.models.hub import download
        from draftscope.app.models.hub.tokenizer import HubVocabulary, quieten_transformers

        folder = download.preview(name, monitor).folder
        quieten_transformers()
        vocabulary = HubVocabulary(name, folder)
        return vocabulary, frozenset(vocabulary.end_tokens)

    def spelling(self, location: Path) -> Spelling | None:
        path = next(filter(Path.is_file, (location / "tokenizer.json", location / "vocab.json")), None)
        return _read_spelling(path, path.stat().st_mtime_ns) if path else None

    def stored_models(self) -> list[LocalModel]:
        return finding.cached_models()

    def models_in(self, folder: Path) -> list[LocalModel]:
        return finding.models_in(folder)


SAFETENSORS = Safetensors()
