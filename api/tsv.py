"""Every table that is written: tab-separated, NA for null and NaN, six significant digits."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .data.compiled import Array, inlined, inner, kernel, stream_blocks
from .data.intrinsics import integers_at, word_at
from .numerals import (
    LONGEST_FLOAT,
    LONGEST_INTEGER,
    put_character,
    put_float,
    put_integer,
    put_word,
    round_floats,
)

# What a spreadsheet would run as a formula. A lone sign is an allele, and -9 only a number.
_FORMULA = r"^\s*([=@]|[+-].*[^\d.])"
_NEEDS_QUOTES = r'^$|["\t\r\n]'
_SIGNS_OF_EITHER = b'=@+-"\t\r\n'
_FLOAT, _INTEGER, _TEXT = range(3)
_ROOM = {_FLOAT: LONGEST_FLOAT + 1, _INTEGER: LONGEST_INTEGER + 1, _TEXT: 1}  # beyond its string
_SPILL = 16  # Text is read and written a word at a time, and so beyond its end.
_BLOCK_ROWS, _TASK_ROWS = 65536, 4088
_TILE_ROWS = 264  # Their values stay in the cache between rounding and writing.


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
        return cls(table.columns, _Table.of(table).lines(0, len(table), whole=False))


def write_table(path: Path, table: pl.DataFrame) -> None:
    with path.open("wb") as file:
        file.write(header(table.columns))
        for rows in table.iter_slices(_BLOCK_ROWS):
            file.writelines(formatted(rows))


def formatted(
    rows: pl.DataFrame, leading: Leading | None = None, threads: int | None = None
) -> Iterator[Any]:
    """The bytes of some rows, in parts."""
    parts = stream_blocks(_Table.of(rows, leading).lines, len(rows), threads, _TASK_ROWS)
    return (part.characters for part in parts)


class _Cells(NamedTuple):
    """What compiled code sees of a table."""

    kinds: Array  # of each column
    addresses: Array  # of each column's values
    first_strings: Array  # the number of each column's first string
    characters: Array  # of all the columns' strings
    offsets: Array  # where each string begins in `characters`
    room: int  # the longest that a line can be, without its strings


class _Table(NamedTuple):
    columns: list["_Column"]  # They keep alive what `cells` points to.
    cells: _Cells

    @classmethod
    def of(cls, table: pl.DataFrame, leading: Leading | None = None) -> "_Table":
        columns = [_Column(_TEXT, np.arange(len(table)), leading.rows)] if leading else []
        columns += map(_column, table)
        kinds, values, texts = zip(*columns, strict=True)
        characters, lengths = zip(*texts, strict=True)
        cells = _Cells(
            np.array(kinds),
            np.array([each.ctypes.data for each in values]),
            _starts([np.array([len(each) for each in lengths])]),
            np.concatenate([*characters, np.zeros(_SPILL, np.uint8)]),
            _starts(lengths),
            sum(_ROOM[kind] for kind in kinds),
        )
        return cls(columns, cells)

    def lines(self, start: int, stop: int, whole: bool = True) -> Texts:
        """Some rows as text. Only `whole` lines end in a newline."""
        return _lines(self.cells, start, stop, whole)


def _starts(lengths: Sequence[Array]) -> Array:
    return np.concatenate([[0], *lengths], dtype=np.int64).cumsum()


class _Column(NamedTuple):
    kind: int
    values: Array  # contiguous int64: a float's bits, an integer, or the number of a string
    texts: Texts = Texts(np.empty(0, np.uint8), np.empty(0, np.int64))


def _column(column: pl.Series) -> _Column:
    if column.dtype.is_float():
        return _Column(_FLOAT, np.ascontiguousarray(column.to_numpy(), np.float64).view(np.int64))
    if column.dtype.is_signed_integer() and not column.has_nulls():
        return _Column(_INTEGER, np.ascontiguousarray(column.to_numpy(), np.int64))
    if isinstance(column.dtype, pl.Enum) and not column.has_nulls():
        categories = _categories(tuple(column.dtype.categories.to_list()))
        return _Column(_TEXT, column.to_physical().to_numpy().astype(np.int64), categories)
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
    return names.str.join("").cast(pl.Binary).item(), names.str.len_bytes().to_numpy()


def _escaped(names: pl.Series) -> pl.Series:
    """An apostrophe keeps a spreadsheet from running a name, and quotes keep it in one cell."""
    names = ("'" + names).zip_with(names.str.contains(_FORMULA), names)
    quoted = '"' + names.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(names.str.contains(_NEEDS_QUOTES), names)


def unescaped(names: pl.Expr) -> pl.Expr:
    """Names as they were before an apostrophe was put in front of those like formulas."""
    bare = names.str.strip_prefix("'")
    return pl.when(bare.str.contains(_FORMULA)).then(bare).otherwise(names)


def header(names: Sequence[str]) -> bytes:
    return ("\t".join(_escaped(pl.Series(names, dtype=pl.String))) + "\n").encode()


@kernel
def _lines(cells: _Cells, start: int, stop: int, whole: bool) -> Texts:
    out, at = np.empty(_room(cells, start, stop), np.uint8), 0
    lengths = np.empty(stop - start, np.int64)
    tile = np.empty((len(cells.kinds), _TILE_ROWS), np.int64)
    for first in range(0, len(lengths), _TILE_ROWS):
        own = lengths[first : first + _TILE_ROWS]
        _fill_tile(cells, start + first, len(own), tile)
        at = _put_tile(out, at, cells, tile, whole, own)
    return Texts(out[:at], lengths)


@inner
def _room(cells: _Cells, start: int, stop: int) -> int:
    room = cells.room * (stop - start) + _SPILL
    for column in range(len(cells.kinds)):
        if cells.kinds[column] == _TEXT:
            strings = integers_at(cells.addresses[column])
            for row in range(start, stop):
                room += _span(cells, cells.first_strings[column] + strings[row])[1]
    return room


@inner
def _fill_tile(cells: _Cells, start: int, rows: int, tile: Array) -> None:
    """With rounded floats, integers, and the strings' numbers among all the columns'."""
    for column in range(len(cells.kinds)):
        values, out = integers_at(cells.addresses[column] + 8 * start), tile[column, :rows]
        if cells.kinds[column] == _FLOAT:
            round_floats(values, out)
        else:
            first = cells.first_strings[column] if cells.kinds[column] == _TEXT else 0
            for row in range(len(out)):
                out[row] = first + values[row]


@inner
def _put_tile(out: Array, at: int, cells: _Cells, tile: Array, whole: bool, lengths: Array) -> int:
    for row in range(len(lengths)):
        beginning = at
        for column in range(len(cells.kinds)):
            value = tile[column, row]
            if cells.kinds[column] == _FLOAT:
                at = put_float(out, at, value)
            elif cells.kinds[column] == _INTEGER:
                at = put_integer(out, at, value)
            else:
                at = _put_text(out, at, cells, value)
            at = put_character(out, at, ord("\t"), True)
        at = put_character(out, at - 1, ord("\n"), whole)
        lengths[row] = at - beginning
    return at


@inlined
def _span(cells: _Cells, string: int) -> tuple[int, int]:
    start = cells.offsets[np.uint64(string)]
    return start, cells.offsets[np.uint64(string + 1)] - start


@inlined
def _put_text(out: Array, at: int, cells: _Cells, string: int) -> int:
    (start, length), done = _span(cells, string), 0
    while True:  # A counted loop would be unrolled, which short strings pay for.
        put_word(out, at + done, np.int64(word_at(cells.characters, start + done)), 8)
        done += 8
        if done >= length:
            return at + length
