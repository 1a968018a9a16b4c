"""What a first load has to do that needs no weights. Telling what is left needs no torch."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import draftscope.app.kernels.compiled  # noqa: F401 (it says where the compiled kernels are kept)
from draftscope.app.drafters.registry import kind_named
from draftscope.app.errors import DraftscopeError
from draftscope.app.models.gguf.format import GGUF
from draftscope.app.models.gguf.opening import open_local
from draftscope.app.models.gguf.tensors import BLOCK_SIZES
from draftscope.app.models.hub.format import SAFETENSORS
from draftscope.app.models.hub.layout import CONFIG
from draftscope.app.progress import Monitor, Stage
from draftscope.app.settings.schema import Settings
from draftscope.app.storage import measurements
from draftscope.app.storage.cache import CacheEntry, DiskCache

_USUAL_TYPE = "BF16"  # of a checkpoint, and of the probe
_CONFIG_TYPES = {"float16": "F16", "float32": "F32"}
# Some matrices get more bits, and those that aren't a multiple of 256 wide, as in small models, get blocks of 32.
_ALSO_USED = {"Q4_K": ("Q6_K", "Q5_0", "Q8_0"), "Q5_K": ("Q6_K",), "Q4_0": ("Q6_K",), "Q5_0": ("Q6_K",)}
_QUANTIZATION = re.compile(r"Q[456]_K|Q[458]_0|B?F16|F32")


def _checkpoint_type(name: str) -> str:
    with suppress(OSError, ValueError, AttributeError, TypeError):
        if folder := SAFETENSORS.location(name):
            config = json.loads((folder / CONFIG).read_bytes())
            return _CONFIG_TYPES.get(config.get("dtype") or config.get("torch_dtype"), _USUAL_TYPE)
    return _USUAL_TYPE


def _gguf_types(name: str) -> set[str]:
    """Before the download, those that a file of this name usually has."""
    if model := open_local(name):
        return {each.type for each in model.files.tensors.values() if len(each.shape) == 2} & set(BLOCK_SIZES)
    main = [*_QUANTIZATION.findall(name.upper()), "Q4_K"][0]
    return {main, *_ALSO_USED.get(main, ())}


def weight_types(settings: Settings, names: Sequence[str]) -> list[str]:
    """The types that these models' matrices will have on the compiled kernels, as far as that can be told ahead."""
    types: set[str] = set()
    if GGUF.opens(names[0]):  # beside another format, a GGUF draft may well run on another back end
        types.update(*(_gguf_types(name) for name in names if GGUF.opens(name)))
    elif _probes(settings, names):
        types.add(_checkpoint_type(names[0]))
    if _probes(settings, names):
        types.add(_USUAL_TYPE)
        if settings.draft_int8 and kind_named(settings.drafter).weights and not GGUF.opens(names[-1]):
            types.add("int8")
    return sorted(types)


def _probes(settings: Settings, names: Sequence[str]) -> bool:
    on_cpu = settings.device in ("auto", "cpu") and settings.kernels not in ("stock", "portable")
    return on_cpu and not all(map(GGUF.opens, names))


def _compiled(kind: str) -> CacheEntry[bool]:
    """A note that a type's kernels are there. It is kept among them, so that it goes when they do."""
    notes = DiskCache(Path(os.environ["NUMBA_CACHE_DIR"]) / "types", bool)
    return notes.entry((kind, measurements.processor_name()))


def _on_cpu(settings: Settings, names: Sequence[str]) -> bool:
    from draftscope.app.models.pytorch.devices import choose_device

    return GGUF.opens(names[0]) or choose_device(settings.device).type == "cpu"


def _read_tokenizers(names: Sequence[str], monitor: Monitor) -> None:
    from draftscope.app.models.pytorch.loading import open_source

    for name in names:
        if not GGUF.opens(name) and SAFETENSORS.is_local(name):
            with suppress(DraftscopeError):  # it is a learned drafter, or the load will say what is wrong
                open_source(name, monitor, lean_on_cpu=True)


def _compile(settings: Settings, names: Sequence[str], types: Sequence[str], monitor: Monitor) -> None:
    if _on_cpu(settings, names):
        from draftscope.app.models.pytorch.rehearsal import compile_kernels

        compile_kernels(types, monitor)
    else:
        measurements.taken(measurements.PROBED).write(True)  # nor is there anything to probe
    for kind in types:
        _compiled(kind).write(True)


def _probe(settings: Settings, names: Sequence[str], monitor: Monitor) -> None:
    from draftscope.app.models.pytorch.probe import probe_when_quiet

    if _on_cpu(settings, names):
        probe_when_quiet(monitor)
    else:
        measurements.taken(measurements.PROBED).write(True)


def first_steps(settings: Settings, names: Sequence[str]) -> dict[Stage, Callable[[Monitor], None]]:
    """Those that are left, in the order in which a helper should take them. A run compiles while it reads."""
    steps: dict[Stage, Callable[[Monitor], None]] = {}
    if types := [kind for kind in weight_types(settings, names) if not _compiled(kind).read()]:
        steps[Stage.COMPILING] = partial(_compile, settings, names, types)
    if _probes(settings, names) and not measurements.taken(measurements.PROBED).read():
        steps[Stage.PROBING] = partial(_probe, settings, names)
    return {Stage.LOADING: partial(_read_tokenizers, names), **steps} if steps else {}
