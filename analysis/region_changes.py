"""Which regions' conclusions depend on the prior."""

from collections.abc import Mapping

import numpy as np
import polars as pl
import xarray as xr
from scipy.special import ndtri

from .crosses.intervals import Intervals, declared_intervals
from .evidence import supported
from .findings import LIKELY
from .results import is_cross, table

NOTABLE, STRONG = 0.1, 0.9
_FALSE_ALARMS = 0.01  # the chance that Monte Carlo error alone makes any region differ
_PLACE = ("name", "chromosome", "start", "end")


def region_changes(results: Mapping[str, xr.DataTree]) -> pl.DataFrame:
    """A row for each prior and each region that reaches a probability of 0.1 under any.

    `difference` is from the first prior. `differs` says that it is beyond Monte Carlo error,
    allowing for the number of rows, and `changed` that the `conclusion` is another too.
    A cross's regions are the intervals that any of the results declares.
    """
    crosses = all(map(is_cross, results.values()))
    intervals = declared_intervals(results.values()) if crosses else None
    tables = {name: _figures(result, intervals) for name, result in results.items()}
    notable = np.max([each["probability"] for each in tables.values()], axis=0) >= NOTABLE
    first = next(iter(tables.values())).filter(notable)
    limit = -ndtri(_FALSE_ALARMS / 2 / max(int(notable.sum()) * (len(tables) - 1), 1))
    differs = pl.col("difference").abs() > limit * pl.col("difference_error")
    finding = pl.col("conclusion").replace("unsupported", "unlikely")  # Neither is one.
    parts = [
        each.filter(notable)
        .insert_column(len(_PLACE), pl.Series("prior", [name] * len(first), pl.String))
        .with_columns(
            difference=pl.col("probability") - first["probability"],
            difference_error=(pl.col("error") ** 2 + first["error"] ** 2).sqrt() * (place > 0),
        )
        .with_columns(differs=differs, changed=differs & (finding != first.select(finding)[:, 0]))
        .with_row_index("region")
        for place, (name, each) in enumerate(tables.items())
    ]
    return pl.concat(parts).sort("region", maintain_order=True).drop("region")


def _interval_table(result: xr.DataTree, intervals: Intervals) -> pl.DataFrame:
    figures = intervals.precision(result)
    return intervals.places.with_columns(
        lead_variant=intervals.lead_loci(result),
        probability=figures.chain_probability.mean(axis=1),
        probability_error=figures.error,
    )


def _figures(result: xr.DataTree, intervals: Intervals | None) -> pl.DataFrame:
    regions = _interval_table(result, intervals) if intervals else table(result, "regions")
    draws = result["posterior"].sizes["chain"] * result["posterior"].sizes["draw"]
    probability = pl.col("probability")
    return regions.select(
        *_PLACE,
        "lead_variant",
        "probability",
        # A region in every draw, or in none, is still uncertain by about one draw.
        error=pl.col("probability_error").clip(1 / draws),
        conclusion=pl.when(probability < LIKELY)
        .then(pl.lit("unlikely"))
        .when(pl.lit(False) if intervals else pl.Series(~supported(regions)))
        .then(pl.lit("unsupported"))
        .when(probability < STRONG)
        .then(pl.lit("likely"))
        .otherwise(pl.lit("strong")),
    )
