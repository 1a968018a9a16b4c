"""Requests to the one server that was given. No proxy is used, and no redirect is followed."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
import msgspec

from draftscope.app.errors import BadInputError
from draftscope.app.servers import sse
from draftscope.app.servers.address import Address
from draftscope.app.servers.chunks import Body, Chunk, parse_chunk
from draftscope.app.servers.faults import (
    CONNECTION_FAULTS,
    REFUSALS,
    ProtocolError,
    RefusedError,
    ReportedError,
    StalledError,
    connection_fault,
    cut_off,
    status_fault,
)
from draftscope.app.servers.stalls import StallTimer

T = TypeVar("T")
STALL_VARIABLE = "DRAFTSCOPE_STALL_SECONDS"
CONNECT_SECONDS = 10.0
_STALL_SECONDS = 60.0
_FIRST_TOKEN_FACTOR = 5  # a long prefill takes a CPU minutes


def stall_seconds() -> float:
    text = os.environ.get(STALL_VARIABLE) or _STALL_SECONDS
    try:
        if 0 < float(text) < 1e6:
            return float(text)
    except ValueError:
        pass
    raise BadInputError(f"{STALL_VARIABLE} must be a number of seconds, not {text!r}.")


def new_session(**options: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=True),  # a reused connection may just have timed out
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        **options,
    )


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for data in response.content.iter_any():
        body += data
        if len(body) > sse.MAX_EVENT_BYTES:
            raise ProtocolError("an endless answer")
    return bytes(body)


class Client:
    def __init__(self, address: Address, session: aiohttp.ClientSession) -> None:
        self.address = address
        self._session = session
        self._stall_seconds = stall_seconds()
        self.asking_seconds = min(self._stall_seconds, 2 * CONNECT_SECONDS)  # for an answer that needs no model

    @asynccontextmanager
    async def _request(self, path: str, body: object, patience: float) -> AsyncIterator[aiohttp.ClientResponse]:
        method = "GET" if body is None else "POST"
        url = self.address.url(path)
        try:
            async with asyncio.timeout(patience):
                response = await self._session.request(
                    method, url, json=body, headers=self.address.headers, allow_redirects=False
                )
                if response.status != HTTPStatus.OK:
                    async with response:
                        raise status_fault(self.address, response.status, await read_body(response))
            async with response:
                yield response
        except CONNECTION_FAULTS as error:
            raise connection_fault(self.address, error, patience) from None

    async def read(self, path: str, body: object, patience: float) -> bytes:
        async with self._request(path, body, patience) as response, asyncio.timeout(patience):
            return await read_body(response)

    async def fetch(self, path: str, shape: type[T], body: object, patience: float) -> T:
        data = await self.read(path, body, patience)
        try:
            return msgspec.json.decode(data, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise RefusedError(f"The server's answer to {path} has an unknown shape.") from error

    async def ask(self, path: str, shape: type[T], body: object = None) -> T | None:
        """The answer of an endpoint that may be missing: None if it is, or if it answers in another shape."""
        try:
            return await self.fetch(path, shape, body, self.asking_seconds)
        except RefusedError:
            return None

    async def chunks(self, path: str, body: Body) -> AsyncGenerator[Chunk, None]:
        sent = time.perf_counter()
        async with self._request(path, body, _FIRST_TOKEN_FACTOR * self._stall_seconds) as response:
            timer = StallTimer(self._stall_seconds)
            finished = False
            try:
                async with aclosing(self._payloads(response, timer)) as payloads:
                    async for payload, arrived in payloads:
                        if payload == sse.DONE:
                            return
                        chunk = parse_chunk(payload, arrived - sent)
                        finished = finished or chunk.stop is not None
                        timer.notice(chunk)
                        yield chunk
            except StalledError:
                if not finished:  # else it only keeps the connection open
                    raise
            except ReportedError as error:
                if error.status in REFUSALS and not timer.has_tokens:  # a proxy had already answered 200
                    raise RefusedError(str(error)) from None
                raise
            if not finished:
                raise cut_off()

    async def _payloads(
        self, response: aiohttp.ClientResponse, timer: StallTimer
    ) -> AsyncGenerator[tuple[bytes, float], None]:
        """The JSON of each event that has any, and when it arrived."""
        splitter = sse.EventSplitter()
        while data := await timer.read(response, self._patience(timer)):
            arrived = time.perf_counter()
            for payload in filter(None, map(sse.json_in, splitter.feed(data))):
                yield payload, arrived
            if splitter.overflows:
                raise ProtocolError("an endless answer")
        if payload := sse.last_json_in(splitter.rest(), response.content_type):
            yield payload, time.perf_counter()

    def _patience(self, timer: StallTimer) -> float:
        return self._stall_seconds if timer.has_tokens else _FIRST_TOKEN_FACTOR * self._stall_seconds
