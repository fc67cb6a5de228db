"""The normalising constant of a prior whose numbers of loci include some that cannot occur.

The density is zero at those, and a sampler needs no more. A model's evidence must be divided by
the mass that is left.
"""

from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors

from ..data.compiled import Array
from ..models.cross_space import CrossSpace
from ..models.ops import Tensor
from ..samplers.graph import INTERPRETED, find_declaration
from ..samplers.target import Target, new_seed

_DRAWS = 4000
_MOST_SUMMED = 4096  # Past this many sizes, draws of the size are cheaper than sums over it.


class Mass(NamedTuple):
    log10: float
    error: float  # its Monte Carlo standard error


def possible_mass(model: pm.Model, target: Target, rng: np.random.Generator) -> Mass:
    """Exact for fixed priors, and averaged over prior draws for learned ones."""
    bounded = _bounded_sizes(model, target)
    if not bounded:
        return Mass(0.0, 0.0)
    learned = not set(model.free_RVs).isdisjoint(ancestors([size for size, _ in bounded]))
    parts = [
        (size >= 0) & (size <= most)
        if learned and most > _MOST_SUMMED
        else pt.exp(pm.logp(size, np.arange(most + 1))).sum()
        for size, most in bounded
    ]
    count = _DRAWS if learned else 1
    mass = pt.prod(pt.stack(parts).astype("float64"))
    drawn = pm.draw(mass, count, random_seed=new_seed(rng), mode=INTERPRETED)
    return Mass(np.log10(drawn.mean()), drawn.std() / drawn.mean() / count**0.5 / np.log(10))


def _bounded_sizes(model: pm.Model, target: Target) -> list[tuple[Tensor, int]]:
    """Each distribution of a number of loci, with the largest number that can occur."""
    found, space = find_declaration(model), target.space
    if isinstance(space, CrossSpace):
        # The density itself normalises a family that has few sites.
        families = zip(found.state.owner.op.sizes, space.candidates, strict=True)
        return [(size, int(most)) for size, most in families if most >= space.size_count]
    return [(found.loci_parameters.size, candidate_count(target, target.fields["weight"]))]


def candidate_count(target: Target, weight: Array) -> int:
    """A cohort's candidates that these weights, if there are any, do not exclude."""
    offered = target.space.layout.multiplicity
    return int((offered[weight > 0] if len(weight) else offered).sum())
