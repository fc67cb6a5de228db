"""Small cohorts for the scan's tests, with every variant kept as it is given."""

import numpy as np
import polars as pl

from bayesloci.data.cohort import Cohort
from bayesloci.data.genotypes import Genotypes

CODES = {
    "genotypic": [[0, 0], [1, 0], [0, 1]],
    "additive": [[0], [1], [2]],
    "dominant": [[0], [1], [1]],
    "recessive": [[0], [0], [1]],
    "codominant": [[0], [1], [0]],
}


def coded(copies, model):
    return np.array(CODES[model], float)[copies]


def cohort_of(copies, trait, covariates=None):
    samples, variants = copies.shape
    genotypes = Genotypes.from_copies(copies)
    table = pl.DataFrame(
        {
            "chromosome": "1",
            "base_pair_location": np.arange(variants),
            "variant_id": [f"snp{variant}" for variant in range(variants)],
            "effect_allele": "A",
            "other_allele": "G",
            "effect_allele_frequency": np.maximum(copies, 0).mean(axis=0) / 2,
        }
    )
    names = pl.DataFrame({"FID": "0", "IID": np.arange(samples).astype(str)})
    covariates = np.empty((samples, 0)) if covariates is None else covariates
    return Cohort(
        genotypes,
        genotypes.counts(),
        table,
        samples=names,
        trait=trait,
        trait_name="y",
        covariates=covariates,
    )


def random_study(seed, samples=150, variants=12, covariates=2, missing=0.1):
    """Copies, a trait that the first variant raises, and covariates tied to both."""
    rng = np.random.default_rng(seed)
    copies = rng.binomial(2, rng.uniform(0.3, 0.5, variants), (samples, variants))
    columns = rng.normal(size=(samples, covariates)) + 0.5 * copies[:, 1:2]
    trait = 3 + 1.5 * (copies[:, 0] > 0) + columns.sum(axis=1) + 2 * rng.normal(size=samples)
    copies[rng.random(copies.shape) < missing] = -1
    return copies, trait, columns
