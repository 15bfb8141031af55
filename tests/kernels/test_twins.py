import logging
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from kgstar.kernels.adam import DenseAdam, Weights
from kgstar.kernels.adam_cpu import LazyAdam
from kgstar.kernels.hinge import hinge_sums
from kgstar.kernels.lift import lifted_points, lifted_regions
from kgstar.kernels.ragged import members
from kgstar.kernels.select import dots, mean_ranks, nearest
from kgstar.kernels.shrink import shrunken_box
from kgstar.kernels.softmax import softmax_gradient
from kgstar.kernels.twins import Twinned
from kgstar.training.ensemble import FAR

pytestmark = pytest.mark.usefixtures("several_threads")
CPU = torch.device("cpu")
TRITON_CASES = [
    *((hinge_sums, sizes) for sizes in [(1, 1, 1, True), (3, 5, 2, False), (33, 130, 9, True), (5, 1100, 7, False)]),
    *((nearest, sizes) for sizes in [(1, 1, 1), (3, 50, 50), (3, 9001, 8), (4, 9001, 40), (2, 5000, 700)]),
]
CASES = [
    *TRITON_CASES,
    *((shrunken_box, sizes) for sizes in [(1, 1, 1), (2, 3, 5), (67, 33, 1), (130, 100, 40)]),
    *((softmax_gradient, sizes) for sizes in [(1, 2), (3, 17), (65, 1031)]),
    *((kernel, sizes) for kernel in (lifted_points, lifted_regions) for sizes in [(1, 1), (67, 203)]),
    *((dots, sizes) for sizes in [(1, 1), (67, 203)]),
    *((mean_ranks, sizes) for sizes in [(1, 1), (9, 4099)]),
]


def twin_of(kernel, device="cpu"):
    return pkgutil.resolve_name(kernel.twins[device])


@pytest.mark.parametrize(("kernel", "sizes"), CASES, ids=[f"{k.reference.__name__}{s}" for k, s in CASES])
@pytest.mark.parametrize("seed", [0, 1])
def test_cpu_twin_gives_the_values_and_gradients_of_its_reference(kernel, sizes, seed):
    assert kernel.disagreement(twin_of(kernel), CPU, *sizes, seed=seed) < 2e-5
    assert kernel.on(CPU) is not kernel.reference


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize(("kernel", "sizes"), TRITON_CASES)
def test_triton_twin_on_a_gpu(kernel, sizes):
    gpu = torch.device("cuda", 0)
    assert kernel.disagreement(twin_of(kernel, "cuda"), gpu, *sizes) < 2e-5
    assert kernel.on(gpu) is not kernel.reference


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_nearest_on_a_gpu_reads_bfloat16_and_rows_that_are_all_ruled_out():
    squares = (torch.rand(3, 5000, generator=torch.Generator().manual_seed(0)) * 99).bfloat16().cuda()
    squares[0], squares[1, 3:] = FAR, FAR
    (columns, totals), expected = nearest(squares, 8), nearest.reference(squares, 8)
    assert columns.max() < 5000
    assert torch.equal(squares.gather(1, columns), squares.gather(1, expected[0]))
    torch.testing.assert_close(totals, expected[1])


@pytest.mark.skipif(torch.cuda.is_available(), reason="the twins run on the GPU itself")
def test_triton_twins_in_the_interpreter():
    pytest.importorskip("triton")
    script = f"""
from {__name__} import CPU, TRITON_CASES, twin_of
print(max(kernel.disagreement(twin_of(kernel, "cuda"), CPU, *sizes) for kernel, sizes in TRITON_CASES))
"""
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    assert float(subprocess.check_output([sys.executable, "-c", script], env=environment)) < 2e-5


def test_twins_read_and_write_bfloat16():
    squares, *rest = softmax_gradient.example(torch.Generator().manual_seed(0))
    expected = softmax_gradient.reference(squares.bfloat16().float(), *rest)[0]
    torch.testing.assert_close(softmax_gradient(squares.bfloat16(), *rest)[0].float(), expected, rtol=2**-8, atol=1e-7)
    points = torch.randn(5, 37, generator=torch.Generator().manual_seed(0), requires_grad=True)
    found, expected = (kernel(points, torch.bfloat16)[0] for kernel in (lifted_points, lifted_points.reference))
    torch.testing.assert_close(found, expected, rtol=2**-7, atol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(lifted, points, expected.detach()) for lifted in (found, expected))
    )
    assert nearest(squares.bfloat16(), 1)[0][:, 0].tolist() == squares.bfloat16().argmin(1).tolist()


def test_the_softmax_gradient_is_that_of_smoothed_cross_entropy():
    squares = (torch.rand(6, 9, generator=torch.Generator().manual_seed(0)) * 20 + 1).requires_grad_()
    targets, nothing = torch.arange(6), torch.zeros(0, dtype=torch.long)
    torch.nn.functional.cross_entropy(-squares.sqrt(), targets, label_smoothing=0.3, reduction="sum").backward()
    rest = torch.ones(9), targets, targets, torch.ones(6), nothing, torch.zeros(7, dtype=torch.long), 0.3
    torch.testing.assert_close(softmax_gradient.reference(squares.detach(), *rest)[0], squares.grad)


@pytest.mark.parametrize(("twin", "cause"), [("torch:chunk", "TypeError"), ("builtins:tuple", "relative error")])
def test_a_twin_that_fails_or_disagrees_gives_way_to_the_reference(twin, cause, caplog):
    kernel = Twinned(lambda rows: tuple(2 * rows), lambda random: [torch.randn(2, 3, generator=random)], cpu=twin)
    with caplog.at_level(logging.WARNING, "kgstar"):
        assert kernel(torch.ones(1, 2))[0].tolist() == [2, 2]
        kernel(torch.ones(1, 2))
    (message,) = caplog.messages
    assert cause in message


def test_lazy_adam_ends_where_adam_on_every_row_does():
    random, schedule = torch.Generator().manual_seed(0), torch.linspace(1, 0.01, 450)
    start = torch.randn(40, 19, generator=random)
    tables = [start.clone(), start.clone()]
    optimisers = [
        kind({"t": Weights(table, 0.01, 0.2)}, schedule)
        for kind, table in zip((DenseAdam, LazyAdam), tables, strict=True)
    ]
    for step in range(len(schedule)):
        ids = torch.randint(
            38 if step < 20 else 25, (7,), generator=random
        )  # repeats, long idleness, and rows never used
        goal = torch.randn(7, 19, generator=random)
        for optimiser in optimisers:
            (optimiser.rows("t", ids) - goal).square().sum().backward()
            optimiser.step()
    for optimiser in optimisers:
        optimiser.finish()
    assert (tables[0] - start).abs().mean() > 0.2
    torch.testing.assert_close(*tables, rtol=0, atol=2e-4)


@pytest.mark.parametrize(("capacity", "owners"), [(None, [0, 0, 0, 2, 2]), (7, [0, 0, 0, 2, 2, 2, 2]), (2, [0, 0])])
def test_members_fill_a_fixed_capacity_from_the_last_row(capacity, owners):
    places, owner, _ = members(torch.tensor([0, 2, 2, 5]), torch.tensor([2, 1, 0]), capacity)
    assert owner.tolist() == owners
    assert places.tolist()[:5] == [2, 3, 4, 0, 1][: len(owners)]


@pytest.mark.parametrize(("distance", "pull"), [(5.0, 0.0), (120.0, 0.5)])
def test_a_distance_that_all_candidates_share_is_pulled_in_only_when_it_is_long(distance, pull):
    squares, *rest = softmax_gradient.example(torch.Generator().manual_seed(0))
    by_distance = 2 * distance * softmax_gradient(torch.full_like(squares, distance**2), *rest)[0]
    torch.testing.assert_close(by_distance.sum(1), torch.full([len(squares)], pull), atol=1e-4, rtol=0)
