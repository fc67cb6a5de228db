"""Simulated samples that are not independent: families, and two populations."""

from dataclasses import replace

import numpy as np
import polars as pl

from bayesloci import Cohort


def families(rng, count, children, variants, chromosomes=10):
    """Copies of full sibs, and each one's family. A chromosome has a crossover per meiosis."""
    frequencies = rng.uniform(0.1, 0.5, variants)
    haplotypes = rng.random((count, 1, 2, 2, variants)) < frequencies  # of each parent
    first = np.arange(variants) % (variants // chromosomes) == 0
    switches = rng.random((count, children, 2, variants)) < np.where(
        first, 0.5, chromosomes / variants
    )
    passed = np.where(switches.cumsum(axis=3) % 2, haplotypes[..., 0, :], haplotypes[..., 1, :])
    return passed.sum(axis=2).reshape(-1, variants), np.repeat(np.arange(count), children)


def two_populations(rng, samples, variants, fst=0.05):
    """Copies under the Balding-Nichols model, and each sample's population."""
    ancestral, spread = rng.uniform(0.1, 0.5, variants), (1 - fst) / fst
    frequencies = rng.beta(ancestral * spread, (1 - ancestral) * spread, (2, variants))
    population = np.arange(samples) % 2
    return rng.binomial(2, frequencies[population]), population


def group_trait(rng, groups, share):
    """No variant has an effect. The groups' means hold `share` of the variance."""
    means = rng.normal(size=groups.max() + 1)[groups]
    shared = (means - means.mean()) / means.std()
    return share**0.5 * shared + (1 - share) ** 0.5 * rng.normal(size=len(groups))


def mapped_cohort(copies, trait, covariates=None, chromosomes=10, **options):
    cohort = Cohort.from_arrays(copies, trait, covariates, **options)
    row = pl.col("row")
    variants = cohort.variants.with_columns(
        chromosome=(row * chromosomes // copies.shape[1] + 1).cast(pl.String),
        base_pair_location=(row + 1) * 100_000,
    )
    return replace(cohort, variants=variants)
