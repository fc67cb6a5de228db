"""Projections off an orthonormal basis, and the vectors of compiled code."""

import math
from typing import Any

import numpy as np

from .compiled import Array, inlined

CACHE_LINE = 64  # bytes


def outside(basis: Array, values: Any) -> Any:
    """What the basis leaves of a vector, or of each column. It takes arrays and tensors alike."""
    return values - basis @ (basis.T @ values)


def residuals_of(basis: Array, values: Any) -> Any:
    """`outside`, for a basis that spans the intercept. Centring first keeps more digits."""
    return outside(basis, values - values.mean(axis=0))


def outside_both_sides(basis: Array, matrix: Array) -> Array:
    """M K M, for a square K and the M that projects off the basis."""
    left = outside(basis, matrix)
    left -= (left @ basis) @ basis.T
    return left


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Zeros that begin on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned_copy(values: Array, dtype: Any = np.float64) -> Array:
    copy = aligned_zeros(values.shape, dtype)
    copy[...] = values
    return copy


@inlined
def inner_product(first: Array, second: Array) -> float:
    total = 0.0
    for position in range(len(first)):
        total += first[position] * second[position]
    return total


@inlined
def copy_values(source: Array, target: Array) -> None:
    """Slice assignment would allocate, in case the two overlap."""
    for position in range(len(source)):
        target[position] = source[position]
