"""A model that Ollama has pulled: its weights, and the layers that its Modelfile put on them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from draftscope.app.errors import BadInputError, first_line
from draftscope.app.settings.messages import Message
from draftscope.app.storage.files import MEGABYTE
from draftscope.app.templates.ollama import MissingRenderer, OllamaTemplate, WithOpening
from draftscope.app.templates.template import ChatTemplate

T = TypeVar("T")

_MEDIA_TYPE = "application/vnd.ollama.image."
_APPLIED = {"model", "adapter", "template", "system", "messages", "params"}
_NOTED = {"projector", "draft"}
_WITHOUT_EFFECT = {"license", "embed"}  # in Ollama too
_MAX_LAYER_BYTES = MEGABYTE
_DEFAULT_TEMPLATE = "{{ .Prompt }}"


class _Layer(Struct, rename="camel"):
    media_type: str = ""
    digest: str = ""


class _Manifest(Struct):
    layers: list[_Layer] | None = None
    config: _Layer = msgspec.field(default_factory=_Layer)


class _Config(Struct):
    renderer: str = ""
    remote_host: str = ""


class _Stops(Struct):
    stop: list[str] | None = None


@dataclass(frozen=True)
class OllamaModel:
    name: str  # as `ollama list` shows it
    weights: Path
    adapters: tuple[Path, ...]
    template: str | None  # in Go's language
    renderer: str  # code in Ollama that writes the prompt, in place of any template
    system: str
    messages: tuple[Message, ...]
    stops: tuple[str, ...]
    notes: tuple[str, ...]  # on what isn't applied

    def chat_template(self, own: ChatTemplate | None) -> ChatTemplate | None:
        """What writes its prompts, given the template in its weights' file."""
        if self.renderer:
            template = own or MissingRenderer(self.name, self.renderer)
        elif self.template is not None:
            template = OllamaTemplate(self.name, self.template)
        elif own or self.system or self.messages:
            template = own or OllamaTemplate(self.name, _DEFAULT_TEMPLATE)
        else:
            return None
        return WithOpening(template, self.system, self.messages)


def served_by_ollama(name: str) -> str:
    return f"--server http://localhost:11434 --target {name}"


def _damaged(name: str, part: str, cause: str) -> BadInputError:
    return BadInputError(f"Can't read the {part} of Ollama's {name}: {cause.rstrip('.')}. Pull or create it again.")


def _read(name: str, part: str, path: Path, limit: int = _MAX_LAYER_BYTES) -> bytes:
    try:
        if not path.is_file():
            raise _damaged(name, part, f"there is no file {path}")
        if path.stat().st_size > limit:
            raise _damaged(name, part, f"it is larger than {limit // MEGABYTE} MB")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise _damaged(name, part, first_line(error)) from error


def _decoded(name: str, part: str, data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise _damaged(name, part, first_line(error)) from error


def _check_layers(name: str, kinds: set[str], config: _Config) -> None:
    if config.remote_host:
        problem = "runs on another machine, and has no weights here"
    elif "tensor" in kinds:
        problem = "is stored as tensors for Ollama's own engine, and not as a GGUF file"
    elif unknown := sorted(kinds - _APPLIED - _NOTED - _WITHOUT_EFFECT):
        problem = f"has a layer of the kind `{unknown[0][:60]}`, which Draftscope can't apply"
    elif "model" not in kinds:
        raise _damaged(name, "manifest", "it names no weights")
    else:
        return
    raise BadInputError(f"Ollama's {name} {problem}. Run it in Ollama: {served_by_ollama(name)}")


def _notes(layers: dict[str, list[Path]], parameters: dict[str, Any], renderer: str) -> list[str]:
    notes = []
    if renderer:
        notes.append(
            f"Ollama's built-in renderer `{renderer[:60]}` is replaced by the chat template in the model's file, "
            "so the prompt may differ from Ollama's."
        )
    if values := [f"{key[:40]} = {json.dumps(value)[:20]}" for key, value in parameters.items() if key != "stop"]:
        notes.append(f"Only the run's own settings apply, not its parameters in Ollama ({', '.join(values[:24])}).")
    if "projector" in layers:
        notes.append("Its projector for pictures and sound isn't loaded, since a prompt here is text.")
    if "draft" in layers:
        notes.append(f"Its drafter in Ollama is used only if it is given as the draft model: {layers['draft'][-1]}")
    return notes


def read_manifest(name: str, path: Path) -> OllamaModel:
    """Refuses a model with a layer that is damaged or can't be applied. As in Ollama, the last of a kind counts."""
    manifest = _decoded(name, "manifest", _read(name, "manifest", path, 16 * MEGABYTE), _Manifest)

    def blob(layer: _Layer) -> Path:
        return path.parents[4] / "blobs" / Path(layer.digest.replace(":", "-")).name

    layers: dict[str, list[Path]] = {}
    for layer in manifest.layers or ():
        kind = layer.media_type.removeprefix(_MEDIA_TYPE)
        layers.setdefault("template" if kind == "prompt" else kind, []).append(blob(layer))

    def content(kind: str, otherwise: bytes = b"") -> bytes:
        return _read(name, f"{kind} layer", layers[kind][-1]) if kind in layers else otherwise

    stored_config = _read(name, "config", blob(manifest.config)) if manifest.config.digest else b"{}"
    config = _decoded(name, "config", stored_config, _Config)
    _check_layers(name, set(layers), config)
    stored_parameters = content("params", b"{}")
    parameters = _decoded(name, "params layer", stored_parameters, dict[str, Any])
    return OllamaModel(
        name,
        weights=layers["model"][-1],
        adapters=tuple(layers.get("adapter", ())),
        template=content("template").decode(errors="replace") if "template" in layers else None,
        renderer=config.renderer,
        system=content("system").decode(errors="replace"),
        messages=_decoded(name, "messages layer", content("messages", b"[]"), tuple[Message, ...]),
        stops=tuple(filter(None, _decoded(name, "params layer", stored_parameters, _Stops).stop or ())),
        notes=tuple(_notes(layers, parameters, config.renderer)),
    )
