"""The numbers that a chain reads from the model's graph."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined


class Prior(NamedTuple):
    """The parameters of `Loci` or `QTL`, and of `Trait`. Absent ones are empty."""

    log_density: Array  # (1,): everything in the model but the loci and the trait
    log_size: Array  # log P(k), a little past the slots, for one family of terms after another
    weight: Array
    type_weights: Array
    type_probabilities: Array
    effect_scale: Array
    variant_scale: Array
    variance_share: Array
    residual_prior: Array
    residual_variance: Array
    offset: Array
    shrinkage: Array  # the weight of each shrunk column; `log_density` has their share of log|V|
    contrasts: int  # the samples less the flat columns
    log_subsets: Array  # log e_k of `weight`, for k below `subsets_known`
    subsets_known: Array  # (1,)


@inlined
def log_likelihood(prior: Prior, log_determinant: float, remaining: float, effects: int) -> float:
    """The density of the trait and of so many known effects, from log|A| and S as in `Trait`."""
    count = prior.contrasts + effects
    if len(prior.residual_variance):
        variance = prior.residual_variance[0]
        return -(log_determinant + count * np.log(variance) + remaining / variance) / 2
    freedom, scale = prior.residual_prior[0], prior.residual_prior[1]
    return -(log_determinant + (count + freedom) * np.log(freedom * scale + remaining)) / 2
