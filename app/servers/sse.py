"""Server-sent events, split without changing a byte, so that the relay can pass them on."""

import re

from draftscope.app.servers.faults import ProtocolError
from draftscope.app.storage.files import MEGABYTE

MAX_EVENT_BYTES = 32 * MEGABYTE
DONE = b"[DONE]"
_EVENT_END = re.compile(rb"\r?\n\r?\n")
_FIELDS = (b"event:", b"id:", b"retry:", b":")


class EventSplitter:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        """The events that are now whole, each with the blank line that ends it."""
        searched = max(0, len(self._buffer) - 3)
        self._buffer += data
        ends = [match.end() for match in _EVENT_END.finditer(self._buffer, searched)]
        events = [bytes(self._buffer[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
        del self._buffer[: ends[-1] if ends else 0]
        return events

    @property
    def overflows(self) -> bool:
        return len(self._buffer) > MAX_EVENT_BYTES

    def rest(self) -> bytes:
        rest = bytes(self._buffer)
        self._buffer = bytearray()
        return rest


def payload(event: bytes) -> bytes:
    """The data of an event, which is empty for a ping. Some servers send a failure in a field of its own."""
    data = []
    for line in event.splitlines():
        if line.startswith(b"data:"):
            data.append(line[5:].strip())
        elif line.startswith(b"error:"):
            return b'{"error":' + line[6:] + b"}"
        elif line.strip() and not line.startswith(_FIELDS):
            raise ProtocolError("something that isn't an event stream")
    return b"\n".join(data)
