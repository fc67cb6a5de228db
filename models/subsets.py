"""Sets of weighted candidates: the normalising constant of their prior, and draws from it."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from ..data.compiled import Array, inner, kernel
from ..data.errors import InputError


@inner
def fill_log_subsets(weight: Array, multiplicity: Array, out: Array) -> None:
    """Set `out[k]` to log e_k: the sum, over sets of k candidates, of their weights' product.

    Variant j offers `multiplicity[j]` candidates. Without weights, e_k is a binomial coefficient.
    The recurrence e_k += w e_(k-1) runs on the ratios e_k / e_(k-1), which cannot overflow.
    """
    candidates = 0
    for offered in multiplicity:
        candidates += offered
    for size in range(1, len(out)):
        out[size] = 0.0 if len(weight) else max(candidates - size + 1, 0) / size
    for variant, value in enumerate(weight):
        for _ in range(multiplicity[variant] if value > 0.0 else 0):
            for size in range(len(out) - 1, 1, -1):
                out[size] = out[size - 1] * (out[size] + value) / (out[size - 1] + value)
            out[1] += value
    out[0] = 0.0
    for size in range(1, len(out)):
        out[size] = out[size - 1] + np.log(out[size])


@kernel
def log_subsets(weight: Array, multiplicity: Array, size: int) -> float:
    out = np.empty(size + 2)
    fill_log_subsets(weight, multiplicity, out)
    return out[size]


@kernel
def log_subset_table(weight: Array, sizes: int) -> Array:
    """log e_k for each k below `sizes`, for one candidate to a weight."""
    out = np.empty(sizes)
    fill_log_subsets(weight, np.ones(len(weight), np.int8), out)
    return out


def draw_subset(weight: Array, size: int, rng: np.random.Generator) -> Array:
    """Draw `size` candidates, each set in proportion to its weights' product.

    Independent inclusions with odds proportional to the weights have this law, given their
    number. The odds are scaled so that the wanted number is the expected one.
    """
    positive = np.flatnonzero(weight > 0)
    if size > len(positive):
        raise InputError(f"The prior drew {size} loci, but there are {len(positive)} candidates.")
    if size in (0, len(positive)) or np.ptp(weight[positive]) == 0:
        return np.sort(rng.choice(positive, size, replace=False))
    log_odds = np.log(weight[positive])
    reach = np.abs(log_odds).max() + np.log(len(positive)) + 1
    shift = brentq(lambda shift: expit(log_odds + shift).sum() - size, -reach, reach, xtol=0.01)
    probability = expit(log_odds + shift)
    while (chosen := rng.random(len(positive)) < probability).sum() != size:
        pass
    return positive[chosen]
