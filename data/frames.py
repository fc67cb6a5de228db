"""Traits and covariates from a file, an array, a pandas or polars frame, or an xarray object.

Objects are recognised by what they can do, so that neither pandas nor xarray is imported.
"""

import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from .errors import InputError
from .joins import join
from .sample_files import read_sample_table
from .sample_tables import OTHER_ID_NAMES, SampleTable, id_name, split_ids
from .tables import Column

type TableLike = Any

_CATEGORICAL_TYPES = ("category", "Categorical", "Enum")


def sample_table(
    table: TableLike, samples: pl.DataFrame, source: str, stem: str, listing: bool = False
) -> SampleTable:
    """Join a table to `samples` by ID. One that has no IDs must be in their order.

    `source` names an object in messages, and unnamed columns are `stem` and a number. A mere
    `listing` of samples may repeat one.
    """
    if isinstance(table, str | os.PathLike):
        return read_sample_table(table, samples, stem, listing)
    named = named_vectors(table, source, stem)
    columns = [as_column(source, str(name), vector) for name, vector in named]
    if len({len(column.cells) for column in columns}) != 1:
        raise InputError(f"{source} must have one or more columns, all of the same length.")
    ids, values = split_ids(columns)
    if not ids:
        ids = list(islice((column for column in columns if _holds_ids(column, samples)), 1))
        values = [column for column in columns if not (ids and column is ids[0])]
    joined = join(ids, values, samples, listing) if ids else _in_order(values, len(samples))
    types = {str(name): str(getattr(vector, "dtype", "")) for name, vector in named}
    categorical = tuple(name for name in types if types[name].startswith(_CATEGORICAL_TYPES))
    return replace(joined, categorical=categorical)


def named_vectors(table: TableLike, source: str, stem: str) -> list[tuple[Any, Any]]:
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        return list(table.to_dict().items())
    if isinstance(table, pl.Series):
        return [(table.name or f"{stem}1", table)]
    if hasattr(table, "coords"):
        return _from_xarray(table, source, stem)
    if hasattr(table, "iloc"):
        return _from_pandas(table, source, stem)
    if isinstance(table, Mapping):
        return list(table.items())
    array = np.asanyarray(table)
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names]
    if array.ndim not in (1, 2):
        raise InputError(f"{source} has shape {array.shape}. Expected a row for each sample.")
    vectors = [array] if array.ndim == 1 else array.T
    return [(f"{stem}{number}", vector) for number, vector in enumerate(vectors, 1)]


def _from_pandas(table: Any, source: str, stem: str) -> list[tuple[Any, Any]]:
    if table.ndim == 1:
        table = table.to_frame(f"{stem}1" if table.name is None else table.name)
    named, index = list(table.items()), table.index
    if any(id_name(str(name)) == "IID" for name, _ in named):
        return named
    if index.nlevels == 2:
        labelled = {id_name(str(name)) for name in index.names} == {"FID", "IID"}
        levels = index.names if labelled else ("FID", "IID")
        return [(name, index.get_level_values(at)) for at, name in enumerate(levels)] + named
    if index.name is not None or index.dtype.kind not in "iu":
        return [("IID", index), *named]
    has_ids = any(id_name(str(name)) in OTHER_ID_NAMES for name, _ in named)
    if not (has_ids or np.array_equal(index, np.arange(len(index)))):
        raise InputError(
            f"{source} has an index of numbers that could be IDs or row numbers. "
            "Name the index IID, or give the frame an IID column."
        )
    return named


def _from_xarray(table: Any, source: str, stem: str) -> list[tuple[Any, Any]]:
    if not hasattr(table, "data_vars") and table.ndim == 2:
        table = table.to_dataset(dim=table.dims[1])
    elif not hasattr(table, "data_vars"):
        table = table.to_dataset(name=table.name or f"{stem}1")
    if len(table.sizes) != 1:
        raise InputError(f"{source} has dimensions {tuple(table.sizes)}. Expected only samples.")
    along = {name: labels for name, labels in table.coords.items() if labels.ndim == 1}
    ids = [(name, along[name]) for name in along if id_name(str(name)) in ("FID", "IID")]
    if not ids and along:
        ids = [("IID", along.get(next(iter(table.sizes)), next(iter(along.values()))))]
    return ids + list(table.data_vars.items())


def as_column(source: str, name: str, vector: Any) -> Column:
    """Values take the same road as a file's: a float's text gives back the same float."""
    values = vector.to_list() if hasattr(vector, "to_list") else np.asanyarray(vector).tolist()
    if not isinstance(values, list):
        raise InputError(f"{source}, column {name}: expected a value for each sample.")
    cells = pl.Series(
        ["" if value is None else str(value).strip() for value in values], dtype=pl.String
    )
    return Column(source, name, cells, np.arange(1, len(cells) + 1))


def _holds_ids(column: Column, samples: pl.DataFrame) -> bool:
    if id_name(column.name) in OTHER_ID_NAMES:
        return True
    shared = pl.Series(list(set(column.cells) & set(samples["IID"])), dtype=pl.String)
    if shared.cast(pl.Float64, strict=False).has_nulls():
        return True
    if len(shared) > 0.9 * len(column.cells):
        raise InputError(f"{column} holds numbers that could be IDs. Give it an IID column.")
    return False


def _in_order(columns: list[Column], sample_count: int) -> SampleTable:
    source, rows = columns[0].source, len(columns[0].cells)
    if rows != sample_count:
        raise InputError(
            f"{source} has {rows:,} rows and no IDs, but there are {sample_count:,} genotyped "
            "samples. Give a row for each, in their order, or add an IID column."
        )
    return SampleTable(source, columns, np.arange(rows), sample_count)
