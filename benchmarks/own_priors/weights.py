"""Inclusion odds that follow the allele frequency, with a learned slope."""

import pymc as pm

import bayesloci as bl


def model(cohort: bl.Cohort) -> pm.Model:
    frequency = cohort.variants["effect_allele_frequency"].to_numpy()
    with pm.Model() as mine:
        loci = bl.Loci("loci", cohort, log_weight=pm.Normal("slope", 0, 2) * abs(frequency - 0.5))
        bl.Trait("y", loci, effect_scale=pm.HalfNormal("scale", 0.2))
    return mine
