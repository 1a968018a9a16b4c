"""From a model's name to a local folder that holds its files, downloading them if need be."""

import io
from pathlib import Path
from typing import Any

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HFValidationError
from huggingface_hub.utils import validate_repo_id
from tqdm import tqdm

from app.errors import BadInputError, DraftscopeError, first_line
from app.models.pytorch.checkpoint import WEIGHTS, WEIGHTS_INDEX, shard_names, weight_files
from app.progress import Monitor

_CONFIG = "config.json"
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "vocab.json")
_OPTIONAL = ("generation_config.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja")
_VOCABULARY_PARTS = ("tokenizer.model", "vocab.json", "merges.txt", "added_tokens.json")
_ABSENT_STATUSES = (401, 403, 404)


def _cached_folder(name: str) -> Path | None:
    config = try_to_load_from_cache(name, _CONFIG)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    has_vocabulary = any((folder / file).is_file() for file in _VOCABULARIES)
    return folder if has_vocabulary and all(path.is_file() for path in weight_files(folder)) else None


def _check_folder(folder: Path) -> Path:
    if not all(path.is_file() for path in weight_files(folder)):
        if any(folder.glob("*.gguf")):
            raise _gguf_error(str(folder))
        if any(folder.glob("*.bin")) or any(folder.glob("*.pt*")):
            raise BadInputError(
                f"{folder} holds only pickled weights, which can run code when loaded. Convert them to safetensors."
            )
        raise BadInputError(f"{folder} has no weights: {WEIGHTS} or one of its shards is missing.")
    if not (folder / _CONFIG).is_file():
        raise BadInputError(f"{folder} has no {_CONFIG}, so it isn't a transformers model.")
    return folder


def _gguf_error(name: str) -> BadInputError:
    return BadInputError(f"{name} is in llama.cpp's GGUF format. Give the same model's safetensors release instead.")


def _status(error: BaseException | None) -> int | None:
    """Mirrors leave out the hub's error codes, so the client reports their 404 as a network fault."""
    while error is not None:
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return int(status)
        error = error.__cause__
    return None


def download_file(name: str, file: str, monitor: Monitor) -> Path | None:
    """The file's local path, or None if the model has no such file."""

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self.total:
                sizes = f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                monitor.report(f"Downloading {name}: {sizes}", min(1.0, self.n / self.total))

    monitor.report(f"Downloading {name}")
    try:
        return Path(hf_hub_download(name, file, tqdm_class=Bar))
    except GatedRepoError as error:
        raise BadInputError(
            f"{name} is gated. Accept its licence on huggingface.co, then sign in with `hf auth login`."
        ) from error
    except Exception as error:
        if _status(error) in _ABSENT_STATUSES:
            return None
        if isinstance(error, OSError) and error.errno and error.strerror and not isinstance(error, ConnectionError):
            raise DraftscopeError(f"Can't store {name} in {constants.HF_HUB_CACHE}: {error.strerror}.") from error
        if file == _CONFIG:
            raise DraftscopeError(
                f"{name} isn't in the local cache, and the hub can't be reached. "
                "Check the network connection, or choose a model that is already downloaded."
            ) from error
        raise DraftscopeError(
            f"The download of {name} broke off at {file} ({first_line(error)}). Run again to fetch the rest."
        ) from error


def _download_model(name: str, monitor: Monitor) -> Path:
    config = download_file(name, _CONFIG, monitor)
    if config is None:
        if "gguf" in name.lower():
            raise _gguf_error(name)
        raise BadInputError(f"{name} is neither a folder nor a public model on the hub. Check the spelling.")
    for file in _OPTIONAL:
        download_file(name, file, monitor)
    if download_file(name, "tokenizer.json", monitor) is None:
        for file in _VOCABULARY_PARTS:
            download_file(name, file, monitor)
    # Weights come last, so that a folder which has them is known to be whole.
    if download_file(name, WEIGHTS, monitor) is None:
        index = download_file(name, WEIGHTS_INDEX, monitor)
        if index is None:
            raise BadInputError(f"{name} has no safetensors weights, and pickled ones can run code when loaded.")
        for shard in shard_names(index):
            download_file(name, shard, monitor)
    return _check_folder(config.parent)


def fetch(name: str, monitor: Monitor) -> Path:
    path = Path(name).expanduser()
    if name.lower().endswith(".gguf"):
        raise _gguf_error(name)
    if path.is_dir():
        return _check_folder(path)
    if path.is_file():
        raise BadInputError(f"{name} is a file. Give the folder that holds the model's config.json and weights.")
    try:
        validate_repo_id(name)
    except HFValidationError as error:
        raise BadInputError(f"{name} is neither a folder nor a hub name such as owner/model.") from error
    return _cached_folder(name) or _download_model(name, monitor)
