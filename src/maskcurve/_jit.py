"""The compile policy of every kernel.

Kernels are serial and release the GIL: Numba's own threads fight BLAS's, and are not safe under
threads or fork. Numba's cache misses an edit to a callee in another file, so a kernel calls only
kernels of its own file.
"""

from collections.abc import Callable
from typing import Any, cast

from numba import config, njit
from numba.cpython.unsafe import numbers


def _compile[F: Callable[..., Any]](function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(F, njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no folder that it may write a cache to.
        return cast(F, njit(**options)(function))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile with strict floating-point rules."""
    return _compile(function)


def summing_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile with leave to reorder sums, so that they vectorise. NaN and infinity still count."""
    return _compile(function, fastmath={"reassoc", "contract"})


def fusing_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile with leave to fuse a product with a sum, and to reorder nothing."""
    return _compile(function, fastmath={"contract"})


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper into the kernels that call it."""
    return _compile(function, inline="always")


def _trailing_zeros(word: Any) -> int:
    return (int(word) & -int(word)).bit_length() - 1 if word else 64


#: The position of a word's lowest set bit, or 64. Numba's own cannot run with the JIT off.
trailing_zeros: Any = _trailing_zeros if config.DISABLE_JIT else numbers.trailing_zeros
