"""From a model's name to a local folder that holds its files, downloading them if need be. Needs no torch."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HFValidationError
from huggingface_hub.utils import validate_repo_id

from app.errors import BadInputError, DraftscopeError, first_line
from app.models.hub import layout
from app.models.hub.layout import ADAPTER_CONFIG, CONFIG, VOCABULARIES, WEIGHTS, WEIGHTS_INDEX
from app.models.hub.transfer import DownloadProgress, RemoteFile, transfer
from app.progress import Monitor

_OPTIONAL = (
    layout.GENERATION_CONFIG,
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
)
_VOCABULARY_PARTS = (*VOCABULARIES[1:], "merges.txt", "added_tokens.json")
_ABSENT_STATUSES = (401, 403, 404)  # to those who aren't signed in, the hub answers 401 for a missing model
_FILE_NAME = re.compile(r"\w[\w.=+-]*")


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _refusal(repo: str, error: Exception) -> DraftscopeError | None:
    """The failures that mean the same at any stage of a download."""
    if isinstance(error, DraftscopeError):
        return error
    if _status(error) == 401 and "authorization" in error.response.request.headers:  # type: ignore[attr-defined]
        return BadInputError(
            f"The hub refused your access token when asked for {repo}. It has expired or been revoked. "
            "Sign in again with `hf auth login`, or replace HF_TOKEN if you have set that."
        )
    if isinstance(error, GatedRepoError):
        return BadInputError(
            f"{repo} is gated. Accept its licence on huggingface.co, then sign in with `hf auth login`."
        )
    if constants.is_offline_mode():
        return DraftscopeError(f"{repo} isn't in the local cache, and HF_HUB_OFFLINE forbids downloading it.")
    return None


def _look_up(repo: str, name: str, monitor: Monitor, retry: bool = False) -> RemoteFile | None:
    """None if there is no such file."""
    try:
        url = hf_hub_url(repo, name)
        found = monitor.wait_for(lambda: get_hf_file_metadata(url, retry_on_errors=retry), key=("look up", url))
    except Exception as error:
        if refusal := _refusal(repo, error):
            raise refusal from error
        if (status := _status(error)) in _ABSENT_STATUSES:
            return None
        if status:
            raise DraftscopeError(f"The hub answered with error {status} for {repo}. Try again later.") from error
        raise DraftscopeError(
            f"{repo} isn't in the local cache, and the hub can't be reached ({first_line(error)}). "
            "Check the network connection, or choose a model that is already downloaded."
        ) from error
    commit, etag = found.commit_hash or "", found.etag or ""
    if not (_FILE_NAME.fullmatch(commit) and _FILE_NAME.fullmatch(etag)):
        raise DraftscopeError(
            f"Something other than the hub answered for {repo}. Check the proxy, the network's sign-in or HF_ENDPOINT."
        )
    return RemoteFile(repo, name, commit, etag, found.size)


@contextmanager
def _explaining_failure(file: RemoteFile) -> Iterator[None]:
    try:
        yield
    except DraftscopeError:
        raise
    except Exception as error:
        if refusal := _refusal(file.repo, error):
            raise refusal from error
        if isinstance(error, OSError) and error.errno and error.strerror and not isinstance(error, ConnectionError):
            raise DraftscopeError(f"Can't store {file.repo} in {constants.HF_HUB_CACHE}: {error.strerror}.") from error
        cause = f"error {_status(error)}" if _status(error) else first_line(error)  # not the URL, which is signed
        raise DraftscopeError(
            f"The download of {file.repo} broke off at {file.name} ({cause}). Run again to fetch the rest."
        ) from error


def _download(files: Sequence[RemoteFile], monitor: Monitor) -> list[Path]:
    progress, paths = DownloadProgress(files, monitor), []
    for file in files:
        with _explaining_failure(file):
            paths.append(transfer(file, progress))
    return paths


def download_file(name: str, file: str, monitor: Monitor) -> Path | None:
    """The file's local path, or None if the repository has no such file. Without the hub, a cached copy serves."""
    monitor.report(f"Downloading {name}")
    try:
        remote = _look_up(name, file, monitor)
    except DraftscopeError:
        if isinstance(cached := try_to_load_from_cache(name, file), str):
            return Path(cached)
        raise
    return _download([remote], monitor)[0] if remote else None


def _model_files(name: str, monitor: Monitor) -> list[RemoteFile]:
    """File by file, since some mirrors list nothing. Weights come last, so that a folder which has them is whole."""
    config = _look_up(name, CONFIG, monitor)

    def existing(*files: str) -> list[RemoteFile]:
        return [found for file in files if (found := _look_up(name, file, monitor, retry=True))]

    weights = existing(WEIGHTS) if config else []
    if config and not weights and (index := existing(WEIGHTS_INDEX)):
        shards = layout.shard_names(_download(index, monitor)[0])
        weights = existing(*shards)
        if len(weights) < len(shards):
            raise BadInputError(f"{name} lacks {len(shards) - len(weights)} of the {len(shards)} shards that it lists.")
    pickled = existing(layout.PICKLED_WEIGHTS) if config and not weights else []
    if config and pickled and layout.learned_kind_in(_download([config], monitor)[0].parent):
        weights = pickled
    if config and weights:
        vocabulary = existing(VOCABULARIES[0]) or existing(*_VOCABULARY_PARTS)
        return [config, *existing(*_OPTIONAL), *vocabulary, *weights]
    if adapter := existing(ADAPTER_CONFIG):
        raise layout.adapter_error(name, _download(adapter, monitor)[0])
    if "gguf" in name.lower():
        raise layout.gguf_error(name)
    if config:
        raise BadInputError(f"{name} has no safetensors weights, and pickled ones can run code when loaded.")
    raise BadInputError(f"{name} is neither a folder nor a public model on the hub. Check the spelling.")


def _cached_folder(name: str) -> Path | None:
    config = try_to_load_from_cache(name, CONFIG)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    has_vocabulary = any((folder / file).is_file() for file in VOCABULARIES) or layout.learned_kind_in(folder)
    return folder if has_vocabulary and all(path.is_file() for path in layout.weight_files(folder)) else None


def _local_folder(name: str) -> Path | None:
    """None for a hub name that has yet to be downloaded."""
    path = Path(name).expanduser()
    if name.lower().endswith(".gguf"):
        raise layout.gguf_error(name)
    if path.is_dir():
        return layout.check_folder(path)
    if path.is_file():
        raise BadInputError(f"{name} is a file. Give the folder that holds the model's config.json and weights.")
    try:
        validate_repo_id(name)
    except HFValidationError as error:
        raise BadInputError(f"{name} is neither a folder nor a hub name such as owner/model.") from error
    return _cached_folder(name)


def fetch(name: str, monitor: Monitor) -> Path:
    if folder := _local_folder(name):
        return folder
    monitor.report(f"Downloading {name}")
    return layout.check_folder(_download(_model_files(name, monitor), monitor)[0].parent)


def download_size(name: str, files: Sequence[str] = ()) -> int | None:
    """The bytes still to fetch for a model, or for these files of a repository. It waits for the hub.

    None if that can't be told, in which case loading the model says why.
    """
    try:
        if files:
            found = [_look_up(name, file, Monitor()) for file in files]
            return sum(file.missing_bytes for file in found if file) if all(found) else None
        return 0 if _local_folder(name) else sum(file.missing_bytes for file in _model_files(name, Monitor()))
    except (DraftscopeError, OSError):
        return None
