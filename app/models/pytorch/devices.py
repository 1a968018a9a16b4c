"""Choosing a device, describing it, and how much of its memory is free."""

import ctypes
import sys
from contextlib import suppress

import psutil
import torch

from app.errors import BadInputError
from app.storage.measurements import processor_name


def choose_device(choice: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if choice == "auto":
        return torch.device(next(name for name, present in available.items() if present))
    if not available[choice]:
        raise BadInputError(f"torch {torch.__version__} finds no {choice} device here. Choose auto or cpu.")
    return torch.device(choice)


def machine_description(device: torch.device) -> str:
    processor = f"{torch.get_num_threads()} cores of {processor_name()}"
    where = (
        torch.cuda.get_device_name(device) if device.type == "cuda" else "MPS" if device.type == "mps" else processor
    )
    return f"{where}, torch {torch.__version__.partition('+')[0]}"


def release_freed_memory(device: torch.device) -> None:
    """Allocators keep what an unloaded model held, where it would count as taken."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
    if sys.platform == "linux":
        with suppress(AttributeError):  # only glibc has it
            ctypes.CDLL(None).malloc_trim(0)


def free_memory(device: torch.device) -> int:
    release_freed_memory(device)
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
