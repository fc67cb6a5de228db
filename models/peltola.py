"""The model of Peltola, Marttinen, Jula, Salomaa, Perola and Vehtari (2012)."""

from collections.abc import Sequence

import pymc as pm

from ..data.cohort import Cohort
from .codings import MIN_GENOTYPE_COUNT
from .elicitation import (
    EXPECTED_HERITABILITY,
    BetaBinomialSize,
    effect_variance_prior,
    residual_prior,
)
from .loci import DEFAULT_SLOTS, Loci
from .trait import Trait


def peltola(
    cohort: Cohort,
    *,
    types: Sequence[str] = ("A", "AH"),
    pseudo: bool = False,
    expected_loci: float | None = None,
    loci_variance: float | None = None,
    heritability: float = EXPECTED_HERITABILITY,
    min_genotype_count: int = MIN_GENOTYPE_COUNT,
    slots: int = DEFAULT_SLOTS,
) -> pm.Model:
    """Bayesian variable selection with additive and dominant effects.

        k ~ BetaBinomial(mean = expected_loci, variance = loci_variance)
        loci | k ~ Uniform                 types ~ Dirichlet-multinomial(1)
        tau2_kind ~ ScaledInvChi2(4, s)    s2 ~ ScaledInvChi2(1, s0)
        b | s2 ~ Normal(0, s2 tau2_kind)   y ~ Normal(E a + X b, s2)

    s and s0 follow from the expected loci and heritability. `types=["A"]` is the paper's BMA A,
    the default is its BMA A/AH, and `pseudo=True` is its BMA pseudo.
    """
    with pm.Model(model=None) as model:
        loci = Loci(
            "loci",
            cohort,
            types=types,
            size=BetaBinomialSize(expected_loci, loci_variance),
            pseudo=pseudo,
            min_genotype_count=min_genotype_count,
            slots=slots,
        )
        prior = effect_variance_prior(loci.space, expected_loci, heritability)
        variance = pm.InverseGamma("effect_variance", **prior.inverse_gamma, dims="kind")
        Trait(
            "trait",
            loci,
            effect_scale=variance**0.5,
            residual_variance=residual_prior(cohort, heritability),
        )
    return model
