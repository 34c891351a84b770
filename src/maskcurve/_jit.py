"""The compile policy of every kernel.

Kernels are serial and release the GIL: Numba's own threads fight BLAS's, and are not safe under
threads or fork. Numba's cache misses an edit to a callee in another file, so a kernel calls only
kernels of its own file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(F, njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no folder that it may write a cache to.
        return cast(F, njit(**options)(function))


def kernel(function: F) -> F:
    """Compile with strict floating-point rules."""
    return _compile(function)


def summing_kernel(function: F) -> F:
    """Compile with leave to reorder sums, so that they vectorise. NaN and infinity still count."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inlined(function: F) -> F:
    """Compile a helper into the kernels that call it."""
    return _compile(function, inline="always")
