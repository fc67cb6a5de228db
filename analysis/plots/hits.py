"""A close look at one lead variant."""

from itertools import cycle, pairwise
from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..findings import Findings, Hit
from ..small_groups import pooled
from .canvas import (
    ACCENT,
    BLUE,
    INK,
    LIGHT_BLUE,
    PALE,
    SMALL,
    Z95,
    dots,
    label,
    legend,
    panels,
    plain,
)

_LINKAGE_EDGES = (0, 0.2, 0.5, 0.8, np.inf)
_LINKAGE_STYLES = ((PALE, "r² < 0.2"), (LIGHT_BLUE, "0.2+"), ("#e9b44c", "0.5+"), (ACCENT, "0.8+"))
_LEAST_NAMED = 0.08  # of a bar's height


def region(findings: Findings, hit: Hit) -> Figure:
    """The evidence around a lead, and the trait by the lead's genotype."""
    figure, (zoom, genotypes) = panels((2.6, 1), height=2.75)
    _zoom(zoom, findings, hit)
    _by_genotype(genotypes, findings, hit)
    return figure


def by_genotype(findings: Findings, hit: Hit) -> Figure:
    figure, (axes,) = panels(height=3.2, width=4)
    _by_genotype(axes, findings, hit)
    return figure


def _zoom(axes: Axes, findings: Findings, hit: Hit) -> None:
    variants, r2 = hit.linkage["variant"].to_numpy(), hit.linkage["r2"].to_numpy()
    megabases, values = findings.base_pairs[variants] / 1e6, findings.values[variants]
    entries = []
    for (low, high), (colour, name) in zip(pairwise(_LINKAGE_EDGES), _LINKAGE_STYLES, strict=True):
        some = (low <= r2) & (r2 < high)
        entries.append((dots(axes, megabases[some], values[some], colour, 5), name))
    is_lead = variants == hit.lead
    dots(axes, megabases[is_lead], values[is_lead], ACCENT, 6.5, marker="D")
    if hit.credible_sets is not None:
        near = (pl.col("base_pair_location") / 1e6).is_between(megabases[0], megabases[-1])
        entries += _outline_sets(axes, hit.credible_sets.filter(near))[:3]
    if hit.span:
        start, end = np.clip(np.array(hit.span) / 1e6, megabases[0], megabases[-1])
        axes.axvspan(start, end, color="#eef2f5", zorder=0)
    if findings.ceiling:
        axes.set_ylim(-0.05 * findings.ceiling, 1.07 * findings.ceiling)
    axes.ticklabel_format(axis="x", useOffset=False)
    lead = findings.variant(hit.lead)
    place = f"Chromosome {plain(lead['chromosome'])} (Mb)"
    label(axes, place, findings.measure, plain(lead["variant_id"], 22))
    legend(axes, entries)


def _outline_sets(axes: Axes, members: pl.DataFrame) -> list[tuple[Any, str]]:
    outline = {"mfc": "none", "mew": 0.8}
    return [
        (
            dots(axes, rows["base_pair_location"] / 1e6, rows["pip"], INK, 10, marker=m, **outline),
            f"set {rows['set'][0]}",
        )
        for rows, m in zip(members.partition_by("set"), cycle("osph"))
    ]


def _by_genotype(axes: Axes, findings: Findings, hit: Hit) -> None:
    classes = pooled(hit.by_genotype)
    rows = {column.name: column.to_numpy() for column in classes.filter(pl.col("pooled") > 0)}
    copies, samples, trait = rows["copies"], rows["pooled"], findings.trait
    name = plain(trait["name"], 20)
    if trait["type"] == "ordinal":
        name = f"{name}: share of each level"
        _level_shares(axes, rows, trait["levels"])
    elif trait["type"] == "binary":
        name = f"{name}: share of cases"
        _means(axes, rows, _wilson_interval(rows["mean"], samples))
    else:
        axes.vlines(copies, rows["q05"], rows["q95"], PALE, lw=1.2)
        axes.vlines(copies, rows["q25"], rows["q75"], "#dbe6ee", lw=20, capstyle="butt")
        _means(axes, rows, rows["mean"] + np.outer([-Z95, Z95], rows["sd"] / np.sqrt(samples)))
    lead, counts = findings.variant(hit.lead), ["0"] * 3
    for at, own, together in classes.select("copies", "samples", "pooled").iter_rows():
        joined = f"+{together - own}" * (together > own)
        counts[at] = f"{own:,}{joined}" if together else f"({own})"
    other, effect = plain(lead["other_allele"], 4), plain(lead["effect_allele"], 4)
    genotypes = (f"{other}/{other}", f"{other}/{effect}", f"{effect}/{effect}")
    axes.set_xticks(range(3), [f"{genotypes[at]}\n{counts[at]}" for at in range(3)])
    axes.set_xlim(-0.5, 2.5)
    label(axes, y=name, title=f"By {plain(lead['variant_id'], 20)}")


def _means(axes: Axes, rows: dict[str, Any], interval: Any) -> None:
    lower, upper = interval
    axes.vlines(rows["copies"], lower, upper, BLUE, lw=1.6)
    axes.plot(rows["copies"], rows["mean"], "o-", color=BLUE, lw=0.8, ms=4)


def _level_shares(axes: Axes, rows: dict[str, Any], levels: list[str]) -> None:
    """A bar for each genotype, with the lowest level at its foot."""
    below, shades = 0.0, colormaps["Blues"](np.linspace(0.1, 0.62, len(levels)))
    for at, level in enumerate(levels):
        shares = rows[f"share_{at}"]
        bars = axes.bar(rows["copies"], shares, 0.8, below, color=shades[at], ec="white", lw=0.5)
        names = [plain(level, 8) if share >= _LEAST_NAMED else "" for share in shares]
        axes.bar_label(bars, names, label_type="center", color=INK, size=SMALL)
        below = below + shares
    axes.set_ylim(0, 1)


def _wilson_interval(share: Any, samples: Any) -> Any:
    """Unlike the normal interval, it keeps its width when a class has no cases or no controls."""
    pull = Z95**2 / samples
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 + np.outer([-1, 1], half)) / (1 + pull)
