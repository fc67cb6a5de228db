"""The marginal likelihood in plain NumPy: slow and readable, to check everything else."""

import numpy as np
from scipy.special import gammaln

from ..data.cohort import Cohort
from ..data.compiled import Array
from .elicitation import ScaledInverseChiSquare


def log_marginal_likelihood(
    cohort: Cohort, terms: Array, variances: Array, residual: ScaledInverseChiSquare | float
) -> float:
    """log p(y | X, D) for X = `terms` and D = diag(`variances`), as `Trait` declares it.

        A = X'MX + D^-1      c = X'My      S = y'My - c' A^-1 c

    `residual` is s2, or its prior.
    """
    trait, terms = cohort.residualise(cohort.trait), cohort.residualise(terms)
    precision, products = terms.T @ terms + np.diag(1 / variances), terms.T @ trait
    remaining = trait @ trait - products @ np.linalg.solve(precision, products)
    occam = -(np.log(variances).sum() + np.linalg.slogdet(precision)[1]) / 2
    contrasts = cohort.sample_count - cohort.basis.shape[1]
    if not isinstance(residual, ScaledInverseChiSquare):
        return occam - contrasts / 2 * np.log(2 * np.pi * residual) - remaining / (2 * residual)
    nu, squares = residual.freedom, residual.freedom * residual.scale
    return (
        occam
        + gammaln((contrasts + nu) / 2)
        - gammaln(nu / 2)
        + nu / 2 * np.log(squares)
        - contrasts / 2 * np.log(np.pi)
        - (contrasts + nu) / 2 * np.log(squares + remaining)
    )
