"""Bae et al.'s prior for one SNP, and what it implies for each genetic model.

    E[y] = b0 + b1 x + b2 x^2      b | tau ~ Normal(mean, (tau precision)^-1)
    tau ~ Gamma(shape, scale)

for `x` copies of the minor allele. Each model is this polynomial given linear constraints on
(b1, b2), so one prior serves them all.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..data.compiled import Array
from ..data.errors import InputError

MODELS = ("genotypic", "additive", "dominant", "recessive", "codominant")
GENOTYPIC, ADDITIVE, DOMINANT, RECESSIVE, CODOMINANT = range(len(MODELS))
# The kinds of term whose effects each model reports.
TERMS = {
    "genotypic": "AH",
    "additive": "A",
    "dominant": "D",
    "recessive": "R",
    "codominant": "H",
    "null": "",
}
# The combination of (b1, b2) that each model of one term holds at zero.
CONSTRAINTS = {"additive": (0, 1), "dominant": (1, 3), "recessive": (1, 1), "codominant": (1, 2)}
# From (b1, b2) to the effects of one copy and of two.
CLASS_EFFECTS = np.array([[1.0, 1.0], [2.0, 4.0]])
PRIOR_ODDS = 1e-4


class InterceptPrior(NamedTuple):
    """Given class effects e, `b0 + slopes @ e ~ Normal(mean, 1 / (tau precision))`."""

    precision: float  # 0 is flat
    mean: float
    slopes: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class ScanPrior:
    """The prior of a scan.

    By default the intercept and covariates are flat, and the prior applies to the trait scaled to
    a residual variance of 1, so that results do not depend on the trait's units or origin. With
    `literal`, it applies to the raw trait and includes the intercept, as in the paper.

    Attributes:
        shape, scale: Of the gamma prior on the noise precision; the paper's a1 and a2.
        mean: Of (b0, b1, b2).
        precision: Of (b0, b1, b2) relative to the noise: a 3 x 3 matrix, or its diagonal.
        prior_odds: That a variant is associated with the trait.
        model_weights: The relative prior probabilities of `MODELS`, given an association.
    """

    literal: bool = False
    shape: float = 1.0
    scale: float = 1.0
    mean: ArrayLike = (0.0, 0.0, 0.0)
    precision: ArrayLike = (1.0, 1.0, 1.0)
    prior_odds: float = PRIOR_ODDS
    model_weights: ArrayLike = (1.0, 1.0, 1.0, 1.0, 1.0)

    def __post_init__(self) -> None:
        for name in ("shape", "scale", "prior_odds"):
            self._require(name, _positive(getattr(self, name)), "a positive number")
        self._require(
            "model_weights",
            np.shape(self.model_weights) == (len(MODELS),) and _positive(self.model_weights),
            f"a positive number for each of {', '.join(MODELS)}",
        )
        self._require(
            "mean",
            np.shape(self.mean) == (3,) and bool(np.isfinite(self.mean).all()),
            "three numbers, for b0, b1 and b2",
        )
        self._require(
            "precision",
            np.shape(self.precision) in ((3,), (3, 3)) and _positive_definite(self._matrix),
            "three positive numbers, or a symmetric positive definite 3 x 3 matrix",
        )

    def _require(self, name: str, valid: bool, expected: str) -> None:
        if not valid:
            raise InputError(f"The prior's {name} is {getattr(self, name)}. Give {expected}.")

    @property
    def _matrix(self) -> Array:
        precision = np.asarray(self.precision, float)
        return np.diag(precision) if precision.ndim == 1 else precision

    def class_effects(self, model: str) -> tuple[Array, Array]:
        """The mean, and the covariance times tau, of a model's effects of one and two copies."""
        mean, covariance = np.asarray(self.mean, float)[1:], np.linalg.inv(self._matrix)[1:, 1:]
        if model in CONSTRAINTS:
            constraint = np.array(CONSTRAINTS[model])
            gain = covariance @ constraint / (constraint @ covariance @ constraint)
            mean = mean - gain * (constraint @ mean)
            covariance = covariance - np.outer(gain, constraint @ covariance)
        return CLASS_EFFECTS @ mean, CLASS_EFFECTS @ covariance @ CLASS_EFFECTS.T

    def intercept(self, model: str) -> InterceptPrior:
        """A model's prior on b0. The paper gives the null model b0's own mean and precision."""
        if not self.literal:
            return InterceptPrior(0.0, 0.0, (0.0, 0.0))
        mean, row = np.asarray(self.mean, float), self._matrix[0]
        if model == "null":
            return InterceptPrior(row[0], mean[0], (0.0, 0.0))
        first, second = row[1:] @ np.linalg.inv(CLASS_EFFECTS) / row[0]
        return InterceptPrior(row[0], row @ mean / row[0], (first, second))


def _positive(values: ArrayLike) -> bool:
    return bool(np.all(np.isfinite(values) & np.greater(values, 0)))


def _positive_definite(matrix: Array) -> bool:
    symmetric = np.isfinite(matrix).all() and np.allclose(matrix, matrix.T)
    return bool(symmetric) and _positive(np.linalg.eigvalsh(matrix))
