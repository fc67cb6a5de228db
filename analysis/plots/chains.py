"""How the chains behaved."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...data.compiled import Array
from ...data.errors import InputError
from ..results import is_cross
from .canvas import BLUE, MUTED, SMALL, diagonal, dots, label, legend, panels, plain, series_colour

if TYPE_CHECKING:
    from xarray import DataTree

NAMES = {"heritability": "Heritability", "model_size": "Number of loci"}
_MOST_DRAWS = 400  # of each chain in a trace
_MOST_KEYS = 6
_VISIBLE = 0.01


def traces(result: "DataTree", var_names: Sequence[str] = tuple(NAMES)) -> Figure:
    posterior = result["posterior"]
    scalars = [
        name for name, values in posterior.data_vars.items() if values.dims == ("chain", "draw")
    ]
    if not var_names or not set(var_names) <= set(scalars):
        raise InputError(f"Cannot trace {list(var_names)}. Choose among {scalars}.")
    figure, row = panels([1] * len(var_names), height=2.5)
    shown = slice(None, None, -(-posterior.sizes["draw"] // _MOST_DRAWS))
    for axes, name in zip(row, var_names, strict=True):
        draws = posterior["draw"].to_numpy()[shown]
        for chain, values in enumerate(posterior[name].to_numpy()):
            axes.plot(draws, values[shown], color=series_colour(chain), lw=0.6, alpha=0.7)
        label(axes, "Draw", title=NAMES.get(name, plain(name)))
    return figure


def chain_against_chain(result: "DataTree") -> Figure:
    figure, row = panels((1, 1), height=3.2)
    for axes, (kind, name) in zip(row, units(result).items(), strict=True):
        by_chain = result["chain_probability"][f"{kind}s"].to_numpy().T
        _agreement(axes, by_chain, f"{name[0].upper()}{name[1:]}s")
    return figure


def units(result: "DataTree") -> dict[str, str]:
    """What the convergence checks' regions and variants are in this result."""
    if is_cross(result):
        return {"region": "20 cM window", "variant": "5 cM window"}
    return {"region": "region", "variant": "variant"}


def _agreement(axes: Axes, by_chain: Array, title: str) -> None:
    """`by_chain` holds each chain's probabilities."""
    if len(by_chain) < 2:
        raise InputError("One chain has no other to be set against. Run more chains.")
    shown = by_chain[:, by_chain.max(axis=0) >= _VISIBLE]
    others = (shown.sum(axis=0) - shown) / (len(shown) - 1)
    entries = [
        (dots(axes, x, y, series_colour(chain), 4.5, alpha=0.75), f"chain {chain}")
        for chain, (x, y) in enumerate(zip(others, shown, strict=True))
    ]
    diagonal(axes)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    label(axes, "Probability in the other chains", "Probability in one chain", title)
    if len(entries) <= _MOST_KEYS:
        legend(axes, entries)


def acceptance(moves: pl.DataFrame) -> Figure:
    """`moves` is that of a `Diagnosis`."""
    if moves.is_empty():
        raise InputError("This result has no acceptance rates in its sample_stats.")
    figure, (axes,) = panels(height=2.1)
    bars = axes.bar(range(len(moves)), moves["acceptance"].to_numpy(), 0.4, color=BLUE)
    axes.set_xticks(range(len(moves)), moves["move"].str.replace_all("_", " ").to_list())
    axes.bar_label(bars, fmt="{:.1%}", padding=2, color=MUTED, size=SMALL)
    axes.set(ylim=(0, 1.1), yticks=(0, 0.5, 1))
    label(axes, "Move", "Share accepted", "Acceptance")
    return figure
