"""Every table that is written: tab-separated, NA for null and NaN, six significant digits."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from .data.compiled import Array, inlined, kernel, map_blocks
from .data.intrinsics import word_at
from .numerals import (
    LONGEST_FLOAT,
    LONGEST_INTEGER,
    put_character,
    put_float,
    put_integer,
    put_word,
)

# What a spreadsheet would run as a formula. A lone sign is an allele, and -9 only a number.
_FORMULA = r"^\s*([=@]|[+-].*[^\d.])"
_NEEDS_QUOTES = r'^$|["\t\r\n]'
_SIGNS_OF_EITHER = b'=@+-"\t\r\n'
_FLOAT, _INTEGER, _TEXT = range(3)
_ROOM = {_FLOAT: LONGEST_FLOAT + 1, _INTEGER: LONGEST_INTEGER + 1, _TEXT: 1}  # beyond its string
_SPILL = 16  # Text is read and written a word at a time, and so beyond its end.
_BLOCK_ROWS, _TASK_ROWS = 65536, 4096


class Texts(NamedTuple):
    """Strings, end to end."""

    characters: Array
    lengths: Array


class Leading(NamedTuple):
    """The first columns of several tables, formatted once."""

    names: list[str]
    rows: Texts

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Leading":
        cells = _Cells.of(table)
        return cls(table.columns, _lines(cells, 0, len(table), False))


def write_table(path: Path, table: pl.DataFrame) -> None:
    path.write_bytes(_header(table.columns))
    for rows in table.iter_slices(_BLOCK_ROWS):
        append_rows(path, rows)


def append_rows(
    path: Path, rows: pl.DataFrame, leading: Leading | None = None, threads: int | None = None
) -> None:
    """Add to a table, or begin it with its header."""
    cells = _Cells.of(rows, leading)

    def lines(start: int, stop: int) -> Array:
        return _lines(cells, start, stop, True).characters

    with path.open("ab") as file:
        if file.tell() == 0:
            file.write(_header([*(leading.names if leading else ()), *rows.columns]))
        file.writelines(map_blocks(lines, len(rows), threads, _TASK_ROWS))


class _Cells(NamedTuple):
    """What compiled code sees of a table."""

    kinds: Array  # of each column
    values: Array  # (columns, rows): a float's bits, an integer, or the number of a string
    characters: Array
    offsets: Array  # where each string begins in `characters`
    page: Array  # Room for all the lines. Smaller buffers would each fault their memory in anew.
    margins: Array  # where each row's share of `page` begins

    @classmethod
    def of(cls, table: pl.DataFrame, leading: Leading | None = None) -> "_Cells":
        columns = [_Column(_TEXT, np.arange(len(table)), leading.rows)] if leading else []
        columns += map(_column, table)
        values, strings = np.empty((len(columns), len(table)), np.int64), 0
        widths = np.full(len(table), sum(_ROOM[column.kind] for column in columns) + _SPILL)
        for column, row in zip(columns, values, strict=True):
            row[:] = column.values
            if column.kind == _TEXT:
                widths += column.texts.lengths[row]
                row += strings
                strings += len(column.texts.lengths)
        characters, lengths = zip(*(column.texts for column in columns), strict=True)
        return cls(
            np.array([column.kind for column in columns]),
            values,
            np.concatenate([*characters, np.zeros(_SPILL, np.uint8)]),
            _starts(lengths),
            np.empty(widths.sum(), np.uint8),
            _starts([widths]),
        )


def _starts(lengths: Sequence[Array]) -> Array:
    return np.concatenate([[0], *lengths], dtype=np.int64).cumsum()


class _Column(NamedTuple):
    kind: int
    values: Array
    texts: Texts = Texts(np.empty(0, np.uint8), np.empty(0, np.int64))


def _column(column: pl.Series) -> _Column:
    if column.dtype.is_float():
        return _Column(_FLOAT, np.asarray(column.to_numpy(), np.float64).view(np.int64))
    if column.dtype.is_signed_integer() and not column.has_nulls():
        return _Column(_INTEGER, column.to_numpy())
    if isinstance(column.dtype, pl.Enum) and not column.has_nulls():
        return _Column(
            _TEXT, column.to_physical().to_numpy(), _categories(tuple(column.dtype.categories))
        )
    names = column.cast(pl.String)
    names = names.fill_null("NA") if names.has_nulls() else names
    return _Column(_TEXT, np.arange(len(names)), _texts(names))


@cache
def _categories(names: tuple[str, ...]) -> Texts:
    return _texts(pl.Series(names, dtype=pl.String))


def _texts(names: pl.Series) -> Texts:
    characters, lengths = _end_to_end(names)
    if not lengths.all() or any(sign in characters for sign in _SIGNS_OF_EITHER):
        characters, lengths = _end_to_end(_escaped(names))
    return Texts(np.frombuffer(characters, np.uint8), lengths)


def _end_to_end(names: pl.Series) -> tuple[bytes, Array]:
    return names.str.join("").item().encode(), names.str.len_bytes().to_numpy()


def _escaped(names: pl.Series) -> pl.Series:
    """An apostrophe keeps a spreadsheet from running a name, and quotes keep it in one cell."""
    names = ("'" + names).zip_with(names.str.contains(_FORMULA), names)
    quoted = '"' + names.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(names.str.contains(_NEEDS_QUOTES), names)


def unescaped(names: pl.Expr) -> pl.Expr:
    """Names as they were before an apostrophe was put in front of those like formulas."""
    bare = names.str.strip_prefix("'")
    return pl.when(bare.str.contains(_FORMULA)).then(bare).otherwise(names)


def _header(names: Sequence[str]) -> bytes:
    return ("\t".join(_escaped(pl.Series(names, dtype=pl.String))) + "\n").encode()


@kernel
def _lines(cells: _Cells, start: int, stop: int, whole: bool) -> Texts:
    """Some rows as text. Only `whole` lines end in a newline."""
    out = cells.page[cells.margins[start] : cells.margins[stop]]
    lengths, at = np.empty(stop - start, np.int64), 0
    for row in range(start, stop):
        beginning = at
        for column in range(len(cells.kinds)):
            value = cells.values[column, np.uint64(row)]
            if cells.kinds[column] == _FLOAT:
                at = put_float(out, at, value)
            elif cells.kinds[column] == _INTEGER:
                at = put_integer(out, at, value)
            else:
                at = _put_text(out, at, cells, value)
            at = put_character(out, at, ord("\t"), True)
        at = put_character(out, at - 1, ord("\n"), whole)
        lengths[row - start] = at - beginning
    return Texts(out[:at], lengths)


@inlined
def _put_text(out: Array, at: int, cells: _Cells, string: int) -> int:
    characters, start, stop = cells.characters, cells.offsets[string], cells.offsets[string + 1]
    for position in range(start, stop, 8):
        at = put_word(out, at, np.int64(word_at(characters, position)), min(8, stop - position))
    return at
