"""What one chain holds in compiled code. All of it follows from a PyMC point."""

from typing import Any, NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner
from .factor import Factor
from .included import Included
from .native import call_address
from .prior import Prior

# How often a hyperparameter is updated: in a draw without windows, in one with them, and in each
# pause between windows. It depends on what a change to it costs.
ALONE, BESIDE_WINDOWS, BETWEEN_WINDOWS = range(3)
CHEAP, RETAKES_PRODUCTS, WEIGHS_VARIANTS = (6, 1, 1), (2, 0, 1), (1, 1, 0)


class Reader(NamedTuple):
    """A compiled function of the unconstrained hyperparameters, and what it last gave."""

    address: int
    constants: Array
    values: Array  # the memory behind some parts of the Prior
    inputs: Array  # the hyperparameters that they depend on
    seen: Array  # the values that those had
    failed: Array  # (1,): whether the graph raised an error there


class Graph(NamedTuple):
    """The way back to the PyMC model."""

    general: Reader
    by_variant: Reader  # the parts with a number for each variant, which are costly
    weights_vary: bool
    updates: Array  # (hyperparameters, 3), as above
    trait: Array  # for a binary or ordinal one, each sample's level from 0
    latent_start: int  # Its liabilities and cut points lie here among the hyperparameters.
    latent_stop: int


class Chain(NamedTuple):
    """A cohort and a cross each have their own kind of layout, design and columns."""

    graph: Graph
    layout: Any
    prior: Prior
    design: Any
    columns: Any
    included: Included
    factor: Factor


@inlined
def _read(reader: Reader, hyperparameters: Array) -> bool:
    changed = False
    for index, position in enumerate(reader.inputs):
        changed |= reader.seen[index] != hyperparameters[position]
        reader.seen[index] = hyperparameters[position]
    if changed:
        address, constants = reader.address, reader.constants
        reader.failed[0] = not call_address(address, hyperparameters, constants, reader.values)
    return changed


@inner
def read_prior(graph: Graph, prior: Prior, hyperparameters: Array) -> None:
    _read(graph.general, hyperparameters)
    if _read(graph.by_variant, hyperparameters) and graph.weights_vary:
        prior.subsets_known[0] = 0


@inlined
def log_hyperprior(chain: Chain) -> float:
    """Hyperparameters at which the graph raises an error are impossible."""
    failed = chain.graph.general.failed[0] or chain.graph.by_variant.failed[0]
    return -np.inf if failed else chain.prior.log_density[0]
