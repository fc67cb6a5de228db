"""Where a cross's QTL lie, what they do, and how their thresholds were chosen."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...data.compiled import Array
from ...data.errors import InputError
from ..crosses.term_draws import MAIN, PAIR
from ..crosses.track import Track
from ..results import as_frame, summary, table
from ..small_groups import large_classes
from .canvas import (
    ACCENT,
    BLUE,
    INK,
    LIGHT_BLUE,
    MUTED,
    PALE,
    Z95,
    dots,
    grid,
    guide,
    label,
    legend,
    panels,
    plain,
    series_colour,
)
from .genome import Layout

if TYPE_CHECKING:
    from xarray import DataTree

WINDOW = 5.0  # cM on each side. A single locus's probability would depend on the grid.
_KINDS = {"main": MAIN, "pairs": PAIR}
_TITLES = {"main": "Main effects", "pairs": "Pairs"}
_DECLARED, _UNDECLARED = "#f6ddd6", "#e9edf1"


def families(result: "DataTree") -> dict[str, dict[str, Any]]:
    """The threshold of `main`, of each `by_<environment>` and of `pairs`, if the model has them."""
    return summary(result)["bayes_error"]["families"]


def family_title(family: str) -> str:
    return _TITLES.get(family) or f"Loci by {family.removeprefix('by_')}"


def profile(result: "DataTree", family: str) -> Figure:
    if family not in (known := families(result)):
        raise InputError(f"This model has no family {family!r}. Choose among {list(known)}.")
    loci, (figure, (axes,)) = table(result, "profile"), panels(height=2.5)
    layout = Layout.of(loci["chromosome"].to_numpy(), loci["cm"].to_numpy())
    track = Track.of(loci)
    entries: list[tuple[Any, str]] = []

    def broken(values: Array) -> Array:
        return np.insert(values, layout.starts[1:-1], np.nan)

    kinds = [kind for kind in _KINDS.get(family, ()) if f"probability_{kind}" in loci]
    curves = [(family, "any" if len(kinds) > 1 else "profile", INK)]
    curves += [(kind, kind, series_colour(at)) for at, kind in enumerate(kinds) if len(kinds) > 1]
    for column, name, colour in curves:
        heights = np.minimum(track.window_sum(loci[f"probability_{column}"].to_numpy(), WINDOW), 1)
        width = 1.8 if column == family and len(curves) > 1 else 1.1
        entries.append((axes.plot(broken(layout.x), broken(heights), c=colour, lw=width)[0], name))
    if family != "pairs":
        peak, declared = loci.select(
            pl.selectors.by_name(f"peak_probability_{family}", f"declared_{family}")
        )
        for chosen, colour, name in (
            (declared, _DECLARED, "declared peak"),
            (~declared, _UNDECLARED, "other peak"),
        ):
            heights = np.where(chosen & (peak > 0), peak, np.nan)
            band = axes.fill_between(broken(layout.x), broken(heights), color=colour, zorder=0)
            entries += [(band, name)] if np.isfinite(heights).any() else []
        if (threshold := known[family]["threshold"]) is not None:
            entries.append((guide(axes, threshold), f"threshold {threshold:.2f}"))
    markers = layout.x[loci["marker"].is_not_null().to_numpy()]
    dots(axes, markers, np.full(len(markers), -0.05), MUTED, 4, marker="|", mew=0.5)
    borders = (layout.x[layout.starts[1:-1]] + layout.x[layout.starts[1:-1] - 1]) / 2
    axes.vlines(borders, -0.09, 1, PALE, lw=0.5, zorder=0)
    axes.set(ylim=(-0.09, 1.05), yticks=(0, 0.5, 1))
    layout.label_chromosomes(axes)
    label(axes, "Chromosome", "Probability", plain(family_title(family)))
    legend(axes, entries)
    return figure


def bayes_error(result: "DataTree") -> Figure:
    thresholds, known = table(result, "thresholds"), families(result)
    figure, row = grid(len(known), 3, height=2.6)
    for axes, family in zip(row, known, strict=True):
        rows = thresholds.filter(family=family).sort("threshold")
        x = rows["threshold"].to_numpy()
        # A threshold between two of the table's declares what the higher one does.
        entries = [
            (axes.step(x, rows[column].to_numpy(), where="pre", c=colour, lw=width)[0], name)
            for column, name, colour, width in (
                ("pfdr", "pFDR", LIGHT_BLUE, 1),
                ("pfnr", "pFNR", series_colour(1), 1),
                ("bayes_error", "error", INK, 1.4),
            )
        ]
        dots(axes, x, rows["bayes_error"].to_numpy(), INK, 2.5)
        chosen = rows.filter("chosen")
        dots(axes, chosen["threshold"], chosen["bayes_error"], ACCENT, 7)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.04), yticks=(0, 0.5, 1))
        label(axes, "Threshold", title=plain(family_title(family), 24))
        legend(axes, entries, inside=True)
    return figure


def effects(result: "DataTree") -> Figure:
    classes = large_classes(as_frame(result["class_means"])).partition_by("panel")
    if not classes:
        raise InputError("This result declares no QTL and has no pair, so it has none to draw.")
    figure, row = grid(len(classes), 4, height=2.5, gap=0.6)
    for axes, rows in zip(row, classes, strict=True):
        _class_means(axes, rows)
    trait = summary(result)["data"]["trait"]
    measure = {"binary": ": share of cases", "ordinal": ": mean level"}.get(trait["type"], "")
    for axes in row[::4]:
        axes.set_ylabel(plain(trait["name"], 20) + measure, color=INK)
    return figure


def _class_means(axes: Axes, rows: pl.DataFrame) -> None:
    counts = rows.group_by("genotype", maintain_order=True).agg(pl.sum("samples"))
    genotypes, levels = counts["genotype"].to_list(), rows.partition_by("level")
    entries = []
    for position, own in enumerate(levels):
        colour = series_colour(position) if len(levels) > 1 else BLUE
        x = np.array([genotypes.index(name) for name in own["genotype"]], float)
        x += 0.08 * (position - (len(levels) - 1) / 2)
        mean, reach = own["mean"].to_numpy(), Z95 * own["error"].to_numpy()
        axes.vlines(x, mean - reach, mean + reach, colour, lw=1.4)
        entries.append((axes.plot(x, mean, "o-", c=colour, lw=0.8, ms=4)[0], own["level"][0]))
    names = [f"{plain(name, 6)}\n{samples:,.0f}" for name, samples in counts.iter_rows()]
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(axis="y", color=PALE, lw=0.4, alpha=0.5)
    place, by = rows.select("place", "by").row(0)
    label(axes, title=f"{plain(place, 12)} by {plain(by, 12)}" if by else plain(place))
    if by:
        legend(axes, [(line, plain(level, 6)) for line, level in entries], inside=True)
