"""What a prior implies, and what the data made of it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...data.compiled import Array
from ..results import is_cross
from .canvas import BLUE, PALE, label, legend, panels
from .chains import NAMES

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

type Quantities = Mapping[str, Array]

_AXES = NAMES | {"effect_size": "Size of an allele's effect, in SDs"}
_BINS = 30
_SHOWN = (0.001, 0.99)  # Long tails would squeeze the rest into one bin.


def prior(implications: "Dataset") -> Figure:
    return distributions([("prior", _flat(implications), BLUE)])


def prior_and_posterior(result: "DataTree") -> Figure:
    before = [("prior", _flat(result["prior"]), PALE)] if "prior" in result else []
    return distributions([*before, ("posterior", posterior_quantities(result), BLUE)])


def _flat(draws: Any) -> dict[str, Array]:
    return {name: draws[name].to_numpy().ravel() for name in _AXES if name in draws}


def posterior_quantities(result: "DataTree") -> Quantities:
    """With `effect_size` as `prior_implications` defines it, for a locus of each draw in turn."""
    if is_cross(result):
        return _flat(result["posterior"])
    posterior, variants = result["posterior"], result["variants"]
    sizes = posterior["model_size"].to_numpy()
    chain, draw = np.nonzero(sizes)
    loci = posterior["loci"].to_numpy()[chain, draw]
    slot = draw % (loci >= 0).sum(axis=1)
    frequencies = np.zeros(int(variants["row"].max()) + 1)
    frequencies[variants["row"].to_numpy()] = variants["effect_allele_frequency"].to_numpy()
    frequency = frequencies[loci[np.arange(len(loci)), slot]]
    one, two = result["slots"]["effect"].to_numpy()[chain, draw, slot].T
    average = (1 - frequency) * one + frequency * (two - one)
    variance = posterior["residual_variance"] / (1 - posterior["heritability_adjusted"])
    effect_size = abs(average) / np.sqrt(variance.to_numpy()[chain, draw])
    return _flat(posterior) | {"effect_size": effect_size}


def distributions(series: list[tuple[str, Quantities, str]], fill: bool = True) -> Figure:
    """A panel for each quantity, with a histogram for each name, draws and colour of `series`."""
    titles = {quantity: title for quantity, title in _AXES.items() if quantity in series[-1][1]}
    figure, row = panels([1] * len(titles), height=2.4, left=0.2, gap=0.4)
    for axes, (quantity, title) in zip(row, titles.items(), strict=True):
        entries = [
            (_histogram(axes, draws.get(quantity, np.empty(0)), colour, fill), name)
            for name, draws, colour in series
        ]
        axes.spines["left"].set_visible(False)
        axes.set(yticks=[], ylim=(0, 1.05))
        label(axes, title)
    legend(row[-1], entries)
    return figure


def _histogram(axes: Axes, values: Array, colour: str, fill: bool) -> object:
    """Scaled to a peak of 1, so that a sharp posterior does not flatten a broad prior."""
    values = values[np.isfinite(values)]
    heights, edges = np.zeros(1, int), np.zeros(2)
    if len(values):
        low, high = np.quantile(values, _SHOWN, method="nearest")
        if values.dtype.kind == "i":
            step = (high - low) // _BINS + 1
            heights, edges = np.histogram(values, np.arange(low, high + step + 1, step) - 0.5)
        else:
            heights, edges = np.histogram(values, _BINS, (low, max(high, low + 1e-3)))
    scaled = heights / max(heights.max(), 1)
    return axes.stairs(scaled, edges, fill=fill, color=colour, alpha=0.8, lw=0 if fill else 1.4)
