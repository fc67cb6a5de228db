"""A Poisson number of loci with a learned mean, and log-normal variances for the loci."""

import pymc as pm

import bayesloci as bl


def model(cohort: bl.Cohort) -> pm.Model:
    with pm.Model() as mine:
        size = pm.Poisson.dist(pm.Gamma("mean_loci", mu=30, sigma=20))
        loci = bl.Loci("loci", cohort, size=size, locus_variance=pm.LogNormal.dist(0, 1))
        bl.Trait("y", loci, effect_scale=pm.HalfNormal("scale", 0.2))
    return mine
