"""The layout of a file whose rows are samples: where its header is, and which columns are IDs."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from .errors import InputError
from .joins import comparable_ids, join, shared_count
from .sample_tables import (
    MOST_TITLE_LINES,
    OTHER_ID_NAMES,
    ROW_NUMBER_NAMES,
    SampleTable,
    id_keys,
    id_name,
    split_ids,
)
from .tables import MISSING_WORDS, Column, PathLike, Rows, listed, read_rows

_YEAR = re.compile(r"(19|20)\d\d")


def read_sample_table(
    path: PathLike, samples: pl.DataFrame, stem: str, listing: bool = False
) -> SampleTable:
    """Without a header, columns are named `stem` and a number. For `listing`, see `join`."""
    rows = _with_row_names(_without_titles(read_rows(path), samples))
    if _names_iid(names := rows.cells[0]):
        body = rows.take(range(1, len(rows.cells)))
        ids, values = split_ids(body.columns(names[: _filled_width(names)]))
    else:
        ids, values = _split_by_content(rows, samples, stem)
    for column in values:
        if not column.name:
            column.refuse((column.cells != "").to_numpy(), "is in a column with no name. Name it.")
    return join(ids, [column for column in values if column.name], samples, listing)


def _names_iid(row: list[str]) -> bool:
    return any(id_name(cell) == "IID" for cell in row)


def _filled_width(row: list[str]) -> int:
    return max(at for at, cell in enumerate(row, 1) if cell)


def _without_titles(rows: Rows, samples: pl.DataFrame) -> Rows:
    """Drop what stands above the header, and comments."""
    known, width = set(samples["IID"]) | set(samples["FID"]), rows.usual_width()
    top = rows.cells[:MOST_TITLE_LINES]
    if headers := [at for at, row in enumerate(top) if _names_iid(row)]:
        start = headers[0]
        while start + 1 in headers:  # A title may mention IID too.
            start += 1
    else:
        full = (
            at
            for at, row in enumerate(top)
            if known.intersection(row[:2]) or (len(row) == width and any(row[1:]))
        )
        start = next(full, 0) if width > 1 else 0
        start -= start > 0 and _is_short_header(top[start - 1], top[start], known)
    first_cells = (row[0] for row in rows.cells)
    kept = [
        at
        for at, cell in enumerate(first_cells)
        if at == start or (at > start and (cell in known or not cell.startswith("#")))
    ]
    return rows.take(kept)


def _is_short_header(row: list[str], below: list[str], known: set[str]) -> bool:
    """R's write.table leaves out the name of its first column. A title has a header below it."""
    below_is_data = bool(known.intersection(below[:2])) or not all(map(_is_name, below[:2]))
    return len(row) + 1 == len(below) and not row[0].startswith("#") and below_is_data


def _with_row_names(rows: Rows) -> Rows:
    """Give a header that is one name short an empty first name, as R's write.csv does."""
    header, *body = rows.cells
    if body and len(header) + 1 == rows.usual_width() and any(row[-1] for row in body):
        return replace(rows, cells=[["", *header], *body])
    return rows


def _split_by_content(
    rows: Rows, samples: pl.DataFrame, stem: str
) -> tuple[list[Column], list[Column]]:
    """Where no column is named IID, the IDs come first, and the genotypes tell how many."""
    width = min(len(rows.cells[0]), max(map(_filled_width, rows.cells)))
    columns = rows.columns([str(number) for number in range(1, width + 1)])
    body = np.arange(1, len(rows.cells))
    named = [replace(column.take(body), name=column.cells[0]) for column in columns]
    if id_name(named[0].name) in ROW_NUMBER_NAMES and named[0].name not in samples["IID"]:
        return _split_after_row_names(named, samples)
    count = _id_count(columns, samples)
    if not _is_header(columns[:count], columns[count:], samples):
        numbered = enumerate(columns[count:], 1)
        return columns[:count], [replace(column, name=f"{stem}{at}") for at, column in numbered]
    if not _are_ids(named[:count], samples):
        # Text cannot match by chance, so such IDs may be in any column.
        found = [each for each in named if _are_ids([each], samples) and _has_words(each)]
        if len(found) == 1:
            return found, [column for column in named if column is not found[0]]
    return named[:count], named[count:]


def _split_after_row_names(
    columns: list[Column], samples: pl.DataFrame
) -> tuple[list[Column], list[Column]]:
    """R and pandas write row names first. They are IDs only if no others follow."""
    first, *rest = columns
    if len(rest) > 1 and _are_ids(rest[: (count := _id_count(rest, samples))], samples):
        return rest[:count], rest[count:]
    counting = np.array([0, 1])[:, None] + np.arange(len(first.cells))
    if rest and (first.cells.cast(pl.Int64, strict=False).to_numpy() == counting).all(axis=1).any():
        raise InputError(
            f"{first.source} begins with row numbers ({listed(first.cells, 3)}), and the next "
            f"column has {listed(rest[0].cells, 3)}, where the genotypes have "
            f"{listed(samples['IID'], 3)}. Name the column of sample IDs IID."
        )
    return [first], rest


def _id_count(columns: list[Column], samples: pl.DataFrame) -> int:
    """2 for FID and IID, or 1 for IID alone."""
    if len(columns) < 2:
        return 1
    first, second = columns[:2]
    alone = [_matches([column], samples) for column in (first, second)]
    pairs = shared_count(id_keys([first.cells, second.cells]), id_keys(samples.get_columns()))
    differ = pairs < max(alone) and (first.cells[1:] != second.cells[1:]).any()
    if differ and _are_ids([first], samples) and _are_ids([second], samples):
        raise InputError(
            f"{first.source}: either of the first two columns could hold the sample IDs "
            f"({listed(first.cells, 3)}, or {listed(second.cells, 3)}). Name the right one IID."
        )
    return 1 + (max(alone[1], _matches([first, second], samples)) >= alone[0])


def _matches(ids: Sequence[Column], samples: pl.DataFrame) -> int:
    return shared_count(*comparable_ids([column.cells for column in ids], samples))


def _are_ids(columns: Sequence[Column], samples: pl.DataFrame) -> bool:
    """Whether hardly any row repeats another, and at least half of the possible ones match."""
    keys = id_keys([column.cells for column in columns])
    distinct = keys.n_unique() >= 0.9 * len(keys)
    return distinct and 2 * _matches(columns, samples) >= max(1, min(len(keys), len(samples)))


def _has_words(column: Column) -> bool:
    return bool(column.cells.str.contains(r"\p{L}").all())


def _is_header(ids: list[Column], values: list[Column], samples: pl.DataFrame) -> bool:
    """A first row that is no genotyped sample's, and that has a name in it, or only years."""
    label, cells = ids[-1].cells[0], [column.cells[0] for column in values]
    if not values or _matches([column.take(np.zeros(1, int)) for column in ids], samples):
        return False
    has_digit = ids[-1].cells.str.contains(r"\d")
    return (
        id_name(label) in OTHER_ID_NAMES
        or (not has_digit[0] and has_digit.sum() > 0.9 * (len(has_digit) - 1))
        or all(map(_YEAR.fullmatch, cells))
        or any(
            _is_name(cell) and (column.cells == cell).sum() == 1
            for cell, column in zip(cells, values, strict=True)
        )
    )


def _is_name(cell: str) -> bool:
    is_number = re.fullmatch(r"[-+\d.,]+(e[-+]?\d+)?", cell, re.IGNORECASE)
    return any(map(str.isalpha, cell)) and not is_number and cell.lower() not in MISSING_WORDS
