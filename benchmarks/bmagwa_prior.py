"""BMAGWA's prior, for `bayesloci fit --model`."""

import pymc as pm

import bayesloci as bl


def model(cohort: bl.Cohort) -> pm.Model:
    with pm.Model() as declared:
        loci = bl.Loci("loci", cohort, size=bl.BetaBinomialSize(30, 900), min_genotype_count=0)
        prior = bl.ScaledInverseChiSquare(4, 0.02).inverse_gamma
        variance = pm.InverseGamma("effect_variance", **prior, dims="kind")
        scale = pm.Normal("alpha", 1, 1) * variance**0.5
        residual = bl.ScaledInverseChiSquare(1, 1)
        bl.Trait("trait", loci, effect_scale=scale, residual_variance=residual)
    return declared
