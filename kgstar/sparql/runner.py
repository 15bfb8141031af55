"""Runs queries in worker processes, because the engine has no time limit and ignores Ctrl-C."""

import atexit
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path

import msgspec

from kgstar.errors import KgstarError
from kgstar.sparql.queries import Query
from kgstar.sparql.worker import REFUSED, Request, receive, send

# Not multiprocessing, which would run the caller's script again unless that has a `__main__` guard.
_START = "import sys; sys.path[:] = sys.argv[1:]; from kgstar.sparql.worker import main; main()"
_WATCH_SECONDS = 0.1


class QueryStoppedError(KgstarError):
    pass


@dataclass(frozen=True)
class Patience:
    timeout: float | None
    meanwhile: Callable[[], object] = bool  # called while the worker is busy
    abandoned: Callable[[], bool] = bool  # whether nobody waits for the answer any more


class Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent, which knows whether this worker is busy
        )

    def ask(self, request: Request, patience: Patience) -> bytes:
        assert self.process.stdin and self.process.stdout
        done, stopped, deadline = threading.Event(), threading.Event(), time.monotonic() + (patience.timeout or inf)

        def watch() -> None:
            while not done.wait(min(_WATCH_SECONDS, deadline - time.monotonic())):
                if time.monotonic() >= deadline or patience.abandoned():
                    stopped.set()
                    self.process.kill()
                    return

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            send(self.process.stdin, msgspec.msgpack.encode(request))
            patience.meanwhile()
            return receive(self.process.stdout)
        except EOFError, BrokenPipeError:
            if stopped.is_set():
                late = f" after {patience.timeout:g} s. Narrow it, or raise --timeout" if patience.timeout else ""
                raise QueryStoppedError(f"The query was stopped{late}.") from None
            raise KgstarError("The query ended its process, most likely for lack of memory. Narrow it.") from None
        finally:
            done.set()
            watcher.join()
            if stopped.is_set():
                self.process.wait()

    def close(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            pass


class Pool:
    """Gives each query a worker of its own, and keeps up to `spare` of them for later. Threads may share a pool."""

    def __init__(self, spare: int = 2) -> None:
        self.spare = spare
        self._idle: list[Worker] = []
        self._owner = os.getpid()
        atexit.register(self.close)

    def run(self, store: Path, query: Query, format: str, patience: Patience) -> bytes:
        """The answer in a result format."""
        worker = self._take() or Worker()
        try:
            reply = worker.ask(Request(os.fsencode(store), query, format), patience)
        except BaseException:
            worker.close()
            raise
        if len(self._idle) < self.spare:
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
