"""Between a stored draw and a chain."""

import numpy as np

from ..data.compiled import Array, inner
from ..models.space import CALLS, EMPTY, ROW, TYPE
from .chain import Chain, read_prior
from .response import set_response, weigh_columns
from .seam import load_slot, store_slot, take_products


@inner
def restore(chain: Chain, hyperparameters: Array, state: Array, variances: Array) -> None:
    """Take up a draw."""
    included, graph = chain.included, chain.graph
    read_prior(graph, chain.prior, hyperparameters)
    if graph.latent_stop:
        set_response(chain, hyperparameters[graph.latent_start : graph.latent_stop])
    elif len(chain.prior.offset):
        set_response(chain, graph.trait)
    for kind in range(len(included.tally)):
        included.tally[kind] = 0
    included.size[0] = 0
    if len(chain.prior.shrinkage):
        weigh_columns(chain)
    for position in range(len(state)):
        if state[position, ROW] != EMPTY:
            slot, kind = included.size[0], state[position, TYPE]
            included.type[slot] = kind
            included.variance[slot] = variances[position] if len(variances) else 1.0
            load_slot(chain, slot, state[position])
            take_products(chain, slot)
            included.tally[kind] += 1
            included.size[0] += 1


@inner
def store(chain: Chain, state: Array, variances: Array) -> None:
    """Write to random slots of a state, which is a Gibbs update of their arrangement."""
    included = chain.included
    for position in range(len(state)):
        for field in range(state.shape[1]):
            state[position, field] = EMPTY if field < CALLS else 0
    for position in range(len(variances)):
        variances[position] = 1.0
    for slot in range(included.size[0]):
        position = int(np.random.random() * len(state))
        while state[position, ROW] != EMPTY:
            position = int(np.random.random() * len(state))
        state[position, TYPE] = included.type[slot]
        store_slot(chain, slot, state[position])
        if len(variances):
            variances[position] = included.variance[slot]
