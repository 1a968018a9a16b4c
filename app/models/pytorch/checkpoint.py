"""A model's safetensors files, read one tensor at a time."""

import math
import sys
from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor

from draftscope.app.errors import BadInputError, first_line
from draftscope.app.models.hub.layout import weight_files

# safetensors 0.8 holds the interpreter lock through a pread, which would stall the window.
# Windows, though, charges a mapping's whole file to the process.
_BACKEND = "pread" if sys.platform == "win32" else "mmap"


class Checkpoint:
    """A model's tensors by name, each read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.shapes: dict[str, list[int]] = {}
        self._paths: dict[str, Path] = {}
        for path in weight_files(folder):
            try:
                with safe_open(path, "pt", backend="pread") as file:
                    for name in file.keys():  # noqa: SIM118 (not a dict)
                        self.shapes[name] = file.get_slice(name).get_shape()
                        self._paths[name] = path
            except (SafetensorError, OSError) as error:
                raise BadInputError(
                    f"The weights file {path} is damaged or cut short ({first_line(error)}). "
                    "Delete it and fetch the model again."
                ) from error

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes.values())

    @property
    def stored_bytes(self) -> int:
        return sum(path.stat().st_size for path in set(self._paths.values()))

    def __contains__(self, name: str) -> bool:
        return name in self.shapes

    def mapped(self, name: str) -> Tensor:
        """A view of the file, for copying at once. Each has its own mapping, so its pages go when it does."""
        if name not in self:
            raise BadInputError(f"The weights in {self.folder} lack the tensor {name}.")
        with safe_open(self._paths[name], "pt", backend=_BACKEND) as file:
            tensor: Tensor = file.get_tensor(name)
        return tensor

    def __getitem__(self, name: str) -> Tensor:
        return self.mapped(name).clone()
