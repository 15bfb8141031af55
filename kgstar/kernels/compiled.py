"""What the Numba kernels share: compiler settings, and scalar functions that vectorise."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, SupportsIndex, cast

import numba
import numpy as np
import torch
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray
from torch import Tensor

type Array = NDArray[Any]
f32 = np.float32
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)
prange: Callable[[int], range] = numba.prange

_ARITHMETIC = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_OPTIONS = _ARITHMETIC | {"cache": True, "nogil": True}
_INNER = _ARITHMETIC | {"no_cpython_wrapper": True}
# Only explicit `prange` loops are threaded: threading array expressions too would triple the time to compile.
_LOOPS_ONLY = dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"), False)


def serial[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, numba.njit(**_OPTIONS)(function))


def threaded(function: Callable[..., None]) -> Callable[..., None]:
    return cast(Callable[..., None], numba.njit(parallel=dict(_LOOPS_ONLY), **_OPTIONS)(function))


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """For a function that only kernels call. It is cached within them, and needs no wrapper for Python."""
    return cast(Function, register_jitable(**_INNER)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, register_jitable(forceinline=True, **_INNER)(function))


def on_all_cores(kernel: Callable[..., None], jobs: int, *arguments: Any) -> None:
    """Run `kernel(first job, stride, *arguments)` on each core. For long jobs: it compiles far sooner than `prange`."""
    threads = min(torch.get_num_threads(), jobs)
    if threads <= 1:
        return kernel(0, 1, *arguments)
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(lambda thread: kernel(thread, threads, *arguments), range(1, threads))
        kernel(0, threads, *arguments)
        list(others)


def array_of(tensor: Tensor) -> Array:
    """The tensor's own memory where it is contiguous. NumPy has no bfloat16, so those come as their 16 bits."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _reinterpretation(source: Any, target: Any) -> Any:
    def typed(typing: Any, value: Any) -> Any:
        return target(source), lambda context, builder, _, given: builder.bitcast(
            given[0], context.get_value_type(target)
        )

    return intrinsic(typed)


_float_of_bits = _reinterpretation(numba.int32, numba.float32)
_bits_of_float = _reinterpretation(numba.float32, numba.int32)


@inlined
def exp(x: np.float32) -> np.float32:
    """Relative error under 1e-5, for x from -80 to 80. The C library's version would stop a loop from vectorising."""
    x = min(max(x, f32(-80)), f32(80)) * f32(1.4426950409)
    whole = np.rint(x)
    y = (x - whole) * f32(0.6931471806)
    series = ONE + y * (ONE + y * (HALF + y * (f32(1 / 6) + y * (f32(1 / 24) + y * f32(1 / 120)))))
    return f32(series * _float_of_bits(np.int32((np.int32(whole) + 127) << 23)))


@inlined
def sigmoid(x: np.float32) -> np.float32:
    return ONE / (ONE + exp(-x))


def load(array: Array, index: SupportsIndex) -> np.float32:
    """Inside a kernel, an element of a float32 or bfloat16 array."""
    raise TypeError("only compiled code can call this")


def store(array: Array, index: int, value: np.float32) -> None:
    """Inside a kernel, set an element of a float32 or bfloat16 array."""
    raise TypeError("only compiled code can call this")


def _load(array: Any, index: Any) -> Any:
    if array.dtype == numba.float32:
        return lambda array, index: array[index]
    return lambda array, index: _float_of_bits(np.int32(np.int32(array[index]) << 16))


def _store(array: Any, index: Any, value: Any) -> Any:
    def whole(array: Any, index: Any, value: Any) -> None:
        array[index] = value

    def rounded(array: Any, index: Any, value: Any) -> None:
        array[index] = np.int32(_bits_of_float(value) + 0x8000) >> 16

    return whole if array.dtype == numba.float32 else rounded


overload(load, jit_options={"forceinline": True}, strict=False)(_load)
overload(store, jit_options={"forceinline": True}, strict=False)(_store)
