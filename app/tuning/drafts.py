"""The draft models that are worth trying for a target."""

import os
from contextlib import suppress
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.models.gguf import names
from draftscope.app.models.matching import drafters_for
from draftscope.app.models.registry import is_local, local_models
from draftscope.app.tuning.results import TuneRequest

_MOST_DRAFTS = 5
_LARGEST_SHARE = 0.5  # of the target's size: a larger one can't win


def is_same_model(one: str, other: str) -> bool:
    with suppress(OSError, ValueError):
        return Path(one).expanduser().samefile(Path(other).expanduser())
    return one == other


def draft_models(request: TuneRequest) -> list[str]:
    """The user's own choice, then the smallest others on this machine that have the target's format and tokens."""
    target = request.settings.target.strip()
    given = request.settings.draft_model.strip()
    if not request.find_drafts:
        return [given] if given else []
    gguf = names.opens(target)
    chosen = [given] if given and is_local(given) and (names.opens(given) or not request.llama_server) else []
    beside = Path(target).expanduser().absolute()
    models = local_models([*request.folders, *([beside.parent] if beside.exists() else [])])
    path = str(names.local_path(target) or "") if gguf else target
    size = next((each.bytes for each in models if each.name == target or is_same_model(each.path, path)), None)
    size = size or (os.path.getsize(path) if gguf and path else 0)  # noqa: PTH202
    small = [each for each in models if (each.format == "gguf") == gguf and each.bytes <= _LARGEST_SHARE * size]
    with suppress(BadInputError):  # the target's tokenizer is in no file that can be compared
        found = [each.name for each in drafters_for(target, small)]
        chosen += [name for name in found if not any(is_same_model(name, other) for other in chosen)]
    return chosen[:_MOST_DRAFTS]
