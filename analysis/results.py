"""A result is an ArviZ DataTree, with the tables of answers as further groups."""

import json
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from ..data.errors import InputError

FORMAT_VERSION = 2
# Each table's dimension: a cohort's three, then a cross's.
TABLES = {
    "variants": "variant",
    "regions": "region",
    "credible_sets": "member",
    "profile": "locus",
    "surface": "cell",
    "qtl": "interval",
    "pairs": "pair",
    "environments": "column",
    "thresholds": "level",
    "architectures": "architecture",
}


def check_result(result: Any) -> None:
    if "summary" not in getattr(result, "attrs", ()):
        raise InputError(
            f"Expected a result of `fit`, `summarize` or `load`, but this {type(result).__name__} "
            "is none. Pass draws from `pm.sample()` through `summarize`. A scan has its own "
            "`.table` and `.summary`."
        )


def check_tables(result: Any) -> None:
    check_result(result)
    if not table_names(result):
        raise InputError(" ".join(summary(result)["failures"]))


def table_names(result: xr.DataTree) -> list[str]:
    return [name for name in TABLES if name in result.children]


def is_cross(result: xr.DataTree) -> bool:
    return "profile" in result.children


def table(result: xr.DataTree, name: str) -> pl.DataFrame:
    """One of a fit's tables, named as its file is, as a polars frame.

    A cohort has "regions", "credible_sets" and "variants". A cross has "qtl", "pairs", "profile",
    "surface", "environments", "thresholds" and "architectures".
    """
    check_tables(result)
    if name not in table_names(result):
        raise InputError(
            f"This result has no table {name!r}, but {', '.join(table_names(result))}."
        )
    frame = as_frame(result[name])
    return frame if summary(result)["converged"] else frame.with_columns(converged=pl.lit(False))


def as_frame(group: Any) -> pl.DataFrame:
    columns = {str(column): values.to_numpy() for column, values in group.data_vars.items()}
    return pl.DataFrame([_series(column, values) for column, values in columns.items()])


def summary(result: xr.DataTree) -> dict[str, Any]:
    """What summary.json holds: the data, the settings, the verdict and the main estimates."""
    check_result(result)
    found = json.loads(result.attrs["summary"])
    run, sizes = found["convergence"], result["posterior"].sizes
    chains, draws = sizes.get("chain", 1), sizes.get("draw", 1)
    if (chains, draws) == (run["chains"], run["draws"]):
        return found
    cut = (
        f"These {chains} x {draws:,} draws were cut from a run of {run['chains']} x "
        f"{run['draws']:,}. The tables and the estimates are still that run's, so no verdict "
        "covers them all. Use the whole result; to discard early draws, fit with more `tune`."
    )
    run |= {"converged": False, "chains": chains, "draws": draws, "shortfall": 0.0}
    run["problems"].insert(0, cut)
    return found | {"converged": False}


def add_to_summary(result: xr.DataTree, **entries: Any) -> None:
    result.attrs["summary"] = json.dumps(json.loads(result.attrs["summary"]) | entries)


def without(group: xr.Dataset, names: Sequence[Hashable]) -> xr.Dataset:
    """Without these variables, and the labels of the dimensions that only they have."""
    rest = group.drop_vars(names)
    kept = {"chain", "draw"}.union(*(variable.dims for variable in rest.data_vars.values()))
    return rest.drop_dims(
        {dim for name in names for dim in group[name].dims} & rest.sizes.keys() - kept
    )


def as_group(name: str, frame: pl.DataFrame) -> xr.Dataset:
    return along(TABLES[name], frame)


def along(dim: str, frame: pl.DataFrame) -> xr.Dataset:
    return xr.Dataset({series.name: (dim, _values(series)) for series in frame})


def _values(series: pl.Series) -> np.ndarray:
    if series.dtype != pl.String:
        return series.to_numpy()
    return series.fill_null("").to_numpy() if len(series) else np.empty(0, "U1")


def _series(name: str, values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "OUT":
        return pl.Series(name, values.tolist(), pl.String).replace("", None)
    return pl.Series(name, values, nan_to_null=True)
