"""Draws of the loci and their types from their prior."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from ..data.compiled import Array
from ..data.errors import InputError
from .space import Space

QUICK_TRIES = 50


class TooManyLoci(InputError):
    """The prior on the number of loci drew more than there are candidates."""


def draw_loci(
    space: Space,
    size: Array,
    weight: Array,
    type_weights: Array,
    type_probabilities: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The variants and their types, given the values of `LociParameters`."""
    if not space.pseudo:
        variants = draw_subset(space.candidates, weight, int(size), rng)
        shares = rng.dirichlet(type_weights) if len(type_weights) else type_probabilities
        cumulative = np.cumsum(shares)
        return variants, cumulative.searchsorted(rng.random(len(variants)) * cumulative[-1])
    # The candidates are every variant's A term, and then the H terms.
    count = len(space.rare)
    owner = np.concatenate([np.arange(count), np.flatnonzero(~space.rare)])
    chosen = draw_subset(len(owner), weight[owner] if len(weight) else weight, int(size), rng)
    variants, position = np.unique(owner[chosen], return_inverse=True)
    return variants, np.bincount(position, 1 + (chosen >= count)).astype(int) - 1


def draw_subset(candidates: int, weight: Array, size: int, rng: np.random.Generator) -> Array:
    """Draw `size` candidates, each set in proportion to its weights' product, if there are any.

    Draws with replacement have this law when none repeats, which is usual in a genome.
    """
    possible = np.count_nonzero(weight) if len(weight) else candidates
    if size > possible:
        raise TooManyLoci(
            f"The prior drew {size} loci, but there are {possible} candidates. "
            "Bound `size`, for example with `pm.Truncated.dist`."
        )
    if not len(weight):
        return rng.choice(candidates, size, replace=False)
    if size == possible:
        return np.flatnonzero(weight)
    cumulative = np.cumsum(weight)
    for _ in range(QUICK_TRIES):
        chosen = np.unique(cumulative.searchsorted(rng.random(size) * cumulative[-1], "right"))
        if len(chosen) == size:
            return chosen
    return _draw_by_inclusions(weight, size, rng)


def _draw_by_inclusions(weight: Array, size: int, rng: np.random.Generator) -> Array:
    """Independent inclusions with odds proportional to the weights have the law too, given their
    number. The odds are scaled so that the wanted number is the expected one.
    """
    positive = np.flatnonzero(weight)
    log_odds = np.log(weight[positive])
    reach = np.abs(log_odds).max() + np.log(len(positive)) + 1
    shift = brentq(lambda shift: expit(log_odds + shift).sum() - size, -reach, reach, xtol=0.01)
    probability = expit(log_odds + shift)
    while (chosen := rng.random(len(positive)) < probability).sum() != size:
        pass
    return positive[chosen]
