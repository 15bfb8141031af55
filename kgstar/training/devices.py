"""Where work runs, in what precision and from what seed, and what happens when the memory there runs out."""

import contextlib
import gc
import logging
from collections.abc import Callable, Iterator

import torch

from kgstar.errors import KgstarError

log = logging.getLogger("kgstar")


def find_device(name: str | None = None) -> torch.device:
    """The named device, or the best one present."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{number}" for number in range(gpus))]
    name = name or ("cuda" if gpus else "cpu")
    if name not in present:
        raise KgstarError(f"There is no device {name!r} here. Choose from {', '.join(present)}.")
    return torch.device("cuda", torch.cuda.current_device()) if name == "cuda" else torch.device(name)


def fast_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it faster than float32."""
    if device.type == "cuda":
        fast = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        capabilities = torch.cpu.get_capabilities()
        fast = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return torch.bfloat16 if fast else torch.float32


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeded randomness that leaves the caller's own as it was."""
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng([device] if on_gpu else []), torch.cuda.device(device if on_gpu else -1):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        with torch.enable_grad():
            yield


def within_memory[Result](work: Callable[[int], Result], batch_size: int, least: int = 1) -> Result:
    """`work(batch_size)`, with the batch halved for as long as the device runs out of memory."""
    while True:
        try:
            return work(batch_size)
        except torch.OutOfMemoryError:
            batch_size //= 2
        gc.collect()
        torch.cuda.empty_cache()
        if batch_size < least:
            raise KgstarError("The model does not fit on the GPU. Use a smaller --dimension, or --device cpu.")
        log.warning("The GPU ran out of memory. Going on with batches of %d.", batch_size)
