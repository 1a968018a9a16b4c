"""What a command declares about itself."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    """A subcommand: its name, its help, its options and what it does."""

    name: str
    help: str
    execute: Callable[[Namespace], None]  # the namespace also holds `pictures`, the window's renderer
    add_options: Callable[[ArgumentParser], None] = lambda parser: None
