"""Significant digits for tables of millions of rows, where polars' rounding outlasts the scan."""

import math

import numpy as np
import polars as pl

from .data.compiled import Array, kernel

_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_BIAS = 1023
# For each binary exponent, the decimal exponent of its smallest number, and the next power of ten.
_DECADE = np.floor((np.arange(2 * _BIAS + 2) - _BIAS) * math.log10(2)).astype(np.int16)
_NEXT_POWER = 10.0 ** np.minimum(_DECADE + 1, 308)


def rounded(column: pl.Series, digits: int) -> pl.Series:
    """Floats whose shortest text has at most `digits` significant digits. NaN becomes null."""
    values = column.cast(pl.Float64).to_numpy(writable=True)
    # Far from 1 a power of ten is not exact, and arithmetic would leave a tail of digits.
    extreme = _round(values, digits)
    values[extreme] = [float(f"{value:.{digits}g}") for value in values[extreme]]
    return pl.Series(column.name, values, nan_to_null=True)


@kernel
def _round(values: Array, digits: int) -> Array:
    """Round in place where that can be exact, and return the positions of the others."""
    bits, extreme, count = values.view(np.uint64), np.empty(len(values), np.int64), 0
    for position, value in enumerate(values):
        binary = (bits[position] >> np.uint64(52)) & np.uint64(2 * _BIAS + 1)
        decimals = digits - 1 - _DECADE[binary] - (abs(value) >= _NEXT_POWER[binary])
        exact = (decimals >= 0) & (decimals < len(_EXACT_POWERS))
        scale = _EXACT_POWERS[decimals * exact]
        # Without branches, because NaNs fall unpredictably.
        nearest = np.rint(value * scale) / scale
        values[position] = nearest if exact else value
        extreme[count] = position
        count += (not exact) & (abs(value) > 0) & (abs(value) < math.inf)
    return extreme[:count]
