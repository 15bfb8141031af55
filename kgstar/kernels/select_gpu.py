"""The Triton twin of `nearest`. It reads the table once, where the reference makes four copies of it and sorts."""

# mypy: disable-error-code="untyped-decorator"

import torch
import triton
import triton.language as tl
from torch import Tensor

from kgstar.kernels.softmax import LEAST_SQUARE
from kgstar.kernels.twins import COMPILING

BLOCKS, COLUMNS = 16, 256  # of a program, and of a block


def nearest(squares: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """A row's k least values lie in the k blocks with the least minima."""
    (rows, width), blocks = squares.shape, triton.cdiv(squares.shape[1], COLUMNS)
    minima, totals = squares.new_empty(2, rows, blocks, dtype=torch.float32)
    with torch.cuda.device_of(squares):
        grid = rows, triton.cdiv(blocks, BLOCKS)
        _summarise[grid](
            squares.contiguous(), minima, totals, width, blocks, LEAST_SQUARE, BLOCKS, COLUMNS, **COMPILING
        )
    best = minima.topk(min(count, blocks), largest=False).indices
    columns = (best[:, :, None] * COLUMNS + torch.arange(COLUMNS, device=squares.device)).flatten(1)
    values = squares.gather(1, columns.clamp(max=width - 1)).masked_fill_(columns >= width, torch.inf)
    return columns.gather(1, values.topk(count, largest=False).indices), totals.logsumexp(1)


@triton.jit
def _summarise(
    squares: tl.tensor,
    minima: tl.tensor,
    totals: tl.tensor,
    width: int,
    blocks: int,
    floor: tl.constexpr,
    together: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    """Each block's least value, and its log-sum-exp of minus the distance."""
    q = tl.program_id(0).to(tl.int64)
    block = tl.program_id(1) * together + tl.arange(0, together)
    j = block[:, None] * columns + tl.arange(0, columns)[None, :]
    values = tl.where(j < width, tl.load(squares + q * width + j, j < width).to(tl.float32), 3e38)
    distances = tl.sqrt(tl.maximum(values, floor))
    base = tl.min(distances, 1)
    total = tl.log(tl.sum(tl.exp(base[:, None] - distances), 1)) - base
    tl.store(minima + q * blocks + block, tl.min(values, 1), block < blocks)
    tl.store(totals + q * blocks + block, total, block < blocks)
