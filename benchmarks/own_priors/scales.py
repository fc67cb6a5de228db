"""A negative binomial number of loci, and half-t effect scales."""

import pymc as pm

import bayesloci as bl


def model(cohort: bl.Cohort) -> pm.Model:
    with pm.Model() as mine:
        loci = bl.Loci("loci", cohort, size=pm.NegativeBinomial.dist(mu=30, alpha=1))
        bl.Trait("y", loci, effect_scale=pm.HalfStudentT("scale", nu=3, sigma=0.2, dims="kind"))
    return mine
