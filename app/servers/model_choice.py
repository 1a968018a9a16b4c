"""Which of a server's models a run is for. A wrong guess can make the server unload the one that is in use."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from draftscope.app.analysis.labels import one_line
from draftscope.app.errors import BadInputError
from draftscope.app.servers.listing import ListedModel

_MOST_NAMED = 30
_LONGEST_NAME = 200
_HOW_TO_NAME = "Name one with --target, or under Connect to a server in the window."


class ModelChoice(NamedTuple):
    """A listed model, and the name to ask for it by. An alias stays, since a proxy may tie settings to it."""

    model: ListedModel
    name: str
    notes: tuple[str, ...] = ()


def _plain(name: str) -> str:
    return name.lower().removesuffix(":latest")


def _file_stem(name: str) -> str:
    return _plain(name).replace("\\", "/").rpartition("/")[2].removesuffix(".gguf")


def _is_path_of(wanted: str, name: str) -> bool:
    """Whether the server lists by its file's name alone a model that was named by its path."""
    return wanted.lower().endswith(".gguf") and _file_stem(wanted) == _plain(name).removesuffix(".gguf")


# From the strictest. Only a listed name is shortened, so one owner's model never passes for another's.
_MATCHES: tuple[Callable[[str, str], bool], ...] = (
    lambda wanted, name: wanted == name,
    lambda wanted, name: _plain(wanted) == _plain(name),
    lambda wanted, name: _plain(wanted).removesuffix(".gguf") == _file_stem(name) or _is_path_of(wanted, name),
    lambda wanted, name: wanted.lower() in (name.lower().rpartition(":")[0], _file_stem(name).rpartition(":")[0]),
)


def matching(models: Sequence[ListedModel], wanted: str, exactly: bool = False) -> list[ModelChoice]:
    """The models that a name stands for, by the strictest reading that finds any."""
    for matches in _MATCHES[:1] if exactly else _MATCHES:
        by_id = [ModelChoice(model, model.id) for model in models if matches(wanted, model.id)]
        by_alias = {
            model.id: ModelChoice(model, alias) for model in models for alias in model.aliases if matches(wanted, alias)
        }
        if found := by_id or list(by_alias.values()):
            return found
    return []


def _shown(name: str) -> str:
    return one_line(name[:_LONGEST_NAME])


def _names(models: Sequence[ListedModel]) -> str:
    ordered = sorted(models, key=lambda model: model.state != "loaded")
    marked = any(model.state == "unloaded" for model in models)
    names = [_shown(model.id) + (" (loaded)" if marked and model.state == "loaded" else "") for model in ordered]
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def on_offer(models: Sequence[ListedModel]) -> str:
    return f"It lists {_names([model for model in models if model.generates] or models)}."


def named_model(models: Sequence[ListedModel], wanted: str, takes_unlisted: bool) -> ModelChoice:
    found = matching(models, wanted, exactly=takes_unlisted)
    if len(found) > 1:
        names = _names([choice.model for choice in found])
        raise BadInputError(f"{_shown(wanted)} could be any of the server's {names}. Give the whole name.")
    if found:
        return found[0]
    if takes_unlisted or not models:
        return ModelChoice(ListedModel(wanted), wanted)
    raise BadInputError(f"The server has no model {_shown(wanted)}. {on_offer(models)}")


def default_model(models: Sequence[ListedModel]) -> ModelChoice:
    """The model for a run that names none: the only one, or one that is loaded already."""
    candidates = [model for model in models if model.generates] or list(models) or [ListedModel("")]
    if len(candidates) == 1:
        return ModelChoice(candidates[0], candidates[0].id)
    loaded = [model for model in candidates if model.state == "loaded"]
    loaded = loaded or [model for model in candidates if model.state == "loading"]
    if not loaded:
        told = any(model.state for model in candidates)
        problem = "has none of its models loaded" if told else "doesn't say which of its models is loaded"
        raise BadInputError(f"The server {problem}. {on_offer(candidates)} {_HOW_TO_NAME}")
    first, *others = loaded
    note = f"No model was named, so {_shown(first.id)} ran. The server has also loaded {_names(others)}."
    return ModelChoice(first, first.id, (note,) if others else ())
