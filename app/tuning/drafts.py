"""The draft models and the separate MTP heads that are worth trying for a target."""

from contextlib import suppress
from pathlib import Path

from draftscope.app.drafters.mtp import MTP
from draftscope.app.errors import BadInputError
from draftscope.app.models.folders import folders_around
from draftscope.app.models.format import LocalModel
from draftscope.app.models.gguf import names
from draftscope.app.models.gguf.files import open_files
from draftscope.app.models.gguf.heads import mtp_mismatch
from draftscope.app.models.matching import drafters_for
from draftscope.app.models.registry import format_of, is_local, local_models
from draftscope.app.tuning.results import TuneRequest

_MOST_DRAFTS = 5
_LARGEST_SHARE = 0.5  # of the target's size: a larger one can't win


def is_same_model(one: str, other: str) -> bool:
    with suppress(OSError, ValueError):
        return Path(one).expanduser().samefile(Path(other).expanduser())
    return one == other


def _mtp_heads(target: Path, models: list[LocalModel]) -> list[LocalModel]:
    """The smallest separate MTP head that fits a GGUF target, if there is one. One beside the target comes first."""
    heads = (each for each in models if each.drafter == MTP and each.format == "gguf")
    fitting = [each for each in heads if not mtp_mismatch(open_files(target), open_files(Path(each.path)))]
    return sorted(fitting, key=lambda each: (not Path(each.path).is_relative_to(target.parent), each.bytes))[:1]


def given_drafts(request: TuneRequest) -> list[str]:
    """What the user has named. To llama-server, an MTP head's file is a draft model."""
    settings = request.settings
    given = (settings.draft_model.strip(), settings.mtp_head.strip() if request.llama_server else "")
    return list(filter(None, given))


def draft_models(request: TuneRequest) -> list[str]:
    """The user's own choice, then the smallest others on this machine that have the target's format and tokens."""
    target = request.settings.target.strip()
    if not request.find_drafts:
        return given_drafts(request)
    gguf = names.opens(target)
    chosen = [
        each for each in given_drafts(request) if is_local(each) and (names.opens(each) or not request.llama_server)
    ]
    models = local_models([*request.folders, *folders_around(target)])
    path = names.local_path(target) if gguf else None
    found = _mtp_heads(path.absolute(), models) if path and request.llama_server else []
    size = format_of(target).stored_bytes(target)
    small = [each for each in models if (each.format == "gguf") == gguf and each.bytes <= _LARGEST_SHARE * size]
    with suppress(BadInputError):  # the target's tokenizer is in no file that can be compared
        found += drafters_for(target, small)
    by_file = {each.path: each.name for each in reversed(found)}  # Ollama's models can share one
    chosen += [
        each.name
        for each in found
        if by_file[each.path] == each.name and not any(is_same_model(each.name, other) for other in chosen)
    ]
    return chosen[:_MOST_DRAFTS]
