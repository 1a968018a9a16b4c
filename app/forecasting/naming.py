"""From a model's name to its shape: a bundled one however it is spelt, or what its config or GGUF header tells."""

import re
from contextlib import suppress
from pathlib import Path

from draftscope.app.analysis.forecast.quantizations import known_quantization, quantized
from draftscope.app.analysis.forecast.shapes import Shape, bundled_shapes
from draftscope.app.analysis.labels import listed, short_name
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.forecasting.memo import once
from draftscope.app.models.hub.format import SAFETENSORS
from draftscope.app.models.hub.layout import CONFIG
from draftscope.app.models.registry import format_of
from draftscope.app.progress import Downloads, Monitor
from draftscope.app.storage.cache import files_stamp

_OWNER = re.compile(r"^\w[\w.-]*/")
_DECORATIONS = re.compile(r"^meta-|([-_ ](instruct|it|chat|base|hf|v0\.\d|2507))+$")
_SERVED = re.compile(r"(.+)[-.:](\w+)(?:\.gguf)?", re.IGNORECASE)  # a file's name, as a server tells it
_SIZE = re.compile(r"(\d{1,4}(?:\.\d{1,2})?) ?([bm])")
_SIZE_UNITS = {"b": 1e9, "m": 1e6}
_ABOUT_THAT_SIZE = 1.15
_LONGEST_NAME = 4096


def _key(name: str) -> str:
    """What is left of a name without its owner, its case, its dashes and the words that don't change its shape."""
    return re.sub(r"[-_ ]", "", _DECORATIONS.sub("", _OWNER.sub("", name.strip()[:200]).lower()))


def _stamp(name: str) -> str:
    """Changes when the file or the folder's config does. It is empty if the name is no path."""
    with suppress(OSError, ValueError, RuntimeError):
        path = Path(name).expanduser()
        return files_stamp([path / CONFIG if (path / CONFIG).is_file() else path])
    return ""


def bundled_named(name: str) -> Shape | None:
    """A file or folder of that name comes first. NAME:QUANT is that shape, quantized."""
    bare, colon, tag = name.strip().partition(":")
    shape = next((each for each in bundled_shapes().values() if _key(each.name) == _key(bare)), None)
    if shape is None or _stamp(name) or (colon and ("/" in bare or not known_quantization(tag))):
        return None
    return quantized(shape, tag) if colon else shape


def is_same_model(one: str, other: str) -> bool:
    bundled = bundled_named(one)
    return one.strip() == other or (bundled is not None and bundled == bundled_named(other))


def _resembling(name: str) -> list[Shape]:
    key = _key(name)
    if size := _SIZE.fullmatch(name.lower()):
        wanted = float(size[1]) * _SIZE_UNITS[size[2]]
        shapes = bundled_shapes().values()
        return [each for each in shapes if 1 / _ABOUT_THAT_SIZE <= wanted / each.parameters <= _ABOUT_THAT_SIZE]
    return [each for each in bundled_shapes().values() if key and key in _key(each.name)]


def _only_resembling(name: str) -> Shape:
    match _resembling(name):
        case [shape]:
            return shape
        case []:
            raise BadInputError(
                f"{name[:100]} is neither a bundled shape, a file nor a hub name such as owner/model. "
                f"These are bundled: {', '.join(bundled_shapes())}."
            )
        case several:
            names = [each.name + (" (a mixture of experts)" if each.experts else "") for each in several]
            raise BadInputError(f"{name} could be {listed(names, 'or')}. Name one of them.")


def _read_shape(name: str, monitor: Monitor) -> Shape | DrafterKind:
    stored_as = format_of(name)
    is_bare_word = not (_stamp(name) or re.search(r"[/\\]|\.json$", name))
    return _only_resembling(name) if stored_as is SAFETENSORS and is_bare_word else stored_as.shape(name, monitor)


def shape_named(name: str, monitor: Monitor) -> Shape | DrafterKind:
    """The kind, if the name is a learned drafter's. At most a config or a header is fetched."""
    name = name.strip()
    if len(name) > _LONGEST_NAME or "\0" in name:
        raise BadInputError("That model's name is too long, or isn't text.")
    return bundled_named(name) or once(("shape", name, _stamp(name)), monitor, lambda: _read_shape(name, monitor))


def _shape_on_disk(name: str) -> Shape | None:
    with suppress(DraftscopeError, OSError, ValueError):
        stored_as = format_of(name)
        if name.strip() and stored_as.location(name):
            found = stored_as.shape(name, Monitor(downloads=Downloads.NONE))
            return found if isinstance(found, Shape) else None
    served = _SERVED.fullmatch(short_name(name).removesuffix(".gguf"))
    return bundled_named(f"{served[1]}:{served[2]}") if served else None


def known_shape(name: str, monitor: Monitor) -> Shape | None:
    """The shape of a model that a run names, if it is bundled or on this machine."""
    if len(name) > _LONGEST_NAME:
        return None
    return bundled_named(name) or once(("on disk", name, _stamp(name)), monitor, lambda: _shape_on_disk(name))
