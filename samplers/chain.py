"""What one chain holds in compiled code. All of it follows from a PyMC point."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inlined, inner
from ..data.products import (
    INTERCEPT,
    RESPONSE,
    Columns,
    Design,
    empty_columns,
    move_last,
    take_products,
    write_latent_calls,
)
from ..models.space import CALLS, EMPTY, ROW, TYPE, Layout, Space, load_entry
from .callback import call_address
from .factor import Factor, empty_factor
from .included import STAGED, Included, empty_included
from .prior import Prior


class Graph(NamedTuple):
    """The way back to the PyMC model."""

    reader: int  # the address of a function from the unconstrained hyperparameters to `values`
    values: Array  # the memory behind the parts of the Prior that they can change
    weights_vary: bool
    trait: Array


class Chain(NamedTuple):
    graph: Graph
    layout: Layout
    prior: Prior
    design: Design
    columns: Columns
    included: Included
    factor: Factor


def empty_chain(space: Space, design: Design, graph: Graph, prior: Prior) -> Chain:
    room = space.slots + STAGED
    if len(prior.offset):  # Each chain has its own response.
        design = design._replace(matrix=design.matrix.copy(), projection=design.projection.copy())
    included = empty_included(room, len(space.types))
    most_terms = room * max(len(name) for name in space.types)
    columns, factor = empty_columns(design, room), empty_factor(most_terms)
    return Chain(graph, space.layout, prior, design, columns, included, factor)


@inlined
def read_prior(graph: Graph, prior: Prior, hyperparameters: Array) -> None:
    call_address(graph.reader, hyperparameters, graph.values)
    if graph.weights_vary:
        prior.subsets_known[0] = 0


@inner
def _set_response(design: Design, trait: Array, offset: Array) -> None:
    matrix = design.matrix
    for sample, lane in enumerate(design.lanes):
        matrix[lane, RESPONSE] = trait[sample] - offset[sample]
    for column in range(INTERCEPT, matrix.shape[1]):
        coefficient = 0.0
        for lane in design.lanes:
            coefficient += matrix[lane, column] * matrix[lane, RESPONSE]
        for lane in design.lanes:
            matrix[lane, RESPONSE] -= coefficient * matrix[lane, column]
        design.projection[column] = coefficient
    design.projection[RESPONSE] = 0.0
    for lane in design.lanes:
        design.projection[RESPONSE] += matrix[lane, RESPONSE] ** 2


@inner
def restore(chain: Chain, hyperparameters: Array, state: Array, variances: Array) -> None:
    """Take up a draw."""
    included = chain.included
    read_prior(chain.graph, chain.prior, hyperparameters)
    if len(chain.prior.offset):
        _set_response(chain.design, chain.graph.trait, chain.prior.offset)
    included.tally[:] = 0
    slot = 0
    for position in range(len(state)):
        entry = state[position]
        if entry[ROW] != EMPTY:
            variant = np.int64(chain.layout.variant_of_row[entry[ROW]])
            included.variant[slot], included.type[slot] = variant, entry[TYPE]
            included.variance[slot] = variances[position] if len(variances) else 1.0
            included.tally[entry[TYPE]] += 1
            load_entry(chain.design, chain.columns, slot, variant, entry)
            slot += 1
    included.size[0] = slot


@inner
def store(chain: Chain, state: Array, variances: Array) -> None:
    """Write the loci to random slots of a state, which is a Gibbs update of their arrangement."""
    included = chain.included
    for position in range(len(state)):
        for field in range(state.shape[1]):
            state[position, field] = EMPTY if field < CALLS else 0
    variances[:] = 1.0
    for slot in range(included.size[0]):
        position = np.random.randint(len(state))
        while state[position, ROW] != EMPTY:
            position = np.random.randint(len(state))
        entry, variant = state[position], included.variant[slot]
        entry[ROW], entry[TYPE] = chain.layout.rows[variant], included.type[slot]
        if chain.design.counts[variant, 3]:
            write_latent_calls(chain.columns.planes[slot], chain.columns.lanes, entry[CALLS:])
        if len(variances):
            variances[position] = included.variance[slot]


@inner
def retake_products(design: Design, columns: Columns, included: Included) -> None:
    for slot in range(included.size[0]):
        take_products(design, columns, slot, included.variant[slot])


@inner
def drop_locus(columns: Columns, included: Included, slot: int) -> None:
    """Remove a locus. The last one takes its slot."""
    last = included.size[0] - 1
    included.tally[included.type[slot]] -= 1
    included.size[0] = last
    if slot != last:
        move_last(columns, last, slot)
        included.variant[slot], included.type[slot] = included.variant[last], included.type[last]
        included.variance[slot] = included.variance[last]
