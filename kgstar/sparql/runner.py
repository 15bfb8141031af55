"""Runs queries in worker processes, because the engine has no time limit and ignores Ctrl-C."""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from kgstar.errors import KgstarError
from kgstar.sparql.queries import Query
from kgstar.sparql.worker import REFUSED, Request, receive, send

# Not multiprocessing, which would run the caller's script again unless that has a `__main__` guard.
_START = "import sys; sys.path[:] = sys.argv[1:]; from kgstar.sparql.worker import main; main()"


class Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent, which knows whether this worker is busy
        )

    def ask(self, request: Request, timeout: float | None, meanwhile: Callable[[], object] | None) -> bytes:
        assert self.process.stdin and self.process.stdout
        late = threading.Event()

        def stop() -> None:
            late.set()
            self.process.kill()

        timer = threading.Timer(min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), stop)
        timer.daemon = True
        timer.start()
        try:
            send(self.process.stdin, msgspec.msgpack.encode(request))
            if meanwhile:
                meanwhile()
            return receive(self.process.stdout)
        except (EOFError, BrokenPipeError):
            if late.is_set():
                raise KgstarError(
                    f"The query was stopped after {timeout:g} s. Narrow it, or raise --timeout."
                ) from None
            raise KgstarError("The query ended its process, most likely for lack of memory. Narrow it.") from None
        finally:
            timer.cancel()
            timer.join()
            if late.is_set():
                self.process.wait()

    def close(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            pass


class Pool:
    """Gives each query a worker of its own, and keeps up to `spare` of them for later. Threads may share a pool."""

    def __init__(self, spare: int = 2) -> None:
        self._spare = spare
        self._idle: list[Worker] = []
        self._owner = os.getpid()
        atexit.register(self.close)

    def run(
        self,
        store: Path,
        query: Query,
        format: str,
        timeout: float | None,
        meanwhile: Callable[[], object] | None = None,
    ) -> bytes:
        """The answer in a result format. `meanwhile` is called while the worker is busy."""
        worker = self._take() or Worker()
        try:
            reply = worker.ask(Request(os.fsencode(store), query, format), timeout, meanwhile)
        except BaseException:
            worker.close()
            raise
        if len(self._idle) < self._spare:
            self._idle.append(worker)
        else:
            worker.close()
        if reply[:1] == REFUSED:
            raise KgstarError(reply[1:].decode())
        return reply[1:]

    def close(self) -> None:
        while worker := self._take():
            worker.close()

    def _take(self) -> Worker | None:
        if self._owner != os.getpid():  # after a fork, the workers are still the parent's
            self._owner, self._idle = os.getpid(), []
        with suppress(IndexError):
            while (worker := self._idle.pop()).process.poll() is not None:
                worker.close()
            return worker
        return None


POOL = Pool()
