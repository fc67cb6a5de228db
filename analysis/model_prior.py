"""What a model's own prior says of each region, with its hyperparameters integrated out."""

from collections.abc import Iterator

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors

from ..data.compiled import Array
from ..data.errors import InputError
from ..models.ops import Tensor
from ..samplers.graph import INTERPRETED, evaluate, find_declaration
from ..samplers.target import Target
from .region_prior import prior_probability
from .regions import Regions
from .size_mass import candidate_count

_SIZE_DRAWS = 4000
_LEAST_WEIGHT_DRAWS, _MOST_WEIGHT_DRAWS = 16, 400
_WEIGHT_WORK = 1.5e9  # variants x sizes x draws: about a second
_NEGLIGIBLE, _NEGLIGIBLE_IN_DRAWS = 1e-9, 1e-4  # of the sizes' upper tail


def region_priors(model: pm.Model, target: Target, regions: Regions, seed: int) -> Array:
    """Exact for fixed priors, and averaged over prior draws for learned ones.

    NaN where those cannot be had: under an improper prior, a Potential, or extreme weights.
    """
    unknown = np.full(len(regions), np.nan)
    if model.potentials and {"log_size", "weight"} & set(target.varying):
        return unknown
    multiplicity = target.space.layout.multiplicity
    summed, total = np.zeros(len(regions)), 0.0
    try:
        for sizes, weight in _sizes_and_weights(model, target, seed):
            # A draw of the hyperparameters counts by the mass of the sizes that it makes possible.
            if mass := sizes[: candidate_count(target, weight) + 1].sum():
                given = weight if len(weight) else None
                summed += mass * prior_probability(regions, sizes, multiplicity, given)
                total += mass
    except (NotImplementedError, InputError):
        return unknown
    return summed / total if total else unknown


def _sizes_and_weights(model: pm.Model, target: Target, seed: int) -> Iterator[tuple[Array, Array]]:
    prior = find_declaration(model).loci_parameters
    sizes = _size_probabilities(prior.size, target, seed)
    if "weight" not in target.varying:
        yield sizes, target.fields["weight"]
        return
    linked = set(ancestors([prior.size])) & set(ancestors([prior.weight])) & set(model.free_RVs)
    law = pt.exp(pm.logp(prior.size, np.arange(len(sizes)))) if linked else pt.constant(sizes)
    draw = pm.compile([], [law, prior.weight], random_seed=seed, mode=INTERPRETED)
    affordable = _WEIGHT_WORK / (len(sizes) * target.space.candidates)
    for _ in range(int(np.clip(affordable, _LEAST_WEIGHT_DRAWS, _MOST_WEIGHT_DRAWS))):
        yield draw()


def _size_probabilities(size: Tensor, target: Target, seed: int) -> Array:
    candidates = target.space.candidates
    if "log_size" in target.varying:
        drawn = pm.draw(size, _SIZE_DRAWS, random_seed=seed, mode=INTERPRETED)
        sizes = np.bincount(drawn[(drawn >= 0) & (drawn <= candidates)]).astype(float)
    else:
        sizes = np.exp(target.fields["log_size"])
        if sizes.sum() < 1 - 1e-6 and candidates > len(sizes):
            sizes = np.exp(evaluate([pm.logp(size, np.arange(candidates + 1))])[0])
    tail = _NEGLIGIBLE_IN_DRAWS if "weight" in target.varying else _NEGLIGIBLE
    return sizes[: np.searchsorted(np.cumsum(sizes), (1 - tail) * sizes.sum()) + 1]
