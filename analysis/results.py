"""A result is an ArviZ DataTree, with the tables of answers as further groups."""

import json
from typing import Any

import numpy as np
import polars as pl
import xarray as xr

FORMAT_VERSION = 1
TABLES = {"variants": "variant", "regions": "region", "credible_sets": "member"}


def table(result: xr.DataTree, name: str) -> pl.DataFrame:
    """A result's `variants`, `regions` or `credible_sets`, as a polars frame."""
    columns = {str(column): values.to_numpy() for column, values in result[name].data_vars.items()}
    return pl.DataFrame([_series(column, values) for column, values in columns.items()])


def summary(result: xr.DataTree) -> dict[str, Any]:
    """What summary.json holds: the data, the settings, the verdict and the main estimates."""
    return json.loads(result.attrs["summary"])


def add_to_summary(result: xr.DataTree, **entries: Any) -> None:
    result.attrs["summary"] = json.dumps(summary(result) | entries)


def as_group(name: str, frame: pl.DataFrame) -> xr.Dataset:
    filled = frame.with_columns(pl.col(pl.String).fill_null(""))
    return xr.Dataset({series.name: (TABLES[name], series.to_numpy()) for series in filled})


def _series(name: str, values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "OUT":
        return pl.Series(name, values.tolist(), pl.String).replace("", None)
    return pl.Series(name, values, nan_to_null=True)
