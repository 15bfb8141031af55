"""Under torchrun, the first process runs the command, and the others help it with each embedding that it trains."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import numba
import torch
from torch import distributed

from kgstar.errors import KgstarError
from kgstar.training.embedding import Embedding
from kgstar.training.job import Job
from kgstar.training.running import Oversight, train
from kgstar.training.team import ALONE, LOST, SILENCE, Team

IDLING = timedelta(days=30)  # how long to wait for the next job


@dataclass
class _Crew:
    idle: Team = ALONE
    working: Team = ALONE
    busy: bool = False
    gpus: int = 0  # how many workers have one of their own


_crew = _Crew()


def crew_size() -> int:
    return _crew.working.size


@contextmanager
def assembled() -> Iterator[None]:
    """The first process runs the block. The others exit when it is done."""
    os.environ.setdefault("TORCH_NCCL_BLOCKING_WAIT", "1")  # a failure is raised, where a watchdog would just abort
    before = signal.signal(signal.SIGTERM, _stop)  # torchrun sends it to the rest when one worker fails
    try:
        distributed.init_process_group("gloo", timeout=IDLING)
    except (RuntimeError, ValueError) as error:
        raise KgstarError(f"The workers could not meet: {error}") from error
    rank, size = distributed.get_rank(), distributed.get_world_size()
    try:
        _crew.idle = Team(rank, size)
        _crew.gpus = int(_crew.idle.total(torch.tensor([int(_own_gpu() < torch.cuda.device_count())])))
        backend = "cpu:gloo,cuda:nccl" if _crew.gpus == size else "gloo"
        group = distributed.new_group(timeout=SILENCE, backend=backend)
        assert isinstance(group, distributed.ProcessGroup)  # every worker is a member
        _crew.working = Team(rank, size, group)
        if rank:
            _follow()
            raise SystemExit(0)
        _share_cores(1)
        try:
            yield
        finally:
            if not _crew.busy:
                _crew.idle.told({})
    except KgstarError:
        before = signal.SIG_IGN  # or torchrun would end this process before it has said why it stops
        raise
    finally:
        if _crew.busy and _crew.gpus == size and _crew.working.group:
            _crew.working.group.abort()  # NCCL's orderly end would wait for the lost worker
        _crew.idle = _crew.working = ALONE
        signal.signal(signal.SIGTERM, before)
        disband()


def disband() -> None:
    distributed.destroy_process_group()
    time.sleep(0.1)  # gloo's threads abort the process if Python exits while they still free the last message


def train_together(job: Job, device: torch.device, oversight: Oversight) -> Embedding:
    if crew_size() == 1:
        return train(job, device, oversight)
    if crew_size() > job.settings.batch_size:
        raise KgstarError(f"This graph has work for at most {job.settings.batch_size} workers.")
    if device.type == "cuda":
        _check_gpus(device)
    _crew.busy = True
    _crew.idle.told(job.tensors() | {"cuda": torch.tensor(device.type == "cuda")})
    _share_cores(int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    embedding = train(job, device, oversight, _crew.working)
    _share_cores(1)
    _crew.busy = False
    return embedding


def _own_gpu() -> int:
    return int(os.environ.get("LOCAL_RANK", 0))


def _check_gpus(device: torch.device) -> None:
    if _crew.gpus < crew_size():
        raise KgstarError(
            f"Each worker needs a GPU of its own, and {crew_size()} workers have {_crew.gpus}."
            " Start one worker for each GPU, or use --device cpu."
        )
    if device.index != _own_gpu():
        raise KgstarError(f"Workers take a machine's GPUs in order. Set CUDA_VISIBLE_DEVICES, not --device {device}.")


def _follow() -> None:
    _share_cores(int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    while message := _crew.idle.told({}):
        device = torch.device(f"cuda:{_own_gpu()}" if message["cuda"] else "cpu")
        _crew.busy = True
        train(Job.of(message), device, team=_crew.working)
        _crew.busy = False


def _share_cores(processes: int) -> None:
    """torchrun gives each process one thread, which leaves cores idle, most of all while the first one searches."""
    threads = max(1, numba.config.NUMBA_NUM_THREADS // processes)
    numba.set_num_threads(threads)
    torch.set_num_threads(threads)


def _stop(*_: object) -> None:
    _crew.busy = True
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KgstarError(LOST)
