"""Keeps large and slow requests from holding up small ones and the probes, and bounds their memory."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tagwatch.errors import LimitError, TagwatchError
from tagwatch.limits import MAX_REQUEST_READINGS

MAX_BODY_BYTES = 64 * 2**20
SMALL_BYTES = 128 * 2**10
_MOST_HELD_BYTES = 256 * 2**20  # of the large bodies that are being received, waiting or being sent
_BODY_SECONDS = 120
_CHUNK = 2**20

T = TypeVar("T")


class Overloaded(TagwatchError):
    reason = "Overloaded"
    retry = True
    status = 503

    def __init__(self) -> None:
        super().__init__("the server is busy with other large requests; try again in a moment")


class Lane:
    """A few threads, and a short queue before them."""

    def __init__(self, name: str, threads: int, queue: int) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._free = threads + queue

    async def run(self, work: Callable[[], T]) -> T:
        if not self._free:
            raise Overloaded
        self._free -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
        finally:
            self._free += 1


class Capacity:
    def __init__(self) -> None:
        self.small = Lane("small", threads=2, queue=256)
        self.large = Lane("large", threads=1, queue=16)
        self.reading = Lane("reading", threads=4, queue=32)  # requests that wait on a source
        self.held_bytes = 0

    def lane_for(self, body: bytes) -> Lane:
        return self.small if len(body) <= SMALL_BYTES else self.large

    async def receive(self, request: Request) -> bytes:
        """The request's body. A large one counts as held until `release` is called for the request."""
        declared = int(request.headers.get("content-length", 0))
        if 0 < declared <= SMALL_BYTES:
            return await request.body()
        self._hold(request.scope, declared)
        chunks, size = [], 0
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    chunks.append(chunk)
                    size += len(chunk)
                    if not declared:
                        self._hold(request.scope, size)
        except TimeoutError:
            raise LimitError(
                f"the body took over {_BODY_SECONDS} s to arrive; send fewer rows at a time"
            ) from None
        return b"".join(chunks)

    def _hold(self, scope: Scope, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise LimitError(
                f"the body is over the limit of {MAX_BODY_BYTES // 2**20} MiB; send fewer rows at a time"
            )
        self.release(scope)
        if size > SMALL_BYTES and self.held_bytes + size > _MOST_HELD_BYTES:
            raise Overloaded
        scope["held_bytes"] = size
        self.held_bytes += size

    def release(self, scope: Scope) -> None:
        self.held_bytes -= scope.pop("held_bytes", 0)

    def reply(self, content: bytes, media_type: str, headers: dict[str, str]) -> Response:
        if len(content) <= _CHUNK:
            return Response(content, media_type=media_type, headers=headers)
        if self.held_bytes > 2 * _MOST_HELD_BYTES:
            raise Overloaded
        return _LargeResponse(self, content, media_type, headers)


class _LargeResponse(Response):
    """Sent in pieces: it is not copied whole, and counts as held until a slow client has read it."""

    def __init__(self, capacity: Capacity, content: bytes, media_type: str, headers: dict[str, str]) -> None:
        super().__init__(content, media_type=media_type, headers=headers)
        self.capacity = capacity

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.capacity.held_bytes += len(self.body)
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            for start in range(0, len(self.body), _CHUNK):
                more = start + _CHUNK < len(self.body)
                await send(
                    {
                        "type": "http.response.body",
                        "body": self.body[start : start + _CHUNK],
                        "more_body": more,
                    }
                )
        finally:
            self.capacity.held_bytes -= len(self.body)


def check_readings(rows: int, tags: int) -> None:
    if rows * tags > MAX_REQUEST_READINGS:
        raise LimitError(
            f"{rows:,} rows of {tags:,} tags are over the limit of {MAX_REQUEST_READINGS:,} readings for one "
            f"request; ask for at most {MAX_REQUEST_READINGS // tags:,} rows at a time"
        )
