"""Tables with a row for each sample, matched to the genotyped samples by ID."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from .compiled import Array
from .errors import InputError
from .tables import Column, listed

type Names = str | int | Sequence[str | int]  # of columns, or their numbers from 1

MOST_TITLE_LINES = 50
NO_FAMILY = ""  # the FID of every sample, in a format that has only one ID
OTHER_ID_NAMES = {"ID", "SAMPLE", "SAMPLES", "SAMPLE_ID", "SAMPLEID", "EID", "INDIVIDUAL"}
# What R, readr, data.table and pandas call a first column of row names.
ROW_NUMBER_NAMES = {"", "X", "...1", "V1", "UNNAMED: 0", "INDEX", "ROW"}


@dataclass(frozen=True)
class SampleTable:
    """The rows of a table that belong to genotyped samples."""

    source: str
    columns: list[Column]  # without the IDs
    positions: Array  # each row's sample, as a line of the .fam from 0
    sample_count: int  # of the .fam
    strangers: pl.Series = field(default_factory=pl.Series)  # IDs that are not in the .fam
    categorical: tuple[str, ...] = ()  # columns whose type says that they hold categories

    @property
    def extra_rows(self) -> int:
        return len(self.strangers)

    def spread(self, values: Array) -> Array:
        """A value for each row as a value for each sample, with NaN for those without a row."""
        spread = np.full(self.sample_count, np.nan)
        spread[self.positions] = values
        return spread

    def has_row(self) -> Array:
        return np.isin(np.arange(self.sample_count), self.positions)

    def select(self, names: Names | None) -> Self:
        """Keep the columns that `expand` finds. None keeps them all."""
        if not self.columns:
            raise InputError(f"{self.source} has only sample IDs. Expected values beside them.")
        if names is None:
            names = [column.name for column in self.columns]
        return replace(self, columns=list({id(each): each for each in self.expand(names)}.values()))

    def expand(self, names: Names) -> list[Column]:
        """The columns with these names, numbers from 1, or ranges such as `PC1-PC10`."""
        return [column for name in as_names(names) for column in self._range(name)]

    def _range(self, name: str | int) -> list[Column]:
        text = str(name)
        dashes = [at for at, mark in enumerate(text) if mark == "-" and not self._places(name)]
        for at in dashes:
            first, last = self._places(text[:at].strip()), self._places(text[at + 1 :].strip())
            if len(first) == len(last) == 1 and first <= last:
                return self.columns[first[0] : last[0] + 1]
        return [self.column(name)]

    def _places(self, name: str | int) -> list[int]:
        names, text = [column.name for column in self.columns], str(name)
        by_name = [at for at, own in enumerate(names) if own == text] or [
            at for at, own in enumerate(names) if own.lower() == text.lower()
        ]
        by_number = [at for at in range(len(names)) if str(at + 1) == text]
        return (by_name or by_number) if isinstance(name, str) else (by_number or by_name)

    def column(self, name: str | int) -> Column:
        """The column with a name, in any letter case, or with a number from 1."""
        found = self._places(name)
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns named {name}. Rename them.")
        if not found:
            raise InputError(
                f"{self.source} has no column {name}. Give a number from 1 to {len(self.columns)}, "
                f"or one of: {listed((column.name for column in self.columns), 20)}."
            )
        return self.columns[found[0]]


def as_names(names: Names) -> tuple[str | int, ...]:
    return (names,) if isinstance(names, str | int | np.integer) else tuple(names)


def id_name(name: str) -> str:
    """A column's name in the form in which FID and IID are recognised."""
    return name.lstrip("# ").upper()


def id_keys(ids: Sequence[pl.Series]) -> pl.Series:
    """One string for each row's IID, or FID and IID."""
    return ids[0] if len(ids) == 1 else ids[0] + "\t" + ids[1]


def check_ids(ids: Sequence[Column], context: str = "") -> None:
    """Refuse IDs that are empty or repeated."""
    empty = (ids[-1].cells == "").to_numpy()
    ids[-1].refuse(empty, "is not an ID. Name the sample or drop the row.")
    keys = id_keys([column.cells for column in ids])
    repeats = keys.is_duplicated()
    if repeats.any():
        first = keys.filter(repeats)[0]
        raise InputError(
            f"{ids[0].source}: sample {listed([first])} is repeated, on lines "
            f"{listed(ids[0].lines[(keys == first).to_numpy()])}. Keep one row for each sample."
            + context
        )


def split_ids(columns: Sequence[Column]) -> tuple[list[Column], list[Column]]:
    """The columns named FID and IID, in that order, and the values. No IID gives no IDs.

    plink2's third ID, `SID`, is neither. Nor are the row names that R and pandas write first.
    """
    named = {key: [each for each in columns if id_name(each.name) == key] for key in ("FID", "IID")}
    if len(named["FID"]) > 1 or len(named["IID"]) > 1:
        raise InputError(f"{columns[0].source} has several FID or IID columns. Keep one of each.")
    if not named["IID"]:
        return [], list(columns)
    first = columns[0]
    counts_rows = first.cells.str.contains(r"^\d+$").all() and first.cells.is_unique().all()
    if not first.name or (id_name(first.name) in ROW_NUMBER_NAMES and counts_rows):
        columns = columns[1:]
    values = [column for column in columns if id_name(column.name) not in (*named, "SID")]
    return named["FID"] + named["IID"], values
