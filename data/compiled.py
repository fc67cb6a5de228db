"""How functions are compiled, and how compiled work is spread over threads."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite.binding import parse_assembly
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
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


class _CacheEntry(CompileResultCacheImpl):
    def reduce(self, compiled: Any) -> Any:
        """Without the environments of numba's own functions, which import their modules."""
        *parts, environments = super().reduce(compiled)
        ours = [each for each in environments if not each.globals["__name__"].startswith("numba.")]
        return (*parts, tuple(ours))


class _Cache(FunctionCache):
    """numba's own cache imports the whole compiler, and SciPy, but cached code needs neither."""

    _impl_class = _CacheEntry

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _LinkedOnly(JITCodeLibrary):
    """Code that is only linked into kernels. numba would optimise and assemble it, with all that
    it calls, again at every depth of calls.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True
        variables = self._get_module_for_linking().global_variables
        environments = (str(variable) for variable in variables if "NumbaEnv" in variable.name)
        self._final_module = parse_assembly("\n".join(environments))  # numba writes to these.
        super()._finalize_final_module()


class _LinkingCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


INNER = {"_nrt": False, "no_cpython_wrapper": True, "pipeline_class": _LinkingCompiler}


def _compile(function: Any, **options: Any) -> Any:
    # numba's cache misses a change to a callee in another file, but it does go by name.
    function.__qualname__ += f"_{_source_digest(function.__module__)[:8]}"
    return numba.njit(function, **options, **_OPTIONS)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, or that allocates arrays."""
    compiled = _compile(function, _nrt=True)
    compiled._cache = _Cache(function)
    return compiled


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It cannot allocate, and counts no references."""
    return _compile(function, **INNER, forceinline=False)  # Else it inherits its caller's choice.


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `inner`, for a function so small that passing its records would cost more than it."""
    return _compile(function, **INNER, forceinline=True)


def available_threads() -> int:
    """The cores that this process may use, which a scheduler may have restricted."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_blocks[T](
    work: Callable[[int, int], T], total: int, threads: int | None = None, block: int = 8192
) -> list[T]:
    """Call `work(start, stop)` on blocks of `range(total)`, which do not depend on `threads`."""
    return list(stream_blocks(work, total, threads, block))


def stream_blocks[T](
    work: Callable[[int, int], T], total: int, threads: int | None, block: int
) -> Iterator[T]:
    """The results of `map_blocks` as they come, so that each can free its memory for the next."""
    starts, threads = range(0, total, block), threads or available_threads()
    stops = [min(start + block, total) for start in starts]
    if threads == 1:  # Another thread might run on another core, whose cache is cold.
        yield from map(work, starts, stops)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, starts, stops)
