"""What the named priors share: their settings, and the priors that follow from them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pymc as pm

from ..data.cohort import Cohort
from .codings import MIN_GENOTYPE_COUNT
from .elicitation import (
    EXPECTED_HERITABILITY,
    BetaBinomialSize,
    ScaledInverseChiSquare,
    default_expected_loci,
    effect_variance_prior,
    residual_prior,
)
from .loci import DEFAULT_SLOTS, Loci
from .ops import Tensor


class Settings(NamedTuple):
    """The arguments of `peltola`, which every named prior takes."""

    types: Sequence[str] = ("A", "AH")
    pseudo: bool = False
    expected_loci: float | None = None
    loci_variance: float | None = None
    heritability: float = EXPECTED_HERITABILITY
    min_genotype_count: int = MIN_GENOTYPE_COUNT
    slots: int = DEFAULT_SLOTS


class NamedModel(pm.Model):
    """A model that notes its prior's name and hyperparameters, for its result."""

    def __init__(self, prior: str, **chosen: Any) -> None:
        super().__init__(model=None)
        self.prior, self.chosen = prior, chosen


class ElicitedModel(NamedModel):
    """A model that offers Peltola et al.'s priors."""

    def __init__(self, prior: str, cohort: Cohort, settings: Settings, **chosen: Any) -> None:
        super().__init__(prior, **chosen)
        self.settings = settings
        self.layout = {
            name: getattr(settings, name)
            for name in ("types", "pseudo", "min_genotype_count", "slots")
        }
        self.size = BetaBinomialSize(settings.expected_loci, settings.loci_variance)
        self.residual = residual_prior(cohort, settings.heritability)
        self.chosen["heritability"] = settings.heritability
        if isinstance(self.residual, ScaledInverseChiSquare):
            self.chosen["residual_variance_freedom"] = self.residual.freedom
            self.chosen["residual_variance_scale"] = self.residual.scale

    def expected_loci(self, candidates: int) -> float:
        given = self.settings.expected_loci
        self.chosen["expected_loci"] = default_expected_loci(candidates) if given is None else given
        return self.chosen["expected_loci"]

    def scale(self, loci: Loci) -> Tensor:
        """Declare each kind of term's tau2, and return tau."""
        expected = self.expected_loci(loci.space.candidates)
        prior = effect_variance_prior(loci.space, expected, self.settings.heritability)
        self.chosen |= {
            "effect_variance_freedom": prior.freedom,
            "effect_variance_scale": prior.scale,
        }
        return pm.InverseGamma("effect_variance", **prior.inverse_gamma, dims="kind") ** 0.5
