"""A proxy that makes a llama-server tell as little as other engines do, and can buffer its streams as real ones do."""

import asyncio
import json
import multiprocessing
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.synchronize import Event
from pathlib import Path

import aiohttp
from aiohttp import web

from draftscope.app.servers import sse
from draftscope.app.servers.launch import LOOPBACK, free_port

_COUNTERS = ("timings", "tokens_predicted")
_BLOCK_BYTES = 4096
_BATCH_EVENTS = 3
_TICK_SECONDS = 0.25

Stream = AsyncIterator[bytes]


async def _at_once(events: Stream) -> Stream:
    async for event in events:
        yield event


async def _whole(events: Stream) -> Stream:
    yield b"".join([event async for event in events])


async def _in_blocks(events: Stream) -> Stream:
    held = b""
    async for event in events:
        held += event
        if len(held) >= _BLOCK_BYTES:
            yield held[:_BLOCK_BYTES]
            held = held[_BLOCK_BYTES:]
    yield held


async def _in_batches(events: Stream) -> Stream:
    held = []
    async for event in events:
        held.append(event)
        if len(held) == _BATCH_EVENTS:
            yield b"".join(held)
            held.clear()
    yield b"".join(held)


async def _on_a_timer(events: Stream) -> Stream:
    held: list[bytes] = []

    async def gather() -> None:
        async for event in events:
            held.append(event)

    gathering = asyncio.create_task(gather())
    while held or not gathering.done():
        await asyncio.sleep(_TICK_SECONDS)
        due = b"".join(held)
        held.clear()
        yield due


BUFFERS: dict[str, Callable[[Stream], Stream]] = {
    "none": _at_once,
    "whole": _whole,
    "blocks": _in_blocks,
    "batches": _in_batches,
    "timer": _on_a_timer,
}


def _stripped(event: bytes) -> bytes:
    data = sse.payload(event)
    if not data.startswith(b"{"):
        return event
    chunk = {name: value for name, value in json.loads(data).items() if name not in _COUNTERS}
    return f"data: {json.dumps(chunk)}\n\n".encode()


@dataclass(frozen=True)
class _Proxy:
    server: str
    kept: Path
    buffer: str

    async def _events(self, answer: aiohttp.ClientResponse) -> Stream:
        splitter = sse.EventSplitter()
        with self.kept.open("wb", buffering=0) as kept:
            async for data in answer.content.iter_any():
                kept.write(data)
                for event in splitter.feed(data):
                    yield _stripped(event)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        url = self.server + request.path_qs
        async with (
            aiohttp.ClientSession() as session,
            session.request(request.method, url, data=await request.read(), headers=headers) as answer,
        ):
            if answer.content_type != sse.CONTENT_TYPE:
                return web.Response(status=answer.status, body=await answer.read(), content_type=answer.content_type)
            response = web.StreamResponse(headers={"Content-Type": sse.CONTENT_TYPE})
            await response.prepare(request)
            async for data in BUFFERS[self.buffer](self._events(answer)):
                if data:
                    await response.write(data)
            return response

    def serve(self, port: int, listening: Event) -> None:
        application = web.Application()
        application.router.add_route("*", "/{path:.*}", self.handle)
        web.run_app(application, host=LOOPBACK, port=port, print=lambda *words: listening.set())


@contextmanager
def stripping_proxy(server: str, kept: Path, buffer: str = "none") -> Iterator[str]:
    """The address of a proxy in a process of its own. `kept` gets the latest stream as the server sent it."""
    context = multiprocessing.get_context("spawn")
    port = free_port()
    listening = context.Event()
    process = context.Process(target=_Proxy(server, kept, buffer).serve, args=(port, listening), daemon=True)
    process.start()
    try:
        if not listening.wait(60):
            raise RuntimeError("The proxy didn't start.")
        yield f"http://{LOOPBACK}:{port}"
    finally:
        process.kill()
        process.join()
