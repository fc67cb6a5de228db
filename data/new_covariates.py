"""New samples' covariates, as the columns of a fit's design."""

from collections.abc import Mapping, Sequence

import numpy as np

from .compiled import Array
from .errors import InputError
from .fileset import SEX_OF_WORD, UNKNOWN_SEX
from .frames import TableLike, sample_table
from .new_samples import NewSamples
from .sample_tables import SampleTable
from .sex import SEX_COVARIATE, SEX_LEVELS
from .tables import Column, listed
from .traits import Coding, parse_covariates

_SEX_COLUMNS = {f"{SEX_COVARIATE}={level}": sex for sex, level in enumerate(SEX_LEVELS) if sex}
_SEX_NAMES = (SEX_COVARIATE, "sex", "gender")
_CODINGS = ((0, 1), (1, 2), (-1, 1), (0, 2), (-0.5, 0.5))  # that two groups are usually given
_FEWEST_FOR_SCALE, _MOST_SCALED = 20, 9.0


def new_design(
    new: NewSamples,
    names: Sequence[str],
    categories: Mapping[str, Sequence[str]],
    covar: TableLike | None,
    missing_code: str | float | None,
) -> Array:
    """(samples, names): a fit's covariate columns, with NaN where a value is not known."""
    source_of = {f"{name}={level}": name for name in categories for level in categories[name]}
    wanted = dict.fromkeys(source_of.get(name, name) for name in names if name not in _SEX_COLUMNS)
    table = (
        sample_table(covar, new.samples, "covar", "COVAR") if covar is not None and names else None
    )
    columns = {}
    if not _SEX_COLUMNS.keys().isdisjoint(names):
        sexes = _sexes(new, table)
        for name, sex in _SEX_COLUMNS.items():
            columns[name] = np.where(sexes == UNKNOWN_SEX, np.nan, sexes == sex)
    if table:
        _check_present(table, list(wanted))
        for name in wanted:
            columns |= _columns(table.select([name]), name, categories.get(name), missing_code)
    design = np.full((len(new.samples), len(names)), np.nan)
    for position, name in enumerate(names):
        design[:, position] = columns.get(name, np.nan)
    return design


def _sexes(new: NewSamples, table: SampleTable | None) -> Array:
    """A column of the covariates comes before the genotypes' own word."""
    by_name = {column.name.lower(): column for column in table.columns} if table else {}
    column = next((by_name[name] for name in _SEX_NAMES if name in by_name), None)
    sexes = new.sexes().copy()
    if table and column:
        known = sexes[table.positions]
        stated = _stated_sexes(column, needed=bool((known == UNKNOWN_SEX).any()))
        sexes[table.positions] = np.where(stated == UNKNOWN_SEX, known, stated)
    return sexes


def _stated_sexes(column: Column, needed: bool) -> Array:
    """PLINK's 0 means unknown, but without any 2 it may as well stand for a sex."""
    words = column.words().str.strip_suffix(".0")
    unknown = ["-9", SEX_LEVELS[UNKNOWN_SEX], *["0"] * ("2" in words)]
    unclear = ~words.is_in([*SEX_OF_WORD, *unknown]).fill_null(True).to_numpy()
    if unclear.any() and not needed:
        return np.full(len(words), UNKNOWN_SEX)
    column.refuse(
        unclear, "does not say which sex it is. Write 1 or male, 2 or female, and NA if unknown."
    )
    return np.array([SEX_OF_WORD.get(word, UNKNOWN_SEX) for word in words], int)


def check_like_fitted(name: str, values: Array, mean: float, variance: float) -> None:
    """Refuse a covariate whose values show another coding or unit than the fitted samples had."""
    values = values[~np.isnan(values)]
    if codes := _two_codes(mean, variance):
        if np.isin(values, codes).all():
            return
        fitted = f"was coded {codes[0]} and {codes[1]}"
        given = listed(f"{value:g}" for value in np.unique(values))
    elif len(values) and _other_unit(values, mean, variance):
        fitted = f"had the mean {mean:.3g} and the SD {variance**0.5:.3g}"
        given = f"the mean {values.mean():.3g} and the SD {values.std():.3g}"
    else:
        return
    raise InputError(
        f"In the fit, covariate {name} {fitted}, but the new samples have {given}. Give it in the "
        "fit's coding and unit. If it is, and these samples do differ so much, give --extrapolate "
        "(extrapolate=True in Python)."
    )


def _two_codes(mean: float, variance: float) -> tuple[float, float] | None:
    """Values between two bounds have this variance only if all lie on the bounds."""
    for low, high in _CODINGS:
        if np.isclose((mean - low) * (high - mean), variance, rtol=1e-9, atol=0):
            return low, high
    return None


def _other_unit(values: Array, mean: float, variance: float) -> bool:
    """A few samples may rightly lie further out than the middle of many."""
    if abs(np.median(values) - mean) > (3 + 12 / len(values) ** 0.5) * variance**0.5:
        return True
    if len(values) < _FEWEST_FOR_SCALE or np.ptp(values) == 0:
        return False
    scale = np.sqrt(np.mean(values**2) / (mean**2 + variance))
    return not 1 / _MOST_SCALED <= scale <= _MOST_SCALED


def _check_present(table: SampleTable, wanted: list[str]) -> None:
    present = [column.name for column in table.columns]
    if lacking := [name for name in wanted if name.lower() not in map(str.lower, present)]:
        raise InputError(
            f"{table.source} lacks the fit's covariates {listed(lacking, 20)}. It has "
            f"{listed(present, 20) or 'only IDs'}. Add them, as NA where they are not known."
        )


def _columns(
    table: SampleTable, name: str, levels: Sequence[str] | None, missing_code: str | float | None
) -> dict[str, Array]:
    """The design's columns for a table of one covariate."""
    column = table.columns[0]
    if (unknown := column.words().is_null().to_numpy()).all():
        return {}
    # A word among numbers gets its own message below. Plain numbers are checked for stray codes.
    plain = levels is None and not (np.isnan(column.numbers()) & ~unknown).any()
    (covariate,) = parse_covariates(
        table, Coding(missing_code, categorical=(column.name,) * (not plain))
    )
    known = ~np.isnan(covariate.values[table.positions])
    if levels is None:
        numbers = np.where(known, column.numbers(), np.nan)
        column.refuse(known & np.isnan(numbers), "is not a number, as it was in the fit.")
        return {name: table.spread(numbers)}
    words = column.words().fill_null("")
    column.refuse(
        known & ~words.is_in(list(levels)).to_numpy(),
        f"is not among the fit's categories ({listed(levels, 20)}). Correct it, or write NA to "
        "predict for their average.",
    )
    return {
        f"{name}={level}": table.spread(np.where(known, (words == level).to_numpy(), np.nan))
        for level in levels
    }
