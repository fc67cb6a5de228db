"""Text tables as people save them, read as text. What the cells mean is up to the caller."""

import csv
import gzip
import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NoReturn, Self

import numpy as np
import polars as pl

from .compiled import Array
from .errors import InputError

type PathLike = str | os.PathLike[str]

MISSING_WORDS = ("", ".", "na", "nan", "n/a", "#n/a", "<na>", "null")
SPACES = " "
_PROBED_LINES = 200
_DECIMAL_COMMA = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_AMBIGUOUS_MARK = (
    "that could mark decimals or thousands. "
    "Separate columns by tabs, and write numbers with a decimal point and no other mark."
)
_THOUSANDS_POINT = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_THOUSANDS_COMMA = r"^[+-]?[1-9]\d{0,2},\d{3}$"


@dataclass(frozen=True)
class Column:
    """One column's cells, as text, with what a message needs to point at one of them."""

    source: str
    name: str
    cells: pl.Series
    lines: Array
    decimal_comma: bool = False  # whether the file's separator says that 1,234 is below 2

    def __str__(self) -> str:
        return f"{self.source}, column {self.name}"

    def take(self, rows: Array) -> Self:
        return replace(self, cells=self.cells.gather(rows), lines=self.lines[rows])

    def refuse(self, wrong: Array, problem: str) -> None:
        """Raise an error about the first cell that the mask `wrong` marks, if there is one."""
        if wrong.any():
            row = int(wrong.argmax())
            cell = shortened(self.cells[row])
            raise InputError(f"{self}, line {self.lines[row]}: {cell!r} {problem}")

    def words(self) -> pl.Series:
        """The cells in one case and spacing, with null for the spellings of a missing value."""
        words = self.cells.str.normalize("NFKC").str.to_lowercase()
        words = words.str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()
        return words.str.strip_suffix(".").replace(list(MISSING_WORDS), None)

    def numbers(self) -> Array:
        """The cells as numbers, with NaN for any that is not one."""
        if self.decimal_comma:
            self._check_points()
        numbers = self.cells.cast(pl.Float64, strict=False)
        if numbers.has_nulls():
            numbers = self._with_decimal_points().cast(pl.Float64, strict=False)
        return numbers.to_numpy(writable=True)

    def _check_points(self) -> None:
        """Where commas mark decimals, 1.234 beside 987 is more likely a thousand than one."""
        grouped = self.cells.str.contains(_THOUSANDS_POINT)
        all_grouped = (grouped == self.cells.str.contains(r"\.\d")).all()
        if all_grouped and self.cells.str.contains(r"^[+-]?\d{3}$").any():
            self.refuse(grouped.to_numpy(), f"has a point {_AMBIGUOUS_MARK}")

    def _with_decimal_points(self) -> pl.Series:
        cells = self.cells.str.replace("\N{MINUS SIGN}", "-", literal=True)
        commas = cells.str.contains(_DECIMAL_COMMA)
        if not commas.any():
            return cells
        decimal = self.decimal_comma or (commas & ~cells.str.contains(_THOUSANDS_COMMA)).any()
        if not decimal or cells.str.contains(r"\.\d").any():
            self.refuse(commas.to_numpy(), f"has a comma {_AMBIGUOUS_MARK}")
        return cells.str.replace(",", ".", literal=True)


@dataclass(frozen=True)
class Rows:
    """The lines of a file that are not blank, split into cells."""

    source: str
    cells: list[list[str]]
    lines: list[int]  # from 1
    separator: str

    def usual_width(self) -> int:
        return mode(len(row) for row in reversed(self.cells[:_PROBED_LINES]))

    def take(self, rows: Sequence[int]) -> Self:
        cells, lines = [self.cells[row] for row in rows], [self.lines[row] for row in rows]
        return replace(self, cells=cells, lines=lines)

    def without_comments(self) -> Self:
        return self.take([at for at, row in enumerate(self.cells) if not row[0].startswith("#")])

    def columns(self, names: Sequence[str]) -> list[Column]:
        """The rows as named columns. A row may end in empty cells, but may not lack any."""
        width = len(names)
        for row, line in zip(self.cells, self.lines, strict=True):
            if len(row) != width and (len(row) < width or any(row[width:])):
                self._refuse_width(row, line, width)
        lines, decimal_comma = np.array(self.lines, int), self.separator == ";"
        cells = (pl.Series([row[at] for row in self.cells], dtype=pl.String) for at in range(width))
        return [
            Column(self.source, name, column, lines, decimal_comma)
            for name, column in zip(names, cells, strict=True)
        ]

    def _refuse_width(self, row: list[str], line: int, width: int) -> NoReturn:
        raise InputError(
            f"{self.source}, line {line}: expected {width} columns but found {len(row)} "
            f"({listed(row)}). Give every line the same columns, with NA for a missing value."
        )


def read_text(path: PathLike) -> str:
    """The contents of a UTF-8 file, or of its gzip if the name ends in `.gz`."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 CSV or TSV.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_rows(path: PathLike, separators: str = "\t;,") -> Rows:
    """Split a file at the first of `separators` that most lines have, or else at spaces."""
    return _split(str(path), read_text(path), separators)


def read_regular(path: PathLike, types: Mapping[str, type[pl.DataType]]) -> pl.DataFrame | None:
    """A long table with no header; or None if it has padding, quotes, comments or bad cells."""
    try:
        data = Path(path).read_bytes().replace(b" ", b"\t")
        frame = pl.read_csv(data, separator="\t", has_header=False, schema=types, quote_char=None)
    except (pl.exceptions.PolarsError, OSError):
        return None
    irregular = b'"' in data or b"#" in data or any(frame.null_count().row(0))
    return None if irregular or frame.is_empty() else frame


def _split(source: str, text: str, separators: str) -> Rows:
    lines = text.split("\n")
    separator = _separator(list(islice(filter(str.strip, lines), _PROBED_LINES)), separators)
    if separator == SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False)
    rows, line = Rows(source, [], [], separator), 1
    try:
        for row in reader:
            if reader.line_num > line:
                raise csv.Error("a quote is not closed")
            if any(cells := [cell.strip() for cell in row]):
                rows.cells.append(cells)
                rows.lines.append(line)
            line += 1
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}. Keep each row on one line.") from None
    if not rows.cells:
        raise InputError(f"{source} is empty.")
    return rows


def _separator(lines: list[str], candidates: str) -> str:
    for separator in candidates:
        if 2 * sum(separator in line for line in lines) > len(lines):
            return SPACES if separator == "\t" and _mixes_tabs_and_spaces(lines) else separator
    return SPACES


def _mixes_tabs_and_spaces(lines: list[str]) -> bool:
    """Whether spaces separate cells too, as PLINK allows, and are not just inside some."""
    if len({len(line.split()) for line in lines}) > 1:
        return False
    ragged = len({line.count("\t") for line in lines}) > 1
    return ragged or all(" " in line.split("\t")[0].strip() for line in lines)


def shortened(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[:most] + "..."


def listed(values: Iterable[object], most: int = 6) -> str:
    """The first few values, for a message."""
    first = [shortened(str(value)).replace("\t", " ") for value in islice(values, most + 1)]
    return ", ".join(first[:most] + ["..."] * (len(first) > most))
