"""Server-sent events, split without changing a byte, so that the relay can pass them on."""

import json
import re
from codecs import BOM_UTF8

from draftscope.app.servers.faults import ProtocolError, error_in
from draftscope.app.storage.files import MEGABYTE

MAX_EVENT_BYTES = 32 * MEGABYTE
DONE = b"[DONE]"
CONTENT_TYPE = "text/event-stream"
PING_NAMES = ("ping", "keepalive", "keep-alive", "heartbeat")
_PING_NAMES = tuple(name.encode() for name in PING_NAMES)
_PINGS = re.compile(rb"(?:\s|:[^\r\n]*+[\r\n])*+")  # whitespace, and whole lines of comment
_EVENT_END = re.compile(rb"\r?\n\r?\n")
_FIELDS = (b"data:", b"error:", b"event:", b"id:", b"retry:", b":")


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

    @property
    def holds_only_pings(self) -> bool:
        """Whether there are keep-alives that no blank line has ended. A client may need them now."""
        return bool(self._buffer and _PINGS.fullmatch(self._buffer))

    def rest(self) -> bytes:
        rest = bytes(self._buffer)
        self._buffer = bytearray()
        return rest


def _as_error(text: bytes) -> bytes:
    error = json.dumps({"type": "error", "error": error_in(text)}, ensure_ascii=False)
    return error.encode(errors="replace")


def _after_pings(event: bytes) -> bytes:
    return _PINGS.sub(b"", event.removeprefix(BOM_UTF8), count=1).rstrip()


def payload(event: bytes) -> bytes:
    """The data of an event, which is empty for a ping. Some servers mark a failure only by its event or its field."""
    name = b""
    lines = []
    for line in map(bytes.strip, event.removeprefix(BOM_UTF8).splitlines()):
        if line.startswith(b"data:"):
            lines.append(line[5:].strip())
        elif line.startswith(b"event:"):
            name = line[6:].strip()
        elif line.startswith(b"error:"):
            return _as_error(line[6:])
        elif line and not line.startswith(_FIELDS):
            raise ProtocolError("something that isn't an event stream")
    data = b"\n".join(lines).strip()
    if name == b"error":
        return _as_error(data)
    return b"" if name in _PING_NAMES or data in _PING_NAMES else data


def json_in(event: bytes) -> bytes:
    """An event's payload, or JSON that came in an event's place: a reply that isn't streamed, or a proxy's error."""
    bare = _after_pings(event)
    return bare if bare.startswith(b"{") else payload(event)


def last_json_in(rest: bytes, content_type: str) -> bytes:
    """The same for what follows the last blank line. An event that broke off has none."""
    rest = _after_pings(rest)
    if content_type != CONTENT_TYPE or rest.startswith((b"{", b"error:", b"event: error")):
        return json_in(rest)
    if any(field.startswith(rest[: len(field)]) for field in _FIELDS):
        return payload(rest) if rest.endswith((b"}", b"]")) else b""
    return _as_error(rest)  # a proxy that has begun the stream can only add its error in plain words
