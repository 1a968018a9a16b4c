"""How a request switches a server's speculation off."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from draftscope.app.errors import DraftscopeError
from draftscope.app.servers.chunks import Body

COMPARE_BY_LABEL = "To compare two setups of the server, give each a name with `draftscope watch --label`."


class NoRaceError(DraftscopeError):
    """There is nothing to race, or the server didn't switch."""


class Switch(NamedTuple):
    """The switch of one model that speculates. Either way, the server loads the model again."""

    off: Callable[[Body], Body]  # a run's request, with speculation off
    load_off: Callable[[], Awaitable[None]]  # returns once the model is loaded that way
    load_on: Callable[[], Awaitable[None]]
