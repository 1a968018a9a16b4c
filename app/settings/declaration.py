"""A setting, declared once. Its flag, its field in the window, its tooltip and its validation come from this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from draftscope.app.errors import BadInputError

Value = bool | int | float | str
Section = Literal["prompt", "models", "drafting", "sampling", "machine"]

AUTO = "auto"


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise BadInputError(f"{name} must be from {low:,} to {high:,}, not {value}.")


@dataclass(frozen=True)
class Setting:
    """A setting's declaration. Its type is its default's. A field of `Settings` supplies the name and the default."""

    label: str
    help: str
    name: str = ""
    default: Value = ""
    section: Section = "drafting"
    limits: tuple[float, float] | None = None
    step: float = 1
    lowest_means: str = ""  # shown in place of the lowest value
    allows_auto: bool = False
    choices: tuple[str, ...] = ()
    path: Literal["model", "folder", "python file"] | None = None
    placeholder: str = ""
    applies: Callable[[Any], bool] = lambda settings: True  # whether it has any effect, given the others

    @property
    def option(self) -> str:
        return self.name.replace("_", "-")

    def check(self, value: Value) -> None:
        if self.allows_auto and value == AUTO:
            return
        if isinstance(value, str) != isinstance(self.default, str):
            raise BadInputError(f"{self.option} can't be {value!r}.")
        if self.choices and value not in self.choices:
            raise BadInputError(f"The {self.option} must be one of {', '.join(self.choices)}, not {value!r}.")
        if self.limits and not isinstance(value, str):
            check_range(self.option, value, *self.limits)
