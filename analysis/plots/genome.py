"""The whole genome at a glance."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...data.compiled import Array
from ..findings import Findings
from .canvas import (
    ACCENT,
    BLUE,
    INK,
    LIGHT_BLUE,
    SMALL,
    diagonal,
    dots,
    guide,
    label,
    panels,
    plain,
)

_GAP = 0.006  # between chromosomes, as a share of the genome
_COLUMNS, _ROWS = 1200, 300  # Points in one cell of this grid would cover each other.
_LETTER = 0.0085  # its width, as a share of the axes
_NAMED_LEADS = 12


class Layout(NamedTuple):
    """Chromosomes laid end to end, between 0 and 1."""

    x: Array
    starts: Array  # of each chromosome among the points, and the end of the last
    names: Array

    @staticmethod
    def of(chromosomes: Array, positions: Array) -> "Layout":
        changes = np.flatnonzero(chromosomes[1:] != chromosomes[:-1]) + 1
        starts = np.array([0, *changes, len(chromosomes)])
        steps = np.diff(positions, prepend=positions[0]).astype(float)
        steps[changes] = 0
        if not steps.any():  # Unplaced variants have only their order.
            steps[1:] = 1
        steps[changes] = steps.sum() * min(_GAP, 0.2 / len(starts))
        x = steps.cumsum()
        return Layout(x / (x[-1] or 1), starts, chromosomes[starts[:-1]])

    def ticks(self, width: float = 1) -> dict[float, str]:
        """As many names as there is room for, on axes that take this share of a figure."""
        middles = (self.x[self.starts[:-1]] + self.x[self.starts[1:] - 1]) / 2
        ticks, taken = {}, -np.inf
        for middle, name in zip(middles, self.names, strict=True):
            half = _LETTER / width * (min(len(name), 12) + 0.3) / 2
            if middle - half >= taken:
                ticks[middle], taken = plain(name, 12), middle + half
        return ticks

    def label_chromosomes(self, axes: Axes) -> None:
        ticks = self.ticks()
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.tick_params("x", length=0)
        axes.set_xlim(-0.01, 1.01)


def manhattan(findings: Findings) -> Figure:
    figure, (axes,) = panels(height=3.1)
    layout, values = Layout.of(findings.chromosomes, findings.base_pairs), findings.values
    top = findings.ceiling or np.fmax.reduce(values, initial=max(findings.threshold, 1))
    heights = np.maximum(values, 0)
    shown = distinct_points(layout.x, heights / top)
    odd = np.searchsorted(layout.starts, shown, "right") % 2 == 1
    for some, colour in ((shown[odd], BLUE), (shown[~odd], LIGHT_BLUE)):
        dots(axes, layout.x[some], heights[some], colour, 3.2, rasterized=True)
    dots(axes, layout.x[findings.leads], heights[findings.leads], ACCENT, 5.5)
    guide(axes, findings.threshold)
    _name_leads(axes, findings, layout.x, heights / top)
    axes.set_ylim(-0.02 * top, 1.07 * top)
    layout.label_chromosomes(axes)
    label(axes, "Chromosome", findings.measure)
    return figure


def distinct_points(x: Array, y: Array) -> Array:
    """Which points of the unit square to draw: one from each cell of a fine grid."""
    known = np.flatnonzero(~np.isnan(y))
    cells = (x[known] * _COLUMNS).astype(int) * (_ROWS + 1) + (y[known] * _ROWS).astype(int)
    chosen = np.full((_COLUMNS + 1) * (_ROWS + 1), -1)
    chosen[cells] = known
    return chosen[chosen >= 0]


def _name_leads(axes: Axes, findings: Findings, x: Array, y: Array) -> None:
    """Name the strongest leads, except where a name would cover a stronger one's."""
    placed: list[tuple[float, float, float]] = []
    for lead in findings.leads[:_NAMED_LEADS]:
        name = plain(findings.variant(lead)["variant_id"], 20)
        half = _LETTER * (len(name) + 1) / 2
        middle = np.clip(x[lead], half - 0.01, 1.02 - half)
        if all(abs(middle - at) > half + own or abs(y[lead] - up) > 0.07 for at, up, own in placed):
            placed.append((middle, y[lead], half))
            axes.annotate(
                name,
                (middle, findings.values[lead]),
                (0, 6),
                textcoords="offset points",
                ha="center",
                color=INK,
                size=SMALL,
                bbox={"fc": "white", "lw": 0, "pad": 0.6, "alpha": 0.85},
            )


def qq(findings: Findings) -> Figure:
    """All of the tests, and beside them the bulk, which strong hits would flatten."""
    figure, (whole, bulk) = panels((1, 1), height=3.0)
    points = findings.quantiles()
    inflation = "" if findings.inflation is None else f": λ = {findings.inflation:.3f}"
    for axes, shown, title in (
        (whole, points, "Additive test of each variant alone"),
        (bulk, points.filter(points["expected"] <= 2), f"The weakest 99%{inflation}"),
    ):
        dots(axes, shown["expected"].to_numpy(), shown["observed"].to_numpy(), BLUE, 3.2)
        diagonal(axes)
        label(axes, "Expected -log₁₀ p", "Observed -log₁₀ p", title)
    return figure
