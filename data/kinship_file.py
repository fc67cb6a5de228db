"""A kinship matrix that the user gives: GEMMA's square text, PLINK's .rel, or an array."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .cohort import Cohort
from .compiled import Array
from .errors import InputError
from .joins import comparable_ids
from .sample_tables import id_name, split_ids
from .tables import listed, read_rows, shortened

_ROUNDING = 1e-4
_MOST_CORRELATION = 1.1  # Estimates from incomplete calls can pass 1.


def given_kinship(source: Any, cohort: Cohort) -> Array:
    """The analysed samples' matrix, from a path, or from an array that is in their order."""
    if isinstance(source, str | os.PathLike):
        return _checked(_read(Path(source).expanduser(), cohort), str(source), cohort)
    matrix = np.array(source, float)
    if matrix.shape != (cohort.sample_count,) * 2:
        raise InputError(
            f"The kinship has shape {matrix.shape}. Give a row and a column for each of the "
            f"{cohort.sample_count:,} analysed samples, in the order of `cohort.samples`."
        )
    return _checked(matrix, "The kinship", cohort)


def _read(path: Path, cohort: Cohort) -> Array:
    """Only the analysed samples' rows are parsed, so the file may be far larger than they are."""
    rows, size, order = _rows_of_samples(path, cohort)
    sample_of = {int(row): sample for sample, row in enumerate(rows)}
    matrix, triangular, count = np.zeros((len(rows), len(rows))), False, 0
    for count, (line, text) in enumerate(_lines(path), 1):
        if count > 1 and count - 1 not in sample_of:
            continue
        cells = text.split()
        triangular |= count == len(cells) == 1
        if len(cells) != (expected := count if triangular else size):
            raise InputError(
                f"{path}, line {line}: expected {expected:,} numbers but found {len(cells):,}. "
                f"Give a square matrix or its lower triangle, with no header, for {order}."
            )
        if count - 1 in sample_of:
            present = rows < expected
            matrix[sample_of[count - 1], present] = _numbers(cells, path, line)[rows[present]]
    if count != size:
        raise InputError(f"{path} has {count:,} rows. Expected one for each of {order}.")
    return matrix + matrix.T - np.diag(matrix.diagonal()) if triangular else matrix


def _rows_of_samples(path: Path, cohort: Cohort) -> tuple[Array, int, str]:
    """Each analysed sample's row, the number of rows, and their order in words."""
    ids = Path(f"{path}.id")
    if not ids.exists() and path.suffix != ".rel":
        size = cohort.sample_count + sum(cohort.samples_left_out.values())
        rows = np.arange(size) if cohort.sample_rows is None else cohort.sample_rows
        return rows, size, f"the {size:,} samples of the .fam, in its order"
    listing = _listed_ids(ids)
    return (
        _match(listing, ids, cohort),
        len(listing[0]),
        f"the {len(listing[0]):,} samples of {ids}",
    )


def _listed_ids(path: Path) -> list[pl.Series]:
    """FID and IID, or IID alone. As in plink2, a header says which, and otherwise the width."""
    rows = read_rows(path)
    header = next((at for at, row in enumerate(rows.cells) if "IID" in map(id_name, row[:2])), None)
    if header is None:
        body = rows.without_comments()
        return [column.cells for column in body.columns([""] * rows.usual_width())[:2]]
    body = rows.take(range(header + 1, len(rows.cells)))
    return [column.cells for column in split_ids(body.columns(rows.cells[header]))[0]]


def _match(listing: list[pl.Series], ids: Path, cohort: Cohort) -> Array:
    given, wanted = comparable_ids(listing, cohort.samples)
    times, row_of = Counter(given), {key: row for row, key in enumerate(given)}
    if wanted.is_duplicated().any():
        raise InputError(f"{ids} has no FID column, but the .fam repeats an IID. Add that column.")
    if unmatched := [key for key in wanted if times[key] != 1]:
        raise InputError(
            f"{ids} must list each analysed sample once, and does not for {len(unmatched):,} of "
            f"them: {listed(unmatched)}. Make the kinship again, or choose samples with --keep."
        )
    return np.array([row_of[key] for key in wanted])


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from ((line, text) for line, text in enumerate(file, 1) if not text.isspace())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text. Write it with plink2 --make-rel square.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _numbers(cells: list[str], path: Path, line: int) -> Array:
    try:
        return np.array(cells, float)
    except ValueError as error:
        cell = shortened(str(error).rpartition(": ")[2])
        raise InputError(f"{path}, line {line}: {cell} is not a number. Give only those.") from None


def _checked(matrix: Array, source: str, cohort: Cohort) -> Array:
    def refuse(wrong: Array, problem: str) -> None:
        if wrong.any():
            pair = np.unravel_index(wrong.argmax(), wrong.shape)
            names = " and ".join(cohort.samples["IID"][int(sample)] for sample in pair)
            raise InputError(
                f"{source}: the entry of samples {names}, {matrix[pair]:g}, {problem}. "
                "Give a covariance matrix, as from gemma -gk or plink2 --make-rel."
            )

    diagonal = matrix.diagonal()
    refuse(~np.isfinite(matrix), "is not a finite number")
    refuse(np.diag(diagonal <= 0), "is not positive")
    refuse(np.abs(matrix - matrix.T) > _ROUNDING * diagonal.max(), "differs from its mirror image")
    bounds = np.outer(diagonal**0.5, _MOST_CORRELATION * diagonal**0.5)
    refuse(np.abs(matrix) > bounds, "is larger than their own entries allow")
    if diagonal.sum() - (cohort.basis * (matrix @ cohort.basis)).sum() < _ROUNDING * diagonal.sum():
        raise InputError(f"{source} says no more than the intercept and covariates. Leave it out.")
    return (matrix + matrix.T) / 2
