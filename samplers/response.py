"""The response that a chain regresses, and the columns whose effects have a proper prior.

Such shrunk columns B are a polygenic background's components, and a liability's covariates. They
are orthonormal, so with prior variances s2 v their effects integrate out of the likelihood to

    V^-1 = M - B diag(w) B'      w = v / (1 + v)

and every product of the loci is taken under that in the place of M.
"""

import numpy as np

from ..data.compiled import Array, inner
from ..data.products import INTERCEPT, RESPONSE
from .chain import Chain
from .effects import Effects, start_residual
from .seam import subtract_slot, take_products


@inner
def set_response(chain: Chain, values: Array) -> None:
    """Make the response these values, less any offset. `weigh_columns` must follow."""
    design, offset = chain.design, chain.prior.offset
    matrix, response, projection = design.matrix, design.response, design.projection
    for column in range(len(projection)):
        projection[column] = 0.0
    for sample, lane in enumerate(design.lanes):
        row = matrix[lane]
        response[lane] = value = values[sample] - (offset[sample] if len(offset) else 0.0)
        for column in range(len(row)):
            projection[column] += value * row[column]
    squares = 0.0
    for lane in design.lanes:
        for column in range(INTERCEPT, design.shrinkage.first):
            response[lane] -= projection[column] * matrix[lane, column]
        squares += response[lane] ** 2
    design.shrinkage.squares[0] = projection[RESPONSE] = squares


@inner
def fill_residual(chain: Chain, effects: Effects, with_drawn_covariates: np.bool_) -> None:
    """Set the residual to y - Xb - Bu - Ea, or else to M(y - Xb - Bu)."""
    start_residual(chain, effects, with_drawn_covariates)
    for slot in range(chain.included.size[0]):
        subtract_slot(chain, slot, effects.genotypes[slot], effects.residual)


@inner
def _retake_products(chain: Chain) -> None:
    for slot in range(chain.included.size[0]):
        take_products(chain, slot)


@inner
def weigh_columns(chain: Chain) -> None:
    """Take up the prior's weights, and the present response."""
    shrinkage, projection = chain.design.shrinkage, chain.design.projection
    squares = shrinkage.squares[0]
    for column, weight in enumerate(chain.prior.shrinkage, shrinkage.first):
        shrinkage.weights[column], shrinkage.taken[column] = weight, weight * projection[column]
    # A sum in a loop that also stores is vectorised or not by where the arrays lie in memory, and
    # its rounding would then differ between runs.
    for column, weight in enumerate(chain.prior.shrinkage, shrinkage.first):
        squares -= weight * projection[column] ** 2
    projection[RESPONSE] = squares
    _retake_products(chain)


@inner
def follow_weights(chain: Chain) -> None:
    """After a change to the hyperparameters. They move the last weight if they move any."""
    weights, shrinkage = chain.prior.shrinkage, chain.design.shrinkage
    if len(weights) and weights[-1] != shrinkage.weights[shrinkage.stop - 1]:
        weigh_columns(chain)


@inner
def condition_on_shrunk(chain: Chain, effects: Effects) -> None:
    """Take the shrunk columns' drawn effects off the response. Products are then under M."""
    shrinkage = chain.design.shrinkage
    for column in range(shrinkage.first, shrinkage.stop):
        shrinkage.weights[column], shrinkage.taken[column] = 0.0, effects.covariates[column]
    if shrinkage.stop > shrinkage.first:
        _retake_products(chain)
