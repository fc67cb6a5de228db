"""What a cohort's or a cross's draws add to a result, beside what every result has."""

from typing import Any, NamedTuple

import polars as pl
import xarray as xr

PER_DRAW, PER_SLOT = ("chain", "draw"), ("chain", "draw", "slot")


class Drawn(NamedTuple):
    """The draws themselves, with their labels."""

    posterior: xr.Dataset
    slots: xr.Dataset


class Answers(NamedTuple):
    """What is estimated from them."""

    tables: dict[str, pl.DataFrame]
    groups: dict[str, xr.Dataset]
    summary: dict[str, Any]
