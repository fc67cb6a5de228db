"""Which cells of a trait or a covariate are missing, and which might be."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
import polars as pl

from .compiled import Array
from .tables import Column

type MissingCode = str | float | Sequence[str | float] | None

NO_OTHER = "none"  # the code that declares every other value to be real
_PLINK_NUMBER, _PLINK_CATEGORY = -9.0, "NONE"
_NEAR = 2.0
# What people write for a missing value: 9, 99, -999.9, 9998, 777, -1 and their like.
_CUSTOMARY = re.compile(r"-?(9+(\.9+)?|9+[678]|7{2,}|8{2,})|-[1-8]")
_MOST_CODES = 3  # at one end of a column
# A customary code is suspect this many SDs beyond the other values, and any other value this many.
_CUSTOMARY_GAP, _OTHER_GAP = 3, 20
_FLOOR_SHARE = 0.25  # A value this common is a floor or a censoring time, unless it is customary.


def listed_codes(code: MissingCode) -> list[str]:
    if code is None:
        return []
    codes = code.split(",") if isinstance(code, str) else np.ravel(code)
    return [str(each).strip().lower() for each in codes]


def missing_cells(column: Column, numbers: Array, codes: list[str], plink: bool) -> Array:
    """`plink` says that PLINK's codes apply: `NONE`, and -9 unless `codes` replace it."""
    words = column.words()
    values = pl.Series(codes, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    missing = (
        words.is_null() | words.is_in([each for each in codes if each != NO_OTHER])
    ).to_numpy()
    missing = missing | np.isin(numbers, values)
    if plink and NO_OTHER not in codes:
        missing |= (column.cells == _PLINK_CATEGORY).to_numpy()
    if plink and not codes:
        _check_minus_nine(column, numbers)
        missing |= numbers == _PLINK_NUMBER
    return missing


def _check_minus_nine(column: Column, numbers: Array) -> None:
    coded = numbers == _PLINK_NUMBER
    others = numbers[~coded]
    # Another code below -9, such as -999, is asked about by itself.
    others = others[~np.isin(others, list(_suspects(others)))] if coded.any() else others
    if (others <= _PLINK_NUMBER + _NEAR).any() and (others >= _PLINK_NUMBER - _NEAR).any():
        column.refuse(
            coded,
            "is PLINK's code for a missing value, but the other values reach that far. Give "
            "--missing-phenotype -9 if it is missing, or --missing-phenotype none if it is real "
            "(missing_code in Python).",
        )


def check_other_codes(column: Column, numbers: Array, codes: list[str], plink: bool) -> None:
    """Ask about a value that stands far from all others. `numbers` has NaN for missing ones."""
    if NO_OTHER in codes:
        return
    for value in _suspects(numbers):
        if plink or value != _PLINK_NUMBER:
            known = codes or ["-9"] * bool((column.numbers() == _PLINK_NUMBER).any() and plink)
            column.refuse(
                numbers == value,
                f"stands far from all other values, in {np.sum(numbers == value):,} samples. Give "
                f"--missing-phenotype {','.join([*known, f'{value:.15g}'])} if it means missing, "
                f"or --missing-phenotype {','.join([*known, NO_OTHER])} if it is real "
                "(missing_code in Python).",
            )


def _suspects(numbers: Array) -> Iterator[float]:
    """The values at either end of a column that look like codes, the outermost first."""
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(values) < 2:
        return
    if values[0] <= -99 and _is_customary(values[0]) and values[1] >= 0:
        yield values[0]
    for order in (slice(None), slice(None, None, -1)):
        inward, sizes = values[order], counts[order]
        stop = len(values) - _customary_run(inward[::-1], least=10)
        for start in range(max(1, _customary_run(inward)), 0, -1):
            repeated = sizes[:start].sum() > 1 or inward[0] <= -99
            if repeated and _stands_apart(inward[start - 1 : stop], sizes[start - 1 : stop]):
                yield from inward[:start]


def _is_customary(value: float) -> bool:
    return bool(_CUSTOMARY.fullmatch(f"{value:.15g}"))


def _customary_run(values: Array, least: float = 0) -> int:
    run = takewhile(
        lambda value: abs(value) >= least and _is_customary(value), values[:_MOST_CODES]
    )
    return len(list(run))


def _stands_apart(values: Array, counts: Array) -> bool:
    """Whether the first of some distinct values, in order, is far from the rest."""
    if len(values) < 3:
        return False
    gap, others, weights = abs(values[1] - values[0]), values[1:], counts[1:]
    span = np.ptp(others)
    spread = span * np.sqrt(np.cov((others - others[0]) / span, fweights=weights))
    if not _is_customary(values[0]):
        rare = 1 < counts[0] < _FLOOR_SHARE * counts.sum()
        return bool(rare and len(others) > 10 and gap > max(_OTHER_GAP * spread, 2 * span))
    # Scores and counts reach 9 in the ordinary way, and take steps of their own.
    least = span if 0 < values[0] < 10 else 0
    return bool(gap >= least and gap > _CUSTOMARY_GAP * max(spread, np.abs(np.diff(others)).min()))
