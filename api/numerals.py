"""Numbers as text, for tables of millions of rows, which polars prints slower than we scan them.

Each `put_` writes at `out[at]` and returns where its text ends. It may spill a few bytes beyond.
A *word* holds up to eight characters, the first in its lowest byte. A float's *style* is its sign
and decimal exponent. Tables by style take the place of branches, which would be mispredicted.
"""

import math
from typing import Any

import numpy as np

from .data.compiled import Array, inlined
from .data.intrinsics import lowest_bit, set_word_at
from .models.elementary import BIAS, FRACTION_BITS, WHOLE

LONGEST_FLOAT, LONGEST_INTEGER = len("-1.23456e-300"), len(str(-(2**63)))
_DIGITS = 6
_LOWEST_FIXED = -5  # the least decimal exponent that is written without an `e`
_LOWEST, _INFINITE, _MISSING = -324, 309, 310  # exponents, of which the last two are only marks
# A rounded float holds its digits as a word, then how many of each three count, then its style.
_COUNTS_BIT, _STYLE_BIT = 48, 52

_FRACTION = (1 << FRACTION_BITS) - 1
_STYLE_SHIFT = 32  # Until the digits are spelled, the style sits above them, as in `WHOLE`.


def _roundings() -> tuple[Array, Array, Array]:
    """For each power of two from 2^-1075 up, the fraction at which the next decade begins. Then,
    for both of its decades, the factor and term that make a mantissa six whole digits and a style.

    The first power stands for 0, and the last for infinity and NaN. Powers of ten would overflow.
    """
    binary = np.arange(-BIAS - FRACTION_BITS, BIAS + 2)[:, None]
    decade = np.floor(binary * math.log10(2)).astype(np.int64) + np.arange(2)
    decimals = _DIGITS - 1 - decade
    factor = np.ldexp(5.0**decimals, decimals + binary)
    # A hair early, so that the error of a factor never makes a seventh digit.
    bound = (((10**_DIGITS - 0.5) / factor[:, 0] - 1) * WHOLE).astype(np.int64) - 64
    bound[-1], decade[0], decade[-1], factor[[0, -1]] = 1, 0, (_INFINITE, _MISSING), 0
    return bound, factor.ravel(), WHOLE + (2 * (decade.ravel() - _LOWEST) << _STYLE_SHIFT)


def _word(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


def _layout(exponent: int, sign: str) -> tuple[int, ...]:
    """The text before the digits and its length, the same after them, and where the point goes."""
    before, after, point, whole = sign, "", ".", exponent + 1
    if exponent >= _INFINITE:
        before = sign + "inf" if exponent == _INFINITE else "NA"
    elif _LOWEST_FIXED <= exponent < 0:
        before, point, whole = f"{sign}0.{'0' * -whole}", "", _DIGITS
    elif whole == _DIGITS:
        point = ".0"
    elif not 0 <= exponent < _DIGITS:
        after, whole = f"e{exponent:+}", 1
    head, shifted = 256 ** min(whole, _DIGITS) - 1, _word(point) << 8 * min(whole, _DIGITS)
    return _word(before), len(before), _word(after), len(after), head, shifted


def _body_lengths(exponent: Array) -> Array:
    """Of the digits and their point, by style and by the digits' counts."""
    low, high = np.divmod(np.arange(16), 4)
    count = np.where(low, 3 + low, high)
    return np.select(
        [exponent >= _INFINITE, (exponent < _LOWEST_FIXED) | (exponent >= _DIGITS), exponent < 0],
        [0, count + (count > 1), count],
        np.maximum(count, exponent + 2) + 1,
    ).astype(np.uint8)


_BOUND, _FACTOR, _TERM = _roundings()
_EXPONENTS = range(_LOWEST, _MISSING + 1)
_LAYOUTS = np.array([_layout(exponent, sign) for exponent in _EXPONENTS for sign in ("", "-")])
_BODY_LENGTHS = _body_lengths(np.repeat(_EXPONENTS, 2)[:, None]).ravel()
_TRIPLES = [f"{number:03}" for number in range(1000)]
_TRIPLE, _COUNT = np.array([(_word(text), len(text.rstrip("0"))) for text in _TRIPLES]).T
_HIGH, _LOW = _TRIPLE | _COUNT << _COUNTS_BIT, _TRIPLE << 24 | _COUNT << _COUNTS_BIT + 2
_ALMOST_ZEROS = _word("00000")  # The last digit counts even if it is 0.


@inlined
def put_word(out: Array, at: int, word: int | np.int64, length: int) -> int:
    set_word_at(out, at, word)
    return at + length


@inlined
def put_character(out: Array, at: int, character: int, wanted: bool) -> int:
    out[np.uint64(at)] = character
    return at + wanted


@inlined
def _digits(whole: int | np.uint64) -> int:
    """Six digits as a word, with their counts above."""
    high = np.uint64(np.uint32(whole)) // np.uint64(1000)
    return _HIGH[high] | _LOW[np.uint64(np.uint32(whole)) - np.uint64(1000) * high]


@inlined
def put_integer(out: Array, at: int, value: int) -> int:
    at = put_character(out, at, ord("-"), value < 0)
    size, unit, million = np.uint64(abs(value)), np.uint64(1), np.uint64(10**_DIGITS)
    leading = size
    while leading >= million:
        leading, unit = leading // million, unit * million
    digits = _digits(leading)
    zeros = lowest_bit(np.uint64(digits ^ _ALMOST_ZEROS)) >> 3
    at = put_word(out, at, digits >> 8 * zeros, _DIGITS - zeros)
    while unit >= million:
        unit //= million
        at = put_word(out, at, _digits(size // unit % million), _DIGITS)
    return at


@inlined
def round_floats(bits: Any, out: Array) -> None:
    """Prepare the floats that `bits` points to for `put_float`. Short loops are the faster."""
    for at in range(len(out)):
        out[at] = _rounded(bits[at] & (2**63 - 1))
    for at in range(len(out)):
        style = out[at] >> _STYLE_SHIFT | (bits[at] < 0)
        out[at] = _digits(out[at]) | style << _STYLE_BIT


@inlined
def _rounded(bits: int) -> int:
    """A positive float's first six digits as an integer, under its style."""
    if bits <= _FRACTION:  # A subnormal's bits count units of 2^-1074.
        bits = int(np.float64(max(bits, 0.5)).view(np.int64)) - (1074 << FRACTION_BITS)
    power, fraction = (bits >> FRACTION_BITS) + FRACTION_BITS, bits & _FRACTION
    entry = np.uint64(2 * power + (fraction >= _BOUND[np.uint64(power)]))
    mantissa = np.int64(fraction | BIAS << FRACTION_BITS).view(np.float64)
    return int(np.float64(mantissa * _FACTOR[entry] + _TERM[entry]).view(np.int64))


@inlined
def put_float(out: Array, at: int, rounded: int) -> int:
    """Six significant digits, or NA. It never reads as an integer."""
    style, digits = np.uint64(rounded >> _STYLE_BIT), rounded & (1 << _COUNTS_BIT) - 1
    at = put_word(out, at, _LAYOUTS[style, 0], _LAYOUTS[style, 1])
    head = digits & _LAYOUTS[style, 4]
    body = head | _LAYOUTS[style, 5] | (digits ^ head) << 8
    at = put_word(out, at, body, int(_BODY_LENGTHS[np.uint64(rounded >> _COUNTS_BIT)]))
    return put_word(out, at, _LAYOUTS[style, 2], _LAYOUTS[style, 3])
