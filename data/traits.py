"""What the cells of a trait or a covariate mean: numbers, cases and controls, or categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .compiled import Array
from .errors import InputError, UnusableTraitError
from .missing_values import NO_OTHER, MissingCode, check_other_codes, listed_codes, missing_cells
from .sample_tables import SampleTable
from .tables import Column, listed

type Ordinal = bool | Sequence[str | int]  # True for numbers, or the levels from the lowest up

_LARGEST = 1e150  # Squares must stay finite.
_CASE_WORDS = {"case", "cases", "affected", "yes", "true", "positive", "pos", "present"}
_CASE_WORDS |= {"diseased", "disease", "sick", "ill", "patient"}
_CONTROL_WORDS = {"control", "controls", "ctrl", "unaffected", "no", "false", "negative", "neg"}
_CONTROL_WORDS |= {"absent", "healthy", "well", "normal"}
_CASE_OF_INITIALS: dict[tuple[str, ...], str] = {("n", "y"): "y", ("f", "t"): "t"}
_MOST_NUMBER_LIKE_LEVELS = 10


@dataclass(frozen=True)
class Coding:
    """The user's answers to what a table cannot say for itself."""

    missing_code: MissingCode = None  # in place of -9; "none" makes every other value real
    case: str | int | None = None
    quantitative: bool = False
    categorical: tuple[str | int, ...] = ()
    ordinal: Ordinal = False
    plink: bool = True  # whether PLINK's codes for a missing value apply

    def __post_init__(self) -> None:
        if self.is_ordinal and (self.quantitative or self.case is not None):
            other = "--quantitative" if self.quantitative else "--case"
            raise InputError(f"--ordinal and --levels cannot go with {other}. Give one of them.")

    @property
    def is_ordinal(self) -> bool:
        return bool(np.ndim(self.ordinal) or self.ordinal)


class Trait(NamedTuple):
    name: str
    source: str
    values: Array  # for each genotyped sample; NaN where missing
    case: str | None  # the value that is coded 1, if the trait is binary
    ordinal: bool = False
    level_names: tuple[str, ...] = ()  # of the values 1, 2 and so on, if the user listed them


class Covariate(NamedTuple):
    name: str
    values: Array  # for each genotyped sample: a number or a category's index; NaN where missing
    levels: tuple[str, ...] = ()

    def columns(self, samples: Array) -> dict[str, Array]:
        """Its columns of the design. Categories get an indicator each, but for the first."""
        values = self.values[samples]
        if not self.levels:
            return {self.name: values}
        present = np.unique(values).astype(int)
        return {f"{self.name}={self.levels[at]}": 1.0 * (values == at) for at in present[1:]}


class _Cells(NamedTuple):
    numbers: Array  # NaN where missing or a word
    is_word: Array
    missing: Array


def parse_trait(
    table: SampleTable, column: Column, coding: Coding, zero_is_missing: bool = False
) -> Trait:
    """`zero_is_missing` says that the format itself defines 0/1/2 as missing, control and case."""
    cells = _parse(column, coding, _listed_levels(coding.ordinal))
    if cells.missing.all():
        raise UnusableTraitError(
            f"{column}: every value is missing, on lines {column.lines.min()} to "
            f"{column.lines.max()}. Choose a trait with --pheno and --pheno-name.",
            "every value is missing",
        )
    if coding.is_ordinal:
        return _ordinal_trait(table, column, cells, coding.ordinal)
    if not cells.is_word.any():
        values, case = _code_numbers(column, cells.numbers, coding, zero_is_missing)
    elif np.isnan(cells.numbers).all():
        values, case = _code_words(column, cells.missing, coding)
    else:
        column.refuse(
            cells.is_word,
            "is not a number. Correct it, or give --missing-phenotype if it means missing.",
        )
    return Trait(column.name, str(column), table.spread(values), case)


def _ordinal_trait(table: SampleTable, column: Column, cells: _Cells, order: Any) -> Trait:
    """With only two levels it is a binary trait, whose case is the higher."""
    values, names = cells.numbers, tuple[str, ...]()
    if (levels := _listed_levels(order)) is not None:
        values, names = _rank_levels(column, cells.missing, levels)
    else:
        column.refuse(
            cells.is_word,
            "is not a number. Correct it, or list the levels from the lowest up, as in --levels "
            "mild,moderate,severe (ordinal=[...] in Python).",
        )
    present = np.unique(values[~np.isnan(values)])
    if len(present) != 2:
        return Trait(column.name, str(column), table.spread(values), None, True, names)
    cases = np.where(np.isnan(values), np.nan, values == present[1])
    return Trait(column.name, str(column), table.spread(cases), level_name(present[1], names))


def _listed_levels(order: Any) -> list[str] | None:
    if isinstance(order, str):
        return order.split(",")
    return list(map(str, order)) if np.ndim(order) else None


def _rank_levels(column: Column, missing: Array, given: list[str]) -> tuple[Array, tuple[str, ...]]:
    names = replace(column, cells=pl.Series(given, dtype=pl.String)).words()
    if len(names) < 2 or names.has_nulls() or names.is_duplicated().any():
        raise InputError(
            f"--levels is {listed(given) or 'empty'}. List two levels or more, each once, and none "
            "that means missing."
        )
    ranks = column.words().replace_strict(names, np.arange(len(names)) + 1.0, default=None)
    values = np.where(missing, np.nan, ranks.to_numpy())
    column.refuse(
        np.isnan(values) & ~missing,
        f"is not among the levels ({listed(names, 20)}). Correct it, or add it to --levels.",
    )
    return values, tuple(names)


def level_name(value: float, names: tuple[str, ...] = ()) -> str:
    return names[int(value) - 1] if names else f"{value + 0.0:.15g}"


def parse_covariates(table: SampleTable, coding: Coding) -> list[Covariate]:
    declared = {column.name for column in table.expand(coding.categorical)} | set(table.categorical)
    covariates = []
    for column in table.columns:
        cells = _parse(column, coding, [] if column.name in declared else None)
        if cells.missing.all():
            raise InputError(f"{column}: every value is missing. Choose others with --covar-name.")
        values, levels = cells.numbers, tuple[str, ...]()
        if column.name in declared or cells.is_word.any():
            values, levels = _categories(column, cells.missing)
            if column.name not in declared:
                _check_categories(column, cells, levels)
        covariates.append(Covariate(column.name, table.spread(values), levels))
    return covariates


def _parse(column: Column, coding: Coding, levels: list[str] | None = None) -> _Cells:
    """`levels` is a list if the column is known to hold classes, with those that the user named."""
    numbers, codes = column.numbers(), listed_codes(coding.missing_code)
    if NO_OTHER in listed_codes(levels):  # It is a level here, and not plink2's missing category.
        column = replace(column, cells=column.cells.str.to_lowercase())
    missing = missing_cells(column, numbers, codes, coding.plink)
    numbers[missing] = np.nan
    column.refuse(np.abs(numbers) > _LARGEST, "is infinite or too large. Write NA, or correct it.")
    if levels is None:
        check_other_codes(column, numbers, codes, coding.plink)
    return _Cells(numbers, np.isnan(numbers) & ~missing, missing)


def _code_numbers(
    column: Column, numbers: Array, coding: Coding, zero_is_missing: bool
) -> tuple[Array, str | None]:
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if coding.quantitative or len(distinct) not in (2, 3):
        return numbers, None
    levels = [level_name(value) for value in distinct]
    if levels == ["0", "2"] and zero_is_missing and coding.case is None:
        raise UnusableTraitError(
            f"{column} holds only 0 and 2, which to PLINK mean missing and case, so there are no "
            "controls. Give --case 2 if 0 means control, or another trait with --pheno.",
            "no controls",
        )
    if levels == ["0", "1", "2"]:
        if coding.case is None and not zero_is_missing:
            raise InputError(
                f"{column} holds 0, 1 and 2. Give --case 2 if these mean missing, control and "
                "case, --ordinal if they are ordered classes, or --quantitative if a score."
            )
        numbers, distinct, levels = (
            np.where(numbers == 0, np.nan, numbers),
            distinct[1:],
            levels[1:],
        )
    if levels not in (["0", "1"], ["1", "2"]) and (len(levels) == 3 or coding.case is None):
        return numbers, None
    case = levels[1] if coding.case is None else _stated_case(column, levels, coding.case)
    return np.where(np.isnan(numbers), np.nan, numbers == distinct[levels.index(case)]), case


def _code_words(column: Column, missing: Array, coding: Coding) -> tuple[Array, str]:
    indices, levels = _categories(column, missing)
    sizes = np.bincount(indices[~missing].astype(int))
    if len(levels) == 1:
        raise UnusableTraitError(
            f"{column} is constant: every value is {listed(levels)}, which is not a number. "
            "Choose a trait that varies, with --pheno and --pheno-name.",
            "constant",
        )
    if len(levels) != 2 or coding.quantitative:
        column.refuse(
            indices == sizes.argmin(),
            f"is not a number, and the column ({listed(levels)}) cannot be read as cases and "
            "controls. A trait holds numbers, or exactly two words, or ordered classes that "
            "--levels lists from the lowest up.",
        )
    case = _evident_case(column, levels) if coding.case is None else coding.case
    case = _stated_case(column, list(levels), case)
    return np.where(missing, np.nan, indices == levels.index(case)), case


def _evident_case(column: Column, levels: tuple[str, ...]) -> str:
    first, second = ((word in _CASE_WORDS) - (word in _CONTROL_WORDS) for word in levels)
    if first != second:
        return levels[second > first]
    if levels not in _CASE_OF_INITIALS:
        raise InputError(
            f"{column} holds {listed(levels)}, which do not say who is a case. Give --case "
            f"{levels[0]} or --case {levels[1]} (case in Python)."
        )
    return _CASE_OF_INITIALS[levels]


def _stated_case(column: Column, levels: list[str], case: str | int) -> str:
    if str(case).lower() not in levels:
        raise InputError(
            f"--case is {case}, but {column} holds {listed(levels)}. Give one of those."
        )
    return str(case).lower()


def _categories(column: Column, missing: Array) -> tuple[Array, tuple[str, ...]]:
    words = column.words().filter(~missing)
    indices = np.full(len(missing), np.nan)
    indices[~missing] = words.rank("dense").to_numpy() - 1
    return indices, tuple(words.unique().sort())


def _check_categories(column: Column, cells: _Cells, levels: tuple[str, ...]) -> None:
    """Refuse text that is more likely a damaged measurement, or an ID, than a few groups."""
    way_out = (
        f"Correct it, leave the column out with --covar-name, or give --covar-categorical "
        f"{column.name} if it holds categories."
    )
    if not np.isnan(cells.numbers).all():
        column.refuse(cells.is_word, f"is not a number, but others in its column are. {way_out}")
    number_like = pl.Series(levels).str.contains(r"^\W*\d").all()
    most = _MOST_NUMBER_LIKE_LEVELS if number_like else max(2, int(cells.is_word.sum()) // 2)
    if len(levels) > most:
        column.refuse(
            cells.is_word,
            f"is not a number, and its column has {len(levels):,} different values. {way_out}",
        )
