"""The latent liabilities of a binary or ordinal trait, and the cut points between its levels.

One vector holds each sample's liability and then the cut points above the first, which is 0.
Its prior is flat: `Trait` has the liabilities' density, and their agreement with the levels.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob
from scipy.special import ndtri

from ..data.compiled import Array
from ..data.population import Population
from .ops import Tensor
from .space import ModelSpace
from .variables import SpaceVariable

COVARIATE_SD = 2.5  # of each standardised covariate's effect, in residual SDs


def declare_liability(name: str, space: ModelSpace, population: Population) -> Tensor:
    edges = normal_edges(population)
    shares = np.r_[0, _cumulative_shares(population), 1]
    middles = ndtri((shares[:-1] + shares[1:]) / 2)
    start = np.r_[middles[np.searchsorted(population.levels, population.trait)], edges[1:]]
    variable = LiabilityVariable(space, signature=f"(a)->({len(start)})")
    return pm.modelcontext(None).register_rv(variable.declare(pt.constant(start - edges[0])), name)


def _cumulative_shares(population: Population) -> Array:
    return (population.trait <= population.levels[:-1, None]).mean(axis=1)


def normal_edges(population: Population) -> Array:
    """The cut points that give a standard normal the levels' observed shares."""
    return ndtri(_cumulative_shares(population))


def log_agreement(population: Population, latent: Tensor, trait: Tensor) -> Tensor:
    """0 if every liability lies between its level's cut points, and else minus infinity."""
    values, cuts = latent[: population.sample_count], latent[population.sample_count :]
    bounds = pt.concatenate([np.array([-np.inf, 0.0]), cuts, np.array([np.inf])])
    level = (trait[:, None] > population.levels).sum(axis=1)
    return pt.switch(pt.all((bounds[level] < values) & (values <= bounds[level + 1])), 0, -np.inf)


class LiabilityVariable(SpaceVariable):
    """Its parameter is where it starts. A prior predictive draw of the trait does not use it."""

    name = "liability"
    dtype = "float64"
    _print_name = ("Flat", r"\operatorname{Flat}")

    def rng_fn(self, rng: np.random.Generator, start: Array, size: None) -> Array:
        return start


@_logprob.register(LiabilityVariable)
def _flat(op: LiabilityVariable, values: list[Tensor], *inputs: Tensor, **kwargs: Any) -> Tensor:
    return 0.0 * values[0].sum()


@_support_point.register(LiabilityVariable)
def _start(op: LiabilityVariable, variable: Tensor, *inputs: Tensor) -> Tensor:
    return inputs[2]
