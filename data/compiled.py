"""How functions are compiled, and how compiled work is spread over threads."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

type Array = np.ndarray[Any, np.dtype[Any]]

# Sums may be reordered, but infinities keep their meaning: priors use them.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


@cache
def _source_digest(module: str) -> str:
    """A digest of a module and of all that it imports from this package."""
    source = Path(str(sys.modules[module].__file__)).read_text("utf-8")
    package = module.rpartition(".")[0]
    imported = [
        resolve_name(name, package) for name in re.findall(r"(?m)^from (\.+\w\S*) ", source)
    ]
    for names in re.findall(r"(?m)^from \. import (.*)", source):
        imported += [f"{package}.{name}" for name in names.split(", ")]
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()


class _Cache(FunctionCache):
    """numba's own cache imports the whole compiler, and SciPy, but cached code needs neither."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _compile(function: Any, **options: bool) -> Any:
    # numba's cache misses a change to a callee in another file, but it does go by name.
    function.__qualname__ += f"_{_source_digest(function.__module__)[:8]}"
    compiled = numba.njit(function, **options, **_OPTIONS)
    compiled._cache = _Cache(function)
    return compiled


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, or that allocates arrays."""
    return _compile(function, _nrt=True)


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It cannot allocate, and counts no references."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `inner`, for a function so small that passing its records would cost more than it."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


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
