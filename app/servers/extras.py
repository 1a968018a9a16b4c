"""What the relay asks for on top of a client's request, and takes out of the answer again."""

import json
from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress

from draftscope.app.servers import sse
from draftscope.app.servers.chunks import Body
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.kind import RoundField, ServerKind
from draftscope.app.servers.registry import CLOSING_FIELDS
from draftscope.app.servers.usage import AddedUsage


class Extras:
    """Fields that make a server tell its rounds and count its tokens, for one request that didn't ask for them."""

    def __init__(self, round_fields: Sequence[RoundField] = (), usage: AddedUsage | None = None) -> None:
        self._round_fields = round_fields
        self._usage = usage
        self.fields: Body = {field.name: field.value for field in round_fields} | (usage.fields if usage else {})
        self._closing_fields: set[str] = set()  # those that this reply has shown
        self._held: tuple[bytes, Body] | None = None  # the event that ends the reply, and its chunk

    def taken_from_event(self, event: bytes) -> bytes:
        """What to pass on for an event. Whatever can't be read passes as it is."""
        try:
            data = sse.payload(event) if self.fields else b""
        except ServerError:
            return self.rest() + event
        if not data:  # a ping doesn't part the reply's end from its usage
            return event
        chunk = _parsed(data)
        passed = self._release(chunk)
        self._closing_fields |= CLOSING_FIELDS.intersection(chunk)
        if self._awaits_closing_fields(chunk):
            self._held = event, chunk
            return passed
        stripped = self._taken_from(chunk, data)
        return passed + (event if stripped is data else _with_payload(event, stripped))

    def rest(self) -> bytes:
        """What was still held back when the stream ended."""
        return self._release({})

    def taken_from(self, data: bytes) -> bytes:
        return self._taken_from(_parsed(data), data)

    def _awaits_closing_fields(self, chunk: Body) -> bool:
        """Whether the chunk ends the reply without fields that went to the usage that we asked for."""
        if self._usage and self._usage.fields and self._closing_fields.difference(chunk):
            with suppress(AttributeError, TypeError):
                return any(each.get("finish_reason") for each in chunk.get("choices", ()))
        return False

    def _release(self, following: Body) -> bytes:
        if self._held is None:
            return b""
        event, chunk = self._held
        self._held = None
        moved = {name: value for name, value in following.items() if name in self._closing_fields}
        if not moved or following.get("choices"):
            return event
        return _with_payload(event, _encoded(chunk | moved))

    def _taken_from(self, chunk: Body, data: bytes) -> bytes:
        """The chunk as the server would have sent it unasked. Empty if it would have sent none."""
        try:
            if self._usage and self._usage.is_own_chunk(chunk):
                return b""
            changes = [field.remove(chunk) for field in self._round_fields]
            if self._usage:
                changes.append(self._usage.remove_from(chunk))
            if not any(changes):
                return data
            sent_anyway = any(field.keeps_empty_chunks or field.within in chunk for field in self._round_fields)
            return b"" if not sent_anyway and _is_empty(chunk) else _encoded(chunk)
        except (ValueError, RecursionError, AttributeError, TypeError):
            return data


def extras_for(path: str, body: Body, kind: ServerKind) -> list[Extras]:
    """The extras to try, in order: a server that refuses the fields for rounds may still count its tokens."""
    if body.get("n") not in (None, 1):
        return []
    unasked = [field for field in kind.round_fields(path, body) if _is_off(body.get(field.name))]
    usage = AddedUsage(path, body, kind.usage)
    attempts = [Extras(unasked, usage)] if unasked else []
    if usage.fields:
        attempts.append(Extras((), usage))
    return attempts


def _is_off(value: object) -> bool:
    return value is None or value is False  # 0 is a number of log-probabilities


def _parsed(data: bytes) -> Body:
    """The chunk's fields, or none for what is no chunk."""
    try:
        chunk = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return chunk if isinstance(chunk, dict) else {}


def _encoded(chunk: Body) -> bytes:
    return json.dumps(chunk, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _with_payload(event: bytes, data: bytes) -> bytes:
    lines = event.removeprefix(BOM_UTF8).splitlines(keepends=True)
    others = [line for line in lines if line.strip() and not line.lstrip().startswith(b"data:")]
    return b"".join([*others, b"data: ", data, event[len(event.rstrip(b"\r\n")) :]]) if data else b""


def _is_empty(chunk: Body) -> bool:
    choices = chunk.get("choices")
    silent = [
        each.get("delta") == {} and not (each.get("finish_reason") or each.get("logprobs")) for each in choices or ()
    ]
    return choices is not None and all(silent) and not chunk.get("usage")
