"""The process that answers queries, one at a time, until its input closes."""

import gc
import os
import queue
import struct
import sys
import threading
from typing import IO

import msgspec

from kgstar.errors import KgstarError
from kgstar.sparql.queries import Query

IDLE_SECONDS = 30
ANSWERED, REFUSED = b"+", b"-"
_LENGTH = struct.Struct(">Q")


class Request(msgspec.Struct):
    store: bytes  # a path, which need not be valid UTF-8
    query: Query
    format: str


def send(pipe: IO[bytes], *parts: bytes) -> None:
    pipe.writelines([_LENGTH.pack(sum(map(len, parts))), *parts])
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    if len(head := pipe.read(_LENGTH.size)) == _LENGTH.size:
        (length,) = _LENGTH.unpack(head)
        if len(message := pipe.read(length)) == length:
            return message
    raise EOFError


def main() -> None:
    from pyoxigraph import Store

    from kgstar.sparql.engine import answer

    _limit_memory()
    gc.set_threshold(1_000_000)  # rows hold no cycles, and collecting among them doubles the time of a large result
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    stores: dict[bytes, Store] = {}
    while True:
        try:
            request = msgspec.msgpack.decode(requests.get(timeout=IDLE_SECONDS), type=Request)
        except queue.Empty:
            stores.clear()
            continue
        try:
            if request.store not in stores:
                stores = {request.store: Store.read_only(os.fsdecode(request.store))}
            send(sys.stdout.buffer, ANSWERED, answer(stores[request.store], request.query, request.format))
        except KgstarError as error:
            send(sys.stdout.buffer, REFUSED, str(error).encode())
        except OSError as error:
            send(sys.stdout.buffer, REFUSED, f"Cannot read the query store: {error}".encode())


def _listen(requests: queue.SimpleQueue[bytes]) -> None:
    """Reads even during a query, so that the worker ends with its parent however that ends."""
    try:
        while True:
            requests.put(receive(sys.stdin.buffer))
    finally:
        os._exit(0)


def _limit_memory() -> None:
    """A runaway sort or join then ends this process, and not whichever one the system picks."""
    if sys.platform == "linux":
        import resource

        half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > half:
            resource.setrlimit(resource.RLIMIT_DATA, (half, hard))
