"""Threads for each kind of work, so that slow requests of one kind never make the others wait."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.exceptions import HTTPException
from starlette.requests import Request

MOST_BODY_BYTES = 1 << 20


class Lane:
    def __init__(self, name: str, threads: int, most: int) -> None:
        """Past `most` requests, running or waiting, another is refused at once."""
        self._name, self._most, self._busy = name, most, 0
        self._threads = ThreadPoolExecutor(threads, name)

    async def run[Result](self, request: Request, work: Callable[[Callable[[], bool]], Result]) -> Result:
        """`work` gets a function that tells whether the client has gone. The request's body must have been read."""
        if self._busy >= self._most:
            raise HTTPException(503, f"{self._most} {self._name} are under way. Try again soon.", {"Retry-After": "1"})
        gone = threading.Event()

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            gone.set()

        self._busy += 1
        watcher = asyncio.create_task(watch())
        try:
            return await asyncio.wrap_future(self._threads.submit(work, gone.is_set))
        finally:
            self._busy -= 1
            watcher.cancel()
            gone.set()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


async def body_of(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BODY_BYTES:
            raise HTTPException(413, f"A request is limited to {MOST_BODY_BYTES >> 20} MB.")
    return bytes(body)
