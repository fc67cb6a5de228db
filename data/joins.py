"""Matching a table's IDs to the genotyped samples, and explaining why many do not match."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from .compiled import Array
from .errors import InputError
from .sample_tables import NO_FAMILY, SampleTable, check_ids, id_keys
from .tables import Column, listed

# Ways in which programs change IDs, each with a function that undoes the difference.
_DAMAGE: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "Only the FIDs differ: correct them, or remove that column to join by IID.": (
        lambda ids: ids.str.split("\t").list.last()
    ),
    "The IDs differ in letter case. Write them alike.": lambda ids: ids.str.to_lowercase(),
    "The IDs differ as if a program had read them as numbers (007 and 7, or 7.0 and 7). "
    "Save them as text.": lambda ids: ids.str.replace_all(r"\b0+(\d)|\.0+\b", "$1"),
    "The IDs differ in punctuation, or in the X that R puts before a digit. Write them alike.": (
        lambda ids: ids.str.replace_all(r"\bX(\d)|[ [:punct:]]", "$1")
    ),
    "The genotypes' IDs join FID and IID by an underscore. Give both, as two columns.": (
        lambda ids: ids.str.replace(r"^[^_\t]*[_\t]", "")
    ),
}


def comparable_ids(ids: Sequence[pl.Series], samples: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """A key for each row that has these IDs, and one for each sample.

    FID and IID must both agree, unless one side has no families. That side may then hold the two
    joined by an underscore, as PLINK exports them.
    """
    own = [samples["FID"], samples["IID"]]
    readings = [(id_keys(ids), id_keys(own[-len(ids) :]))]
    if (
        len(ids) == 2
        and not (_has_families(ids) and _has_families(own))
        and own[1].is_unique().all()
    ):
        readings += [(ids[1], own[1]), (ids[0] + "_" + ids[1], own[1])]
    if len(ids) == 1:
        readings.append((ids[0], own[0] + "_" + own[1]))
    return max(readings, key=lambda reading: shared_count(*reading))


def _has_families(ids: Sequence[pl.Series]) -> bool:
    return not (ids[0].is_in([NO_FAMILY, "0"]) | (ids[0] == ids[1])).all()


def shared_count(given: pl.Series, known: pl.Series) -> int:
    return int(given.unique().is_in(known.implode()).sum())


def join(
    ids: Sequence[Column], values: Sequence[Column], samples: pl.DataFrame, listing: bool = False
) -> SampleTable:
    """Match rows to `samples` by IID, or by FID and IID. A mere `listing` may repeat a sample."""
    source = ids[0].source
    given, known = comparable_ids([column.cells for column in ids], samples)
    if (shared := known.is_duplicated()).any():
        raise InputError(
            f"{source} has no FID column, but the genotypes have the same IID in several families "
            f"({listed(known.filter(shared).unique(maintain_order=True))}). Add an FID column."
        )
    positions, rows = matched_rows(source, given, known)
    if not listing:
        compared = ids if "\t" in given[0] or given.is_unique().all() else ids[-1:]
        check_ids(compared, f" The genotypes have {listed(known, 3)} (once each).")
    columns = [column.take(rows) for column in values]
    return SampleTable(source, columns, positions, len(samples), strangers(given, known))


def matched_rows(source: str, given: pl.Series, known: pl.Series) -> tuple[Array, Array]:
    """The samples that have a row, and those rows. Losing most to damaged IDs is an error."""
    position_of = {key: position for position, key in enumerate(known)}
    positions = np.array([position_of.get(key, -1) for key in given], int)
    rows = np.flatnonzero(positions >= 0)
    if 2 * len(rows) <= min(len(given), len(known)):
        if cause := _likely_cause(given, known):
            raise join_error(
                source, len(rows), strangers(given, known), strangers(known, given), cause
            )
        if not len(rows):
            advice = "IDs are compared as text. Name the ID columns FID and IID, or IID alone."
            raise join_error(source, 0, given, known, advice)
    return positions[rows], rows


def strangers(given: pl.Series, known: pl.Series) -> pl.Series:
    return given.filter(~given.is_in(known.implode()))


def _likely_cause(given: pl.Series, known: pl.Series) -> str | None:
    """The kind of damage whose undoing would match most samples, and twice as many as now."""
    for cause, undo in _DAMAGE.items():
        undone = (ids.to_frame().select(undo(pl.first())).to_series() for ids in (given, known))
        found = shared_count(*undone)
        if found >= 2 * shared_count(given, known) and 2 * found > min(len(given), len(known)):
            return cause
    return None


def check_overlap(table: SampleTable, ids: pl.Series, wanted: Array) -> None:
    """Refuse a table that lacks most of the `wanted` samples, and most of whose rows are others."""
    found = wanted & table.has_row()
    if 2 * found.sum() < wanted.sum() and len(table.positions) < table.extra_rows:
        raise join_error(
            table.source,
            int(found.sum()),
            table.strangers,
            ids.filter(wanted & ~found),
            "Most likely it names samples in another way, or its IDs are in another column: name "
            "that column IID. If the overlap really is so small, remove the other rows.",
        )


def join_error(
    source: str, shared: int, given: pl.Series, known: pl.Series, advice: str
) -> InputError:
    count = f"only {shared:,} samples" if shared else "no sample"
    return InputError(
        f"{source} has {count} in common with the genotypes. It has "
        f"{listed(given, 3) or 'no rows'}; they have {listed(known, 3)}. {advice}"
    )
