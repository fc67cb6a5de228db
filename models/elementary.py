"""exp, log and erfc without branches or calls, so that loops over them become vector code.

The system's own take one number at a time, and would be most of the time of a scan's scores.
"""

import math

import numpy as np

from ..data.compiled import Array, inlined

_LOG_2 = math.log(2)
FRACTION_BITS, BIAS = 52, 1023
WHOLE = 2.0**FRACTION_BITS  # Added to a float, it rounds it and leaves it in the lowest bits.
_WHOLE_BITS, _ROOT_HALF_BITS = np.array([WHOLE, 0.5**0.5]).view(np.int64).tolist()
_LEAST_POWER, _MOST_POWER = -708.0, 709.0
_EXP_SERIES = np.array([1 / math.factorial(order) for order in range(14)])
_ATANH_SERIES = 1 / np.arange(1.0, 20.0, 2.0)
_MOST_FOR_SERIES = 0.25
_ERFC_BEND, _MOST_FOR_ERFC = 3.0, 26.0


def _interpolate_erfc(terms: int) -> Array:
    """`exp(x^2) erfc(x) / t` as a polynomial in `t = 1 / (1 + x / bend)`, at Chebyshev's nodes."""
    least = 1 / (1 + _MOST_FOR_ERFC / _ERFC_BEND)
    nodes = least + (1 - least) * np.cos(np.linspace(0, np.pi / 2, terms)) ** 2
    scaled = [math.exp(x * x) * math.erfc(x) for x in _ERFC_BEND * (1 / nodes - 1)]
    return np.linalg.solve(np.vander(nodes, increasing=True), scaled / nodes)


_ERFC_SERIES = _interpolate_erfc(14)


@inlined
def _polynomial(coefficients: Array, x: float) -> float:
    """The even and odd terms apart, so that each waits for half as many others."""
    even, odd, square = coefficients[-2], coefficients[-1], x * x
    for step in range(2, len(coefficients) // 2 + 1):
        even = even * square + coefficients[len(coefficients) - 2 * step]
        odd = odd * square + coefficients[len(coefficients) - 2 * step + 1]
    return even + odd * x


@inlined
def exp(x: float) -> float:
    """To 13 digits. It is 0 below the normal floats, and stops growing short of infinity."""
    bounded = _MOST_POWER if x > _MOST_POWER else x
    twos = np.rint(bounded / _LOG_2)
    scale = np.int64(np.float64(twos + (WHOLE + BIAS)).view(np.int64) << FRACTION_BITS)
    value = _polynomial(_EXP_SERIES, bounded - twos * _LOG_2) * scale.view(np.float64)
    return 0.0 if x < _LEAST_POWER else float(value)


@inlined
def _twice_atanh(x: float) -> float:
    return 2 * x * _polynomial(_ATANH_SERIES, x * x)


@inlined
def log(x: float) -> float:
    """Of a positive normal float, to 14 digits."""
    bits = np.float64(x).view(np.int64)
    biased = (bits + ((BIAS << FRACTION_BITS) - _ROOT_HALF_BITS)) >> FRACTION_BITS
    near_one = np.int64(bits - ((biased - BIAS) << FRACTION_BITS)).view(np.float64)
    twos = np.rint(np.int64(biased | _WHOLE_BITS).view(np.float64) - (WHOLE + BIAS))
    return twos * _LOG_2 + _twice_atanh(float((near_one - 1) / (near_one + 1)))


@inlined
def log_complement(x: float) -> float:
    """log(1 - x) for x from 0 to below 1, which keeps the digits of a small x."""
    return log(1 - x) if x > _MOST_FOR_SERIES else _twice_atanh(x / (x - 2))


@inlined
def erfc(x: float) -> float:
    """From 0 to 26, to nine digits."""
    t = _ERFC_BEND / (_ERFC_BEND + x)
    return exp(-x * x) * t * _polynomial(_ERFC_SERIES, t)
