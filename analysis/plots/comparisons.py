"""The results of several priors, side by side."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from .canvas import ACCENT, MUTED, RULE, dots, label, legend, panels, plain, series_colour
from .priors import distributions, posterior_quantities

if TYPE_CHECKING:
    from ..comparison import Comparison

_MOST_REGIONS = 20


def posteriors(comparison: "Comparison") -> Figure:
    series = [
        (plain(name, 20), posterior_quantities(result), series_colour(position))
        for position, (name, result) in enumerate(comparison.results.items())
    ]
    return distributions(series, fill=False)


def regions(comparison: "Comparison") -> Figure:
    """Each prior's probability of the regions on which the priors differ most."""
    spread = pl.col("probability").max() - pl.col("probability").min()
    count = len(comparison.results)
    # Genes can share a name, so a region is known by its place in the table.
    rows = comparison.regions.with_columns(region=pl.int_range(pl.len()) // count)
    shown = (
        rows.group_by("region", maintain_order=True)
        .agg(pl.col("name").first(), pl.col("changed").any(), spread=spread)
        .sort("changed", "spread", descending=True, maintain_order=True)
        .head(_MOST_REGIONS)
    )
    figure, (axes,) = panels(height=1.2 + 0.24 * len(shown), left=2.1)
    entries = []
    for position, prior in enumerate(comparison.results):
        own, colour = rows.filter(prior=prior)[shown["region"]], series_colour(position)
        heights = np.arange(len(own)) + 0.5 * (position / (count - 1) - 0.5) * (1 - 1 / count)
        probability, error = own["probability"].to_numpy(), own["error"].to_numpy()
        axes.hlines(heights, probability - 2 * error, probability + 2 * error, colour, lw=1)
        entries.append((dots(axes, probability, heights, colour, 5), plain(prior, 20)))
    axes.set_yticks(range(len(shown)), [plain(name) for name in shown["name"]])
    for tick, changed in zip(axes.get_yticklabels(), shown["changed"], strict=True):
        tick.set_color(ACCENT if changed else MUTED)
    axes.grid(axis="y", color=RULE, lw=0.4, alpha=0.4)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(shown) - 0.4, -0.6), axisbelow=True)
    label(axes, "Probability that the region holds a locus")
    legend(axes, entries)
    return figure
