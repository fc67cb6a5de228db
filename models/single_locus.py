"""The closed form for one locus, which the scan and the many-loci sampler share.

Let Z hold a locus's indicators of heterozygotes and of minor homozygotes, so that the trait is
`y = Z e + noise` once the covariates are projected out by M. Every genetic type is then a prior
`e ~ Normal(0, s2 V)`: a term with coding c and variance v adds `v c c'` to V, which is singular
for a type of one term. Symmetric 2 x 2 matrices are tuples of entries (1,1), (1,2) and (2,2).
"""

from typing import NamedTuple

from ..data.compiled import inlined

type Pair = tuple[float, float]
type Symmetric = tuple[float, float, float]


class LocusFit(NamedTuple):
    """Given s2, the Bayes factor is `exp(explained / (2 s2)) / sqrt(determinant)`."""

    determinant: float  # |I + V Z'MZ|
    explained: float  # the fall in the residual sum of squares
    effects: Pair  # the posterior mean of e
    covariance: Symmetric  # the posterior covariance of e, over s2


@inlined
def add_terms(gram: Symmetric, products: Pair, prior: Symmetric) -> LocusFit:
    """Fit a locus from `gram = Z'MZ`, `products = Z'My` and `prior = V`."""
    g11, g12, g22 = gram
    v11, v12, v22 = prior
    prior_determinant = v11 * v22 - v12 * v12
    trace = v11 * g11 + 2.0 * v12 * g12 + v22 * g22
    determinant = 1.0 + trace + prior_determinant * (g11 * g22 - g12 * g12)
    p11 = (v11 + prior_determinant * g22) / determinant
    p12 = (v12 - prior_determinant * g12) / determinant
    p22 = (v22 + prior_determinant * g11) / determinant
    first, second = p11 * products[0] + p12 * products[1], p12 * products[0] + p22 * products[1]
    explained = first * products[0] + second * products[1]
    return LocusFit(determinant, explained, (first, second), (p11, p12, p22))
