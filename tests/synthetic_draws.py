"""Small cohorts and draws whose answers are known."""

import numpy as np
import polars as pl

from bayesloci.analysis.regions import Regions
from bayesloci.data.cohort import Cohort
from bayesloci.data.genotypes import Genotypes


def cohort_of(copies, **columns):
    samples, count = copies.shape
    genotypes = Genotypes.from_copies(copies)
    variants = {
        "chromosome": ["1"] * count,
        "base_pair_location": 100 * np.arange(1, count + 1),
        "variant_id": [f"v{j}" for j in range(count)],
        "effect_allele": "A",
        "other_allele": "G",
        "effect_allele_frequency": 0.5,
        "cm": 0.0,
    }
    table = pl.DataFrame(variants | columns)
    trait, covariates = np.zeros(samples), np.zeros((samples, 0))
    return Cohort(
        genotypes,
        genotypes.counts(),
        table,
        samples=pl.DataFrame(),
        trait=trait,
        trait_name="y",
        covariates=covariates,
    )


def unlinked(rng, count, samples=1000):
    return rng.binomial(2, 0.4, (samples, count))


def proxies(rng, copies, r, count=1):
    """Variants whose correlation with one column of `unlinked` is r."""
    fresh = unlinked(rng, count, len(copies))
    return np.where(rng.random(fresh.shape) < r, copies.reshape(-1, 1), fresh)


def regions_of(groups, variant_count):
    names = pl.Series([f"r{i}" for i in range(len(groups))])
    offsets = np.cumsum([0, *map(len, groups)])
    return Regions(names, offsets, np.concatenate(groups), variant_count)


def signals(rng, *choices, draws=2000):
    """Draws with a slot for each signal, given as {variant or -1: probability}."""
    slots = [rng.choice(list(c), (4, draws), p=list(c.values())) for c in choices]
    return rng.permuted(np.stack(slots, axis=-1), axis=-1).astype(np.int32)


def markov_draws(rng, count, probability, memory, chains=4, draws=4000):
    """Independent two-state chains, one for each variant, with autocorrelation memory^lag."""
    state = rng.random((chains, draws, count)) < probability
    kept = rng.random(state.shape) < memory
    for draw in range(1, draws):
        state[:, draw] = np.where(kept[:, draw], state[:, draw - 1], state[:, draw])
    return np.where(state, np.arange(count), -1).astype(np.int32)
