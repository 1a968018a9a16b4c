"""From a model's name to its GGUF file: a path, REPO:QUANT on the hub, or a name that Ollama has pulled."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from draftscope.app.errors import BadInputError, DraftscopeError, first_line
from draftscope.app.models.gguf.files import part_names
from draftscope.app.models.gguf.header import MAGIC
from draftscope.app.models.gguf.stores import ollama_models
from draftscope.app.models.hub.snapshots import hub_snapshots
from draftscope.app.progress import Monitor

SUFFIX = ".gguf"

_ON_HUB = re.compile(r"(?:hf\.co/)?(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w./-]*))?")
_DEFAULT_QUANTIZATIONS = ("Q4_K_M", "Q8_0")  # as llama.cpp's -hf
_COMPANION = re.compile(r"mmproj|imatrix|^(mtp|dflash|eagle3|dspark)-")
_SHOWN = 8


def is_gguf_name(name: str) -> bool:
    return name.lower().endswith(SUFFIX)


def _on_hub(name: str) -> tuple[str, str] | None:
    """The repository, and the quantization or file that is asked of it."""
    match = _ON_HUB.fullmatch(name)
    if match and (match[2] or match[1].lower().endswith(("-gguf", "_gguf"))):
        return match[1], match[2] or ""
    return None


def _models_among(files: Iterable[str]) -> list[str]:
    models = (file for file in files if is_gguf_name(file) and not _COMPANION.search(file.rpartition("/")[2]))
    return sorted({part_names(file)[0] for file in models})


def _choose(files: Iterable[str], wanted: str, otherwise_any: bool = True) -> str | None:
    models = _models_among(files)
    if is_gguf_name(wanted):
        return next((file for file in models if file == part_names(wanted)[0]), None)
    for quantization in [wanted] if wanted else _DEFAULT_QUANTIZATIONS:
        for file in models:
            if re.search(rf"(^|[-./]){re.escape(quantization)}[.-]", file, re.IGNORECASE):
                return file
    return models[0] if models and otherwise_any and not wanted else None


def _in_folder(folder: Path) -> list[str]:
    """The GGUF models in a folder that holds no other."""
    names = [path.name for path in folder.iterdir()]
    return [] if any(name.endswith(".safetensors") for name in names) else _models_among(names)


def _expanded(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for an unknown user)


def opens(name: str) -> bool:
    path = _expanded(name)
    with suppress(OSError, ValueError):
        if path.is_dir():
            return bool(_in_folder(path))
        if path.is_file() and not is_gguf_name(name):
            with path.open("rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return is_gguf_name(name) or _on_hub(name) is not None or (":" in name and name in ollama_models())


def local_path(name: str) -> Path | None:
    """The model's file, or None if it would have to be downloaded."""
    path = _expanded(name)
    on_hub = _on_hub(name)
    if os.path.isdir(path):  # noqa: PTH112 (pathlib's raises for a name that is too long)
        models = _in_folder(path)
        if len(models) != 1:
            raise BadInputError(f"{path} holds several GGUF models: {', '.join(models[:_SHOWN])}. Choose one of them.")
        return path / models[0]
    if ":" in name and (pulled := ollama_models().get(name)):
        return pulled
    if on_hub is None or os.path.exists(path):  # noqa: PTH110
        return path
    for _, snapshot in hub_snapshots(on_hub[0]):
        file = _choose((each.relative_to(snapshot).as_posix() for each in snapshot.rglob("*")), on_hub[1])
        if file and all((snapshot / part).is_file() for part in part_names(file)):
            return snapshot / file
    return None


def _listed_choice(repo: str, wanted: str) -> str:
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HFValidationError

    from draftscope.app.models.hub.refusals import refusal, status_of

    try:
        files = HfApi().list_repo_files(repo)
    except Exception as error:
        if refused := refusal(repo, error):
            raise refused from error
        if isinstance(error, HFValidationError) or status_of(error) in (401, 404):
            raise BadInputError(f"{repo} isn't a public repository on the hub. Check the spelling.") from error
        raise DraftscopeError(
            f"{repo} isn't in the local cache, and the hub didn't list its files ({first_line(error)}). "
            f"Check the network connection, or name the file itself, as in {repo}:FILE.gguf."
        ) from error
    if file := _choose(files, wanted):
        return file
    if models := _models_among(files):
        more = ", and more" if len(models) > _SHOWN else ""
        raise BadInputError(f"{repo} has no {wanted}. It has {', '.join(models[:_SHOWN])}{more}.")
    raise BadInputError(f"{repo} has no GGUF model. For its safetensors, leave out the colon and what follows.")


def _hub_files(name: str, monitor: Monitor) -> tuple[str, list[str]]:
    repo, wanted = _on_hub(name) or ("", "")
    if is_gguf_name(wanted):
        return repo, part_names(wanted)
    return repo, part_names(monitor.wait_for(lambda: _listed_choice(repo, wanted), key=("list", name)))


def download_size(name: str, monitor: Monitor) -> int:
    from draftscope.app.models.hub.download import missing_bytes

    return 0 if local_path(name) else missing_bytes(*_hub_files(name, monitor), monitor)


def fetch(name: str, monitor: Monitor) -> Path:
    if path := local_path(name):
        return path
    from draftscope.app.models.hub.download import download_file, missing_bytes

    monitor.report(f"Looking for {name}")
    repo, parts = _hub_files(name, monitor)
    missing_bytes(repo, parts, monitor)  # so that no part is fetched if another can't be
    paths = [download_file(repo, part, monitor) for part in parts]
    return paths[0]
