"""What a model's own prior says of each region, with its hyperparameters integrated out."""

import numpy as np
import pymc as pm

from ..data.compiled import Array
from ..samplers.graph import INTERPRETED, evaluate, find_declaration
from ..samplers.target import Target
from .region_prior import prior_probability
from .regions import Regions

_SIZE_DRAWS, _WEIGHT_DRAWS = 4000, 16
_NEGLIGIBLE = 1e-9


def region_priors(model: pm.Model, target: Target, regions: Regions, seed: int) -> Array:
    """Exact for fixed priors, averaged over prior draws for learned ones, NaN for improper ones."""
    space, prior = target.space, find_declaration(model).loci_parameters
    settings = {"random_seed": seed, "mode": INTERPRETED}
    weights = [target.fields["weight"]]
    try:
        if "log_size" in target.varying:
            drawn = pm.draw(prior.size, _SIZE_DRAWS, **settings)
            sizes = np.bincount(drawn[drawn <= space.candidates]).astype(float)
        else:
            sizes = np.exp(target.fields["log_size"])
            if sizes.sum() < 1 - 1e-6 and space.candidates > len(sizes):
                sizes = np.exp(evaluate([pm.logp(prior.size, np.arange(space.candidates + 1))])[0])
        if "weight" in target.varying:
            weights = pm.draw(prior.weight, _WEIGHT_DRAWS, **settings)
    except NotImplementedError:  # pm.Flat cannot be drawn from.
        return np.full(len(regions), np.nan)
    sizes = sizes[: np.searchsorted(np.cumsum(sizes), (1 - _NEGLIGIBLE) * sizes.sum()) + 1]
    multiplicity = space.layout.multiplicity
    each = [prior_probability(regions, sizes, multiplicity, w if len(w) else None) for w in weights]
    return np.mean(each, axis=0)
