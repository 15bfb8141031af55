"""The workers that train one embedding together, and what they say to each other."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from safetensors.torch import load, save
from torch import Tensor, distributed

from kgstar.errors import KgstarError
from kgstar.training.tensors import Tensors, on_host

SILENCE = timedelta(minutes=10)  # how long to wait for a worker within a job
LOST = "A worker was lost or stopped. Run the same command again, with any number of workers, and training resumes."


@dataclass(frozen=True)
class Team:
    """Worker 0 leads. Worker r of n owns the entities r, r + n, r + 2n and so on. By default a worker is alone."""

    rank: int = 0
    size: int = 1
    group: distributed.ProcessGroup | None = None

    def share(self, start: int, stop: int) -> tuple[slice, slice]:
        """Where this worker's entities lie within a range of all of them, and within its own table."""
        first, last = (-((self.rank - bound) // self.size) for bound in (start, stop))
        return slice((self.rank - start) % self.size, None, self.size), slice(first, last)

    def total(self, tensor: Tensor) -> Tensor:
        """The sum over all workers, in place."""
        if self.size > 1:
            with _noticing_loss():
                work = distributed.all_reduce(tensor, group=self.group, async_op=True)
                # Waiting within CUDA for a lost worker would be deaf to the signal that ends the job.
                deadline = time.monotonic() + SILENCE.total_seconds()
                while tensor.is_cuda and not work.is_completed() and time.monotonic() < deadline:
                    pass
                work.wait()
        return tensor

    def joined(self, owned: Tensor, start: int, stop: int) -> Tensor:
        """A range of the whole table, from each worker's own rows."""
        if self.size == 1:
            return owned[start:stop]
        whole, (among_all, among_own) = owned.new_zeros(stop - start, *owned.shape[1:]), self.share(start, stop)
        whole[among_all] = owned[among_own]
        return self.total(whole)

    def told(self, message: Tensors) -> Tensors:
        """The leader's message. That of the others is ignored."""
        if self.size == 1:
            return message
        data = torch.frombuffer(bytearray(save(on_host(message))), dtype=torch.uint8)
        with _noticing_loss():
            distributed.broadcast(size := torch.tensor([len(data)]), 0, self.group)
            distributed.broadcast(data := data.new_empty(int(size)) if self.rank else data, 0, self.group)
        return load(data.numpy().tobytes()) if self.rank else message


ALONE = Team()


@contextmanager
def _noticing_loss() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise KgstarError(LOST) from error
