"""How functions are compiled, and how compiled work is spread over threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]

# Sums may be reordered, but infinities keep their meaning: priors use them.
_OPTIONS = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, or that allocates arrays."""
    return numba.njit(function, _nrt=True, **_OPTIONS)


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It cannot allocate, and counts no references."""
    return numba.njit(function, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `inner`, for a function so small that passing its records would cost more than it."""
    return numba.njit(function, _nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def available_threads() -> int:
    """The cores that this process may use, which a scheduler may have restricted."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_blocks[T](
    work: Callable[[int, int], T], total: int, threads: int | None = None, block: int = 8192
) -> list[T]:
    """Call `work(start, stop)` on blocks of `range(total)`, which do not depend on `threads`."""
    with ThreadPoolExecutor(threads or available_threads()) as pool:
        starts = range(0, total, block)
        return list(pool.map(lambda start: work(start, min(start + block, total)), starts))
