"""A job: work for another thread, and whoever is to hear from it on the window's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from draftscope.app.engine.plan import Plan
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings

if TYPE_CHECKING:
    from draftscope.app.engine.engine import Engine

Result = TypeVar("Result")


@dataclass(frozen=True)
class Needs:
    """The models that a job needs on this machine."""

    settings: Settings
    software: bool = True  # their back end too, unless another program runs them


@dataclass(frozen=True)
class JobContext:
    """What a job's work is given."""

    monitor: Monitor
    engine: Callable[[], "Engine"]  # the job keeps it from the first call on, which may import torch
    plan: Plan | None  # of its needs
    may_reload: bool = False  # the user has agreed to that for a server's model


@dataclass(frozen=True)
class Job(Generic[Result]):
    """Work that holds no Qt object, and three functions that are called on the window's thread."""

    work: Callable[[JobContext], Iterable[Result]]
    receive: Callable[[list[Result]], None] = lambda results: None
    finish: Callable[[], None] = lambda: None  # however it ends
    start: Callable[[], None] = lambda: None
    needs: Needs | None = None
    # Nobody asked for it. It asks nothing, downloads nothing, reports no failure, and gives way to any other job.
    background: bool = False
