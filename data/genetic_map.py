"""From a map of markers to the loci of a cross."""

import numpy as np
import polars as pl

from .compiled import Array
from .errors import InputError

MOST_CHROMOSOMES = 200
MOST_LOCI = 30_000
MOST_GENOTYPES = 10_000_000  # loci times samples
_SAME_PLACE = 1e-6  # cM
_LEAST_LENGTH = 10.0  # cM. Even a single marker is linked to a stretch of its chromosome.


def check_size(loci: float, samples: int) -> None:
    if loci > MOST_LOCI or loci * samples > MOST_GENOTYPES:
        raise InputError(
            f"This cross has at least {loci:,.0f} loci and {samples:,} samples, but the limits are "
            f"{MOST_LOCI:,} loci and {MOST_GENOTYPES:,} loci times samples. Give a larger --step, "
            "or thin the markers to about one in each cM."
        )


def make_loci(markers: pl.DataFrame, step: float, samples: int) -> tuple[pl.DataFrame, Array]:
    """The markers and a pseudomarker every `step` cM, and the locus of each marker.

    `markers` has `chromosome`, `cm` and `marker`, in map order. Markers at one place share a locus,
    which takes the first one's name.
    """
    if (chromosomes := markers["chromosome"].n_unique()) > MOST_CHROMOSOMES:
        raise InputError(
            f"This cross has {chromosomes:,} chromosomes, but the limit is {MOST_CHROMOSOMES}. "
            "Place the markers in linkage groups, and check that chromosomes precede positions."
        )
    parts, locus_of, count = [], [], 0
    for part in markers.partition_by("chromosome", maintain_order=True):
        cm = part["cm"].to_numpy()
        grid = np.ceil(np.ptp(cm) / step) if step else 0
        check_size(count + grid, samples)
        is_new = np.diff(cm, prepend=-np.inf) > _SAME_PLACE
        places = np.sort(np.concatenate([cm[is_new], _apart(cm[0] + step * np.arange(grid), cm)]))
        own = np.searchsorted(places, cm[is_new])
        names = pl.repeat(None, len(places), dtype=pl.String, eager=True)
        columns = {
            "chromosome": part["chromosome"][0],
            "cm": places,
            "marker": names.scatter(own, part["marker"].filter(is_new)),
            "length": _covered(places),
        }
        parts.append(pl.DataFrame(columns))
        locus_of.append(count + own[is_new.cumsum() - 1])
        count += len(places)
    check_size(count, samples)
    return pl.concat(parts), np.concatenate(locus_of)


def _apart(grid: Array, cm: Array) -> Array:
    """The points of the grid that have no marker at their place."""
    below, above = (np.searchsorted(cm, grid + side * _SAME_PLACE) for side in (-1, 1))
    return grid[(below == above) & (grid < cm[-1])]


def _covered(places: Array) -> Array:
    """Each locus covers the map that is nearer to it than to any other."""
    if len(places) == 1:
        return np.array([_LEAST_LENGTH])
    edges = np.concatenate([places[:1], (places[1:] + places[:-1]) / 2, places[-1:]])
    return np.diff(edges) * max(1, _LEAST_LENGTH / np.ptp(places))


def gaps(loci: pl.DataFrame) -> Array:
    """The cM from the locus before, which is infinite for a chromosome's first."""
    return loci.select(pl.col("cm").diff().over("chromosome").fill_null(np.inf))["cm"].to_numpy()


def on_x(chromosomes: pl.Series) -> Array:
    """Beside a chromosome IX, an X is the Roman ten."""
    return (chromosomes == "X").to_numpy() & ("IX" not in chromosomes)
