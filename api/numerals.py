"""Numbers as text, for tables of millions of rows, which polars prints slower than we scan them.

Each function writes at `out[at]` and returns where its text ends. It may spill a few bytes beyond.
A *word* holds up to eight characters, the first in its lowest byte.
"""

import math

import numpy as np

from .data.compiled import Array, inlined

LONGEST_FLOAT, LONGEST_INTEGER = len("-1.23456e-300"), len(str(-(2**63)))
_DIGITS = 6
_LOWEST_FIXED = -5  # the least decimal exponent that is written without an `e`

_FRACTION_BITS, _BIAS = 52, 1023
_INFINITY = 2047 << _FRACTION_BITS
# For each power of two, subnormal ones first: its decimal exponent, and the factors that take a
# mantissa to six whole digits in that decade and in the next. Powers of ten would overflow.
_BINARY = np.arange(-_BIAS - _FRACTION_BITS, _BIAS + 1)
_DECADE = np.floor(_BINARY * math.log10(2)).astype(np.int64)
_DECIMALS = _DIGITS - 1 - _DECADE[:, None] - [0, 1]
_FACTOR = np.ldexp(5.0**_DECIMALS, _DECIMALS + _BINARY[:, None])


def _word(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


_TRIPLE = np.array([_word(f"{number:03}") for number in range(1000)])
_UP_TO_LAST_NONZERO = np.array([len(f"{number:03}".rstrip("0")) for number in range(1000)])
_ZEROS, _NA, _INF, _ZERO = map(_word, ("0000000", "NA", "inf", "0.0"))
_POINT, _MINUS, _E_PLUS, _E_MINUS = map(_word, (".", "-", "e+", "e-"))


@inlined
def put_word(out: Array, at: int, word: int | np.int64, length: int) -> int:
    for byte in range(8):  # This compiles to one store.
        out[np.uint64(at + byte)] = word >> 8 * byte
    return at + length


@inlined
def put_character(out: Array, at: int, character: int, wanted: bool) -> int:
    out[np.uint64(at)] = character
    return at + wanted


@inlined
def put_integer(out: Array, at: int, value: int) -> int:
    at = put_character(out, at, _MINUS, value < 0)
    size, ten = np.uint64(abs(value)), np.uint64(10)
    length, rest = 1, size // ten
    while rest:
        length, rest = length + 1, rest // ten
    for place in range(length):
        out[np.uint64(at + length - 1 - place)] = ord("0") + np.int64(size % ten)
        size //= ten
    return at + length


@inlined
def put_float(out: Array, at: int, bits: int) -> int:
    """The float with these bits to six significant digits, or NA. It never reads as an integer."""
    size = bits & (2**63 - 1)
    if size > _INFINITY:
        return put_word(out, at, _NA, 2)
    at = put_character(out, at, _MINUS, bits < 0)
    if not 1 << _FRACTION_BITS <= size < _INFINITY:
        if size == 0 or size == _INFINITY:
            return put_word(out, at, _INF if size else _ZERO, 3)
        # A subnormal's bits count units of 2^-1074.
        size = int(np.float64(size).view(np.int64)) - (1074 << _FRACTION_BITS)
    whole, exponent = _rounded(size)
    digits, count = _significant(whole)
    if _LOWEST_FIXED <= exponent < _DIGITS:
        return _put_fixed(out, at, digits, count, exponent)
    _put_fixed(out, at, digits, count, 0)
    at = put_word(out, at + count + (count > 1), _E_MINUS if exponent < 0 else _E_PLUS, 2)
    return put_integer(out, at, abs(exponent))


@inlined
def _rounded(bits: int) -> tuple[int, int]:
    """A positive float's first six digits as an integer, and its decimal exponent."""
    power = np.uint64((bits >> _FRACTION_BITS) + _FRACTION_BITS)
    fraction = bits & ((1 << _FRACTION_BITS) - 1)
    mantissa = np.int64(fraction | _BIAS << _FRACTION_BITS).view(np.float64)
    next_decade = mantissa * _FACTOR[power, 0] >= 10**_DIGITS - 0.5
    whole = np.rint(mantissa * _FACTOR[power, np.uint64(next_decade)])
    return int(whole), _DECADE[power] + next_decade


@inlined
def _significant(whole: int) -> tuple[int, int]:
    """Six digits as a word, and how many are left without the zeros at their end."""
    high = np.uint64(np.uint32(whole)) // np.uint64(1000)
    low = np.uint64(whole) - np.uint64(1000) * high
    count = 3 + _UP_TO_LAST_NONZERO[low] if low else _UP_TO_LAST_NONZERO[high]
    return _TRIPLE[high] | _TRIPLE[low] << 24, count


@inlined
def _put_fixed(out: Array, at: int, digits: int, count: int, exponent: int) -> int:
    # By arithmetic, because a branch on the exponent's sign would often be mispredicted.
    before, zeros = max(exponent + 1, 0), max(-exponent - 1, 0)
    point = at + max(before, 1)
    put_word(out, at, digits if before else _ZEROS, 0)
    put_word(out, point, _POINT | _ZEROS << 8, 0)
    after = (digits | ord("0") << 8 * _DIGITS) >> 8 * before
    return put_word(out, point + 1 + zeros, after, max(count - before, 1))
