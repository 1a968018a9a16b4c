"""Passes a client's requests to the one server, and its answers back, with a copy for the archive."""

import asyncio
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from draftscope.app.servers import cors, sse
from draftscope.app.servers.address import Address
from draftscope.app.servers.archive import Archive, Recording
from draftscope.app.servers.chunks import Body, parse_chunk
from draftscope.app.servers.client import Client, stall_seconds
from draftscope.app.servers.extras import Extras, extras_for
from draftscope.app.servers.faults import (
    CONNECTION_FAULTS,
    REFUSALS,
    ProtocolError,
    ReportedError,
    ServerError,
    connection_fault,
    in_words,
    status_fault,
)
from draftscope.app.servers.messages import Remark
from draftscope.app.servers.origin_check import Allowed, is_same_origin
from draftscope.app.servers.overlap import Span
from draftscope.app.servers.recorder import Subject
from draftscope.app.servers.relay_request import generating_body, settings_in, unset_in
from draftscope.app.servers.stalls import StallTimer
from draftscope.app.servers.upstream import Upstream, UpstreamKeeper
from draftscope.app.storage.files import MEGABYTE

MAX_BODY_BYTES = 256 * MEGABYTE
_GIVE_UP_FACTOR = 10  # the client decides how long a reply is worth waiting for, up to this many stalls
_OF_ONE_HOP = ("connection", "keep-alive", "proxy-authorization", "te", "trailer", "transfer-encoding", "upgrade")
_OF_THE_BODY = ("content-length", "content-encoding")
_OF_A_BROWSER = ("origin", "sec-fetch-site", "sec-fetch-mode", "sec-fetch-dest")
_KEY_HEADERS = ("Authorization", "X-Api-Key", "Api-Key")


def _without(headers: Mapping[str, str], *names: str) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in (*_OF_ONE_HOP, *names))


def _error_body(message: str) -> bytes:
    """An error that the clients of OpenAI's APIs and of Anthropic's can all read."""
    return json.dumps({"type": "error", "error": {"message": message, "type": "relay_error"}}).encode()


def _error_event(path: str, message: str) -> bytes:
    name = b"event: error\n" if path.rstrip("/").endswith("/messages") else b""  # its clients skip unnamed events
    return name + b"data: " + _error_body(message) + b"\n\n"


class Relay:
    def __init__(
        self,
        address: Address,
        allowed: Allowed,
        session: aiohttp.ClientSession,
        archive: Archive,
        label: Callable[[], str],
    ) -> None:
        self.address = address
        self._allowed = allowed
        self.session = session
        self.archive = archive
        self.stall_seconds = stall_seconds()
        self.label = label
        self.upstream = UpstreamKeeper(archive.note_new_server)

    async def identify(self, label: str, authorization: str = "") -> None:
        client = Client(replace(self.address, authorization=authorization or self.address.authorization), self.session)
        await self.upstream.refresh(client, label)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if reason := self._allowed.refusal(request.headers):
            self.archive.put(Remark(f"A request was refused. {reason}"))
            return web.Response(status=HTTPStatus.FORBIDDEN, body=_error_body(reason), content_type="application/json")
        if self.vouches_for(request) and cors.is_preflight(request.method, request.headers):
            return web.Response(status=HTTPStatus.NO_CONTENT)
        return await _Exchange(self, request).run()

    def vouches_for(self, request: web.Request) -> bool:
        """Whether the relay decides on the request's origin. On other local pages the server does."""
        return self._allowed.trusts(request.headers.get("Origin", "")) and not self._allowed.refusal(request.headers)

    async def grant_access(self, request: web.Request, response: web.StreamResponse) -> None:
        if self.vouches_for(request):
            cors.grant(request.method, request.headers, response.headers)


class _Exchange:
    def __init__(self, relay: Relay, request: web.Request) -> None:
        self._relay = relay
        self._request = request
        keys = [request.headers[name].rpartition(" ")[2] for name in _KEY_HEADERS if name in request.headers]
        self._keys = [*keys, *request.query.values()]
        self._has_key = bool(keys)
        self._upstream = Upstream()  # its own, since another request's fault clears the relay's
        self._extras = Extras()
        self._label = relay.label()
        self._span: Span | None = None  # while a model is asked to write
        self._answer: web.StreamResponse | None = None  # once its headers are out
        self._recording: Recording | None = None
        self._has_warned = False  # of the present stall
        self._server_told_error = False

    async def run(self) -> web.StreamResponse:
        data = await self._request.read()
        body = generating_body(self._request.method, self._request.path, data)
        fault = None
        cancelled = True
        try:
            async with await (self._send(data, readable=False) if body is None else self._ask(body, data)) as response:
                answer = await (self._pass_on(response) if body is None else self._pass_on_reply(response, body))
            cancelled = False
            return answer
        except _ClientGone:
            return self._answer or web.Response()
        except (*CONNECTION_FAULTS, ServerError) as error:
            patience = _GIVE_UP_FACTOR * self._relay.stall_seconds
            fault = error if isinstance(error, ServerError) else connection_fault(self._relay.address, error, patience)
            cancelled = False
            self._relay.upstream.forget()
            return await self._fail(self._in_words(fault))
        finally:
            if self._recording:
                self._recording.end(fault, cancelled)
            self._end_span()

    def _end_span(self) -> None:
        if self._span:
            self._relay.archive.note_end(self._span, time.perf_counter())
            self._relay.upstream.note_end()
        self._span = None

    async def _send_timed(self, data: bytes, body: Body) -> aiohttp.ClientResponse:
        self._end_span()
        self._span = Span(time.perf_counter(), bool(body.get("stream")))
        self._relay.archive.note_request(self._span)
        self._relay.upstream.note_request()
        return await self._send(data, readable=True)

    @property
    def _elapsed(self) -> float:
        assert self._span is not None
        return time.perf_counter() - self._span.sent

    def _in_words(self, error: Exception) -> str:
        return in_words(self._relay.address, error, *self._keys)

    async def _ask(self, body: Body, data: bytes) -> aiohttp.ClientResponse:
        with suppress(ServerError):  # the request itself will show what is wrong
            await self._relay.identify(self._label, self._request.headers.get("Authorization", ""))
        self._upstream = self._relay.upstream.known or Upstream()
        for extras in extras_for(self._request.path, body, self._upstream.identity.kind):
            response = await self._send_timed(json.dumps(body | extras.fields).encode(), body)
            if response.status not in REFUSALS:
                self._extras = extras
                return response
            response.close()  # perhaps because of what we added
        return await self._send_timed(data, body)

    async def _send(self, data: bytes, readable: bool) -> aiohttp.ClientResponse:
        request = self._request
        address = self._relay.address
        headers = _without(request.headers, "host", "expect", *_OF_THE_BODY)
        if "Origin" not in headers or is_same_origin(request.headers) or self._relay.vouches_for(request):
            headers = _without(headers, *_OF_A_BROWSER)  # or the server would take it for another site's request
        headers.update({} if self._has_key else address.headers)
        headers.update({"Accept-Encoding": "identity"} if readable else {})
        path = "/" + request.rel_url.raw_path.removeprefix("/")
        url = URL(address.url(path, request.rel_url.raw_query_string), encoded=True)
        async with asyncio.timeout(_GIVE_UP_FACTOR * self._relay.stall_seconds):
            return await self._relay.session.request(
                request.method,
                url,
                data=data or None,
                headers=headers,
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
                allow_redirects=False,
                auto_decompress=readable,
            )

    async def _read(self, response: aiohttp.ClientResponse, timer: StallTimer) -> bytes:
        stall = self._relay.stall_seconds
        self._has_warned = self._has_warned and timer.waited >= stall
        warning = asyncio.get_running_loop().call_later(stall - timer.waited, self._warn, timer)
        try:
            return await timer.read(response, _GIVE_UP_FACTOR * stall)
        finally:
            warning.cancel()

    def _warn(self, timer: StallTimer) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._relay.archive.put(Remark(str(timer.fault(self._relay.stall_seconds))))

    async def _read_whole(self, response: aiohttp.ClientResponse) -> bytes:
        timer = StallTimer(self._relay.stall_seconds)
        body = bytearray()
        while data := await self._read(response, timer):
            body += data
            if len(body) > MAX_BODY_BYTES:
                raise ProtocolError("an endless answer")
            if data.strip():
                timer.restart()
        return bytes(body)

    async def _start(self, response: aiohttp.ClientResponse, *dropped: str) -> web.StreamResponse:
        self._answer = web.StreamResponse(status=response.status, headers=_without(response.headers, *dropped))
        try:
            await self._answer.prepare(self._request)
        except ConnectionError as error:
            raise _ClientGone from error
        return self._answer

    async def _write(self, data: bytes) -> None:
        assert self._answer is not None
        try:
            if data:
                await self._answer.write(data)
        except ConnectionError as error:
            raise _ClientGone from error

    async def _pass_on(self, response: aiohttp.ClientResponse) -> web.StreamResponse:
        answer = await self._start(response)
        timer = StallTimer(self._relay.stall_seconds)
        while data := await self._read(response, timer):
            await self._write(data)
            timer.restart()  # it is no reply, and may be a log or a feed that is idle for hours
        return answer

    async def _pass_on_reply(self, response: aiohttp.ClientResponse, body: Body) -> web.StreamResponse:
        streamed = response.content_type != "application/json" and bool(body.get("stream"))
        if response.status == HTTPStatus.OK and streamed:
            return await self._pass_on_stream(response, self._record(body, streamed=True))
        data = await self._read_whole(response)
        if response.status == HTTPStatus.OK:
            self._record(body, streamed=False).add_body(data, self._elapsed)
            data = self._extras.taken_from(data) if self._extras.fields else data
        else:
            if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR:  # as while it restarts
                self._relay.upstream.forget()
            address = replace(self._relay.address, authorization="given") if self._has_key else self._relay.address
            self._relay.archive.put(Remark(str(status_fault(address, response.status, data, *self._keys))))
        return web.Response(status=response.status, body=data, headers=_without(response.headers, *_OF_THE_BODY))

    async def _pass_on_stream(self, response: aiohttp.ClientResponse, recording: Recording) -> web.StreamResponse:
        answer = await self._start(response, *_OF_THE_BODY)
        splitter = sse.EventSplitter()
        timer = StallTimer(self._relay.stall_seconds)
        while data := await self._read(response, timer):
            arrived = self._elapsed
            events = splitter.feed(data)
            if splitter.overflows or splitter.holds_only_pings or response.content_type != sse.CONTENT_TYPE:
                events.append(splitter.rest())
            try:
                await self._write(b"".join(map(self._extras.taken_from_event, events)))
            finally:
                for event in events:
                    recording.add_event(event, arrived)
            for event in events:
                self._notice(event, arrived, timer)
        rest = splitter.rest()
        recording.add_rest(rest, response.content_type, self._elapsed)
        await self._write(self._extras.taken_from_event(rest) + self._extras.rest())
        return answer

    def _notice(self, event: bytes, arrived: float, timer: StallTimer) -> None:
        try:
            if data := sse.json_in(event):
                timer.notice(parse_chunk(data, arrived))
        except ReportedError:
            self._server_told_error = True
        except (ProtocolError, RecursionError):
            timer.restart()  # the client may make sense of it

    def _record(self, body: Body, streamed: bool) -> Recording:
        relay = self._relay
        identity = self._upstream.identity
        defaults = self._upstream.defaults

        def subject() -> Subject:
            settings = settings_in(body, relay.address.public, defaults)
            unset = unset_in(body, defaults)
            thinking = settings.thinking_switch
            return Subject(settings, identity, streamed=streamed, unset=unset, thinking=thinking, label=self._label)

        assert self._span is not None
        self._recording = Recording(relay.archive, self._span, subject, self._in_words)
        return self._recording

    async def _fail(self, message: str) -> web.StreamResponse:
        if self._recording is None:
            self._relay.archive.put(Remark(message))
        if self._answer is None:
            return web.Response(
                status=HTTPStatus.BAD_GATEWAY, body=_error_body(message), content_type="application/json"
            )
        with suppress(_ClientGone):
            await self._write(self._extras.rest())
            if self._recording and not self._server_told_error:
                await self._write(_error_event(self._request.path, message))
        if self._request.transport:
            self._request.transport.close()  # without the last chunk, so that the reply can't pass for a whole one
        return self._answer


class _ClientGone(Exception):
    pass
