"""Replies that come as a JSON object on each line, in place of server-sent events."""

import time
from collections.abc import AsyncGenerator, Callable

import aiohttp

from draftscope.app.servers.client import Client
from draftscope.app.servers.faults import ProtocolError
from draftscope.app.servers.sse import MAX_EVENT_BYTES
from draftscope.app.servers.stalls import StallTimer


class LineSplitter:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that are now whole, less those that are blank."""
        ending, newline, rest = data.rpartition(b"\n")
        whole = bytes(self._buffer + ending) if newline else b""
        if newline:
            self._buffer.clear()
        self._buffer += rest
        if len(self._buffer) > MAX_EVENT_BYTES:
            raise ProtocolError("an endless answer")
        return [line.strip() for line in whole.split(b"\n") if line.strip()]

    def rest(self) -> list[bytes]:
        """A last line without its newline, unless it broke off."""
        return [line for line in self.feed(b"\n") if line.endswith(b"}")]


class NdjsonClient(Client):
    """A client whose chunks are lines, each of which `translate` puts into OpenAI's shape."""

    def __init__(self, client: Client, translate: Callable[[bytes], bytes]) -> None:
        super().__init__(client.address, client._session)
        self._translate = translate

    async def _payloads(
        self, response: aiohttp.ClientResponse, timer: StallTimer
    ) -> AsyncGenerator[tuple[bytes, float], None]:
        splitter = LineSplitter()
        while data := await timer.read(response, self._patience(timer)):
            arrived = time.perf_counter()
            for line in splitter.feed(data):
                yield self._translate(line), arrived
        for line in splitter.rest():
            yield self._translate(line), time.perf_counter()
