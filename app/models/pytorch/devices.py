"""Choosing a device, describing it, and how much of its memory is free."""

import ctypes
import shutil
import sys
from contextlib import suppress

import psutil
import torch

from draftscope.app.errors import BadInputError
from draftscope.app.storage.measurements import processor_name


def is_present(kind: str) -> bool:
    return kind == "cpu" or bool(torch.cuda.is_available() if kind == "cuda" else torch.backends.mps.is_available())


def missing_cuda_advice() -> str:
    """Advice for a torch without CUDA beside NVIDIA's driver, which is what PyPI gives on Windows."""
    if torch.version.cuda or not shutil.which("nvidia-smi"):
        return ""
    return "This torch is built without CUDA. Get one with it from https://pytorch.org/get-started/locally/."


def choose_device(choice: str) -> torch.device:
    if choice == "auto":
        return torch.device(next(filter(is_present, ("cuda", "mps", "cpu"))))
    if not is_present(choice):
        advice = missing_cuda_advice() if choice == "cuda" else ""
        raise BadInputError(
            f"torch {torch.__version__} finds no {choice} device here. Choose auto or cpu. {advice}".rstrip()
        )
    return torch.device(choice)


def try_device(device: torch.device) -> None:
    """Raises if torch lists the device but can't use it, as with a GPU that is older or newer than its kernels."""
    (torch.ones(1, device=device) + 1).item()


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        with suppress(RuntimeError):  # a broken driver lists a GPU that it can't open
            return torch.cuda.get_device_name(device)
    return f"{torch.get_num_threads()} cores of {processor_name()}" if device.type == "cpu" else device.type.upper()


def machine_description(device: torch.device) -> str:
    return f"{device_name(device)}, torch {torch.__version__.partition('+')[0]}"


def release_freed_memory(device: torch.device) -> None:
    """Gives freed memory back. Allocators keep what an unloaded model held, where it would count as taken."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
    elif device.type == "mps":
        torch.mps.empty_cache()
    if sys.platform == "linux":
        with suppress(AttributeError):  # only glibc has it
            ctypes.CDLL(None).malloc_trim(0)


def free_memory(device: torch.device) -> int:
    release_freed_memory(device)
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
