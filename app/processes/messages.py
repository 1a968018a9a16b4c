"""What the app and a child Python tell each other, and how it crosses a pipe.

The app sends a `Call`. The child answers with `Returned` or a `DraftscopeError`. Before that it may send `Progress`,
and then waits for `GO_ON`, so that a report is a point at which to stop, as it is within one process.

Pickles are streamed, so an array goes from its memory into the pipe and from there into the new array.
`multiprocessing.connection` would copy a pass's logits three more times.
"""

import pickle
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

GO_ON = True

_MARK = b"draftscope message\n"


class Call(NamedTuple):
    method: str
    arguments: tuple[Any, ...]


class Returned(NamedTuple):
    value: Any


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(_MARK)
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def receive(pipe: IO[bytes], unpickler: type[pickle.Unpickler] = pickle.Unpickler) -> Iterator[Any]:
    """Yields each message until the pipe closes. Anything between them, as printed while Python starts, is skipped."""
    for line in pipe:
        if line.endswith(_MARK):
            yield unpickler(pipe).load()
