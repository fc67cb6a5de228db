"""How functions are compiled, and how compiled work is spread over threads."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite.binding import parse_assembly
from numba.core.caching import (
    CompileResultCacheImpl,
    FunctionCache,
    IndexDataCacheFile,
    InTreeCacheLocator,
)
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

from .source_digests import source_digest

type Array = np.ndarray[Any, np.dtype[Any]]

# Sums may be reordered, but infinities keep their meaning: priors use them.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}


def ready_folders(source: str) -> list[Path]:
    """Where `bayesloci compile` may have left a file's code. They need not be writable."""
    beside = Path(source).parent / "__pycache__"
    if not (chosen := numba.config.CACHE_DIR):
        return [beside]
    return [Path(chosen, InTreeCacheLocator.get_suitable_cache_subpath(source)), beside]


class _ReadOnlyLocator(InTreeCacheLocator):
    """The last resort, where numba would raise an error for want of a writable folder."""

    def ensure_cache_path(self) -> None:
        pass


class _CacheEntry(CompileResultCacheImpl):
    _locator_classes = (*CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)

    def reduce(self, compiled: Any) -> Any:
        """Without the environments of numba's own functions, which import their modules."""
        *parts, environments = super().reduce(compiled)
        ours = [each for each in environments if not each.globals["__name__"].startswith("numba.")]
        return (*parts, tuple(ours))


class _Cache(FunctionCache):
    """numba's own cache reads only the folder that it writes.

    It also imports the whole compiler, and SciPy, but cached code needs neither.
    """

    _impl_class = _CacheEntry

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        key, entry = self._index_key(signature, context.codegen()), self._impl
        for folder in (self._cache_path, *ready_folders(self._py_func.__code__.co_filename)):
            stored = IndexDataCacheFile(
                folder, entry.filename_base, entry.locator.get_source_stamp()
            )
            with suppress(PermissionError, NotADirectoryError):
                if (code := stored.load(key)) is not None:
                    return entry.rebuild(context, code)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A read-only or full disk costs only a later compilation.
            super().save_overload(signature, compiled)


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
    function.__qualname__ += f"_{source_digest(function.__module__)[:8]}"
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
