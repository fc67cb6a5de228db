"""The layouts of R/qtl's files: csv, rotated csvr, and csvs with its second file."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from .chromosomes import ANY_SPECIES, chromosome_names
from .compiled import Array
from .errors import InputError
from .genetic_map import MOST_GENOTYPES
from .joins import check_overlap, matched_rows, strangers
from .sample_tables import SampleTable, check_ids
from .tables import MISSING_WORDS, Column, PathLike, Rows, listed, read_rows

MISSING_CELLS = ("-", *MISSING_WORDS)
LONGEST = 2000  # cM
_NOT_MENDELIAN = ("Y", "MT")
_TOTALS = ("total", "totals", "grand total", "sum", "mean")
_LAYOUT = (
    "R/qtl's csv has a line of names, a line of chromosomes, a line of positions in cM, and a line "
    "for each sample. Phenotypes come first, with empty cells for chromosome and position."
)


class Sheet(NamedTuple):
    """A cross as its files give it, with the markers in map order."""

    source: str
    ids: pl.Series
    phenotypes: SampleTable
    markers: pl.DataFrame  # chromosome, cm and marker
    calls: list[Column]  # for each marker
    markers_left_out: dict[str, int]


def read_sheet(rows: Rows, pheno: PathLike | None) -> Sheet:
    rows = _without_titles(rows)
    if (cells := sum(map(len, rows.cells))) > 2 * MOST_GENOTYPES:
        raise InputError(
            f"{rows.source} has {cells:,} cells, but a cross may have {MOST_GENOTYPES:,} loci "
            "times samples. Thin the markers to about one in each cM."
        )
    rotated = len(rows.cells[0]) > 2 and _is_blank(rows.cells[0][1])
    own, markers = _split(_variables(rows, rotated))
    body = np.arange(2, len(own[0].cells))
    own = [_dashes_emptied(column.take(body)) for column in own]
    _refuse_totals(own[0])
    key = _named(own, "id") or (own[0] if pheno else None)
    if key:
        check_ids([key])
    ids = key.cells if key else pl.Series(body - 1).cast(pl.String)
    phenotypes = SampleTable(rows.source, own, np.arange(len(body)), len(body))
    if pheno and key:
        phenotypes = _joined(key, read_rows(pheno), rotated)
    whole = _marker_map(markers)
    kept = whole.filter(~pl.col("chromosome").is_in(_NOT_MENDELIAN))
    if kept.is_empty():
        raise InputError(f"{rows.source} has no marker on an autosome or on X.")
    calls = [markers[at].take(body) for at in kept["at"]]
    left_out = {"on Y or MT": len(whole) - len(kept)} if len(kept) < len(whole) else {}
    return Sheet(rows.source, ids, phenotypes, kept.drop("at"), calls, left_out)


def _is_blank(cell: str) -> bool:
    return cell.lower() in MISSING_CELLS


def _without_titles(rows: Rows) -> Rows:
    """Drop the lines at the top that are much shorter than the table, or hold only one cell."""
    width = rows.usual_width()
    full = (at for at, row in enumerate(rows.cells) if 2 * len(row) > width and any(row[1:]))
    return rows.take(range(next(full, 0), len(rows.cells)))


def _variables(rows: Rows, rotated: bool) -> list[Column]:
    """A column for each phenotype or marker, whichever way the file runs."""
    filled = rows.cells if rotated else rows.cells[:1]
    width = max(len(row) - next(at for at, cell in enumerate(row[::-1]) if cell) for row in filled)
    if not rotated:
        return rows.take(range(1, len(rows.cells))).columns(rows.cells[0][:width])
    rows.columns([""] * width)  # It refuses lines of another width.
    decimal_comma = rows.separator == ";"
    return [
        Column(
            rows.source,
            row[0],
            pl.Series(row[1:width], dtype=pl.String),
            np.full(width - 1, line),
            decimal_comma,
        )
        for row, line in zip(rows.cells, rows.lines, strict=True)
    ]


def _split(columns: list[Column]) -> tuple[list[Column], list[Column]]:
    """The phenotypes and the markers, which both still begin with chromosome and position."""
    source = columns[0].source
    if len(columns[0].cells) < 3:
        raise InputError(f"{source} has no samples. {_LAYOUT}")
    first = next((at for at, column in enumerate(columns) if not _is_blank(column.cells[0])), 0)
    if not first:
        raise InputError(f"{source} is not a cross with phenotypes and markers. {_LAYOUT}")
    for column in columns[first:]:
        if _is_blank(column.cells[0]):
            raise InputError(f"{column}, line {column.lines[0]}: no chromosome. {_LAYOUT}")
    for column in columns[:first]:
        if not _is_blank(column.cells[1]):
            raise InputError(
                f"{column}, line {column.lines[1]}: expected an empty cell, but found "
                f"{listed([column.cells[1]])}. Either the file has no positions, or this is a "
                f"marker with no chromosome. {_LAYOUT}"
            )
    return columns[:first], columns[first:]


def _refuse_totals(first: Column) -> None:
    """A spreadsheet's last line would pass for a sample with no calls and a wild trait."""
    is_total = first.words().is_in(_TOTALS).fill_null(False).to_numpy()
    is_last = np.arange(len(is_total)) == len(is_total) - 1
    first.refuse(is_total & is_last, "is not a sample. Remove the totals.")


def _dashes_emptied(column: Column) -> Column:
    return replace(column, cells=column.cells.replace("-", ""))


def _named(columns: list[Column], name: str) -> Column | None:
    return next((column for column in columns if column.name.lower() == name.lower()), None)


def _joined(key: Column, rows: Rows, rotated: bool) -> SampleTable:
    """The second file's phenotypes, matched to the first file's IDs."""
    names = {key.name.lower(), "id"}
    top = (at for at, row in enumerate(rows.cells) if names & {cell.lower() for cell in row})
    rows = _without_titles(rows) if rotated else rows.take(range(next(top, 0), len(rows.cells)))
    columns = [_dashes_emptied(column) for column in _variables(rows, rotated)]
    if not (ids := _named(columns, key.name) or _named(columns, "id")):
        raise InputError(
            f"{rows.source} has no column {key.name}, by which {key.source} names its samples. "
            f"It has {listed(column.name for column in columns)}. "
            "Give both files that column, and the same layout."
        )
    positions, found = matched_rows(rows.source, ids.cells, key.cells)
    check_ids([ids])
    kept = [replace(each.take(found), name="id" if each is ids else each.name) for each in columns]
    table = SampleTable(
        rows.source, kept, positions, len(key.cells), strangers(ids.cells, key.cells)
    )
    check_overlap(table, key.cells, np.ones(len(key.cells), bool))
    return table


def _marker_map(markers: list[Column]) -> pl.DataFrame:
    """The map in order, with each marker's place in the file as `at`."""
    codes = [column.cells[0] for column in markers]
    names = chromosome_names(set(codes), ANY_SPECIES, markers[0].source)
    rank = {name: at for at, name in enumerate(names.values())}
    frame = pl.DataFrame(
        {
            "chromosome": [names[code] for code in codes],
            "cm": _positions(markers),
            "marker": [column.name for column in markers],
        }
    )
    frame = frame.with_row_index("at")
    if frame["cm"].n_unique() == 1 and len(markers) > len(rank):
        raise InputError(
            f"{markers[0].source} has no positions: every marker is at {frame['cm'][0]:g} cM. "
            "Estimate a genetic map first, and give it on the third line."
        )
    return frame.sort(pl.col("chromosome").replace_strict(rank), "cm", "marker")


def _positions(markers: list[Column]) -> Array:
    cells = pl.Series([column.cells[1] for column in markers])
    lines = np.array([column.lines[1] for column in markers])
    positions = replace(markers[0], name="of positions", cells=cells, lines=lines)
    cm = positions.numbers()
    for wrong, problem in (
        (np.isnan(cm), f"is not a position. {_LAYOUT}"),
        (np.abs(cm) > LONGEST, "looks like a position in base pairs. Give a genetic map, in cM."),
    ):
        markers[wrong.argmax()].take(np.array([1])).refuse(wrong.any(keepdims=True), problem)
    return cm
