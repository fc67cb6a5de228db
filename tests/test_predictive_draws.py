"""Draws from a model's prior and of new traits, against enumeration and dense formulas."""

import itertools

import numpy as np
import pymc as pm
import pytest
from oracle import (
    RESIDUAL,
    Posterior,
    Z,
    calls_of,
    design,
    draw_mismatches,
    enumerate_posterior,
    pseudo_prior,
    sets_prior,
    small_cohort,
    standard_error,
)
from scipy import stats

import bayesloci as bl

pytestmark = pytest.mark.filterwarnings("error")
SIZES, WEIGHT, SCALE = np.array([0.1, 0.3, 0.4, 0.2]), np.array([1.0, 4.0, 0.5]), 0.6
COHORT = small_cohort(7, variants=3, samples=30, covariates=1, effect=1.5)
OFFSET = np.sin(np.arange(30.0))
PRIOR = sets_prior(COHORT, SIZES.item, ("A", "AH"), (1.0, 3.0), weight=WEIGHT)


def model_of(residual=RESIDUAL, **changes):
    settings = {"type_weights": (1.0, 3.0), "log_weight": np.log(WEIGHT), "min_genotype_count": 0}
    with pm.Model() as model:
        loci = bl.Loci("loci", COHORT, size=pm.Categorical.dist(SIZES), **settings | changes)
        bl.Trait("y", loci, effect_scale=SCALE, residual_variance=residual, offset=OFFSET)
    return model, loci.space


def as_posterior(prior, types):
    choices = itertools.product((None, *types), repeat=3)
    sets = [tuple((at, name) for at, name in enumerate(choice) if name) for choice in choices]
    sets = [loci for loci in sets if prior(loci)]
    return Posterior(sets, np.log(list(map(prior, sets))), None)


def terms_of(loci):
    return design(COHORT, loci, calls_of(COHORT)[:, [variant for variant, _ in loci]], 0)[0]


def assert_means(draws, expected):
    """`draws` is (chain, draw, sample)."""
    for values, mean in zip(np.moveaxis(draws, -1, 0), expected, strict=True):
        assert values.mean() == pytest.approx(mean, abs=Z * standard_error(values))


def test_prior_draws_follow_the_density():
    model, space = model_of(residual=0.7)
    drawn, exact = (
        pm.sample_prior_predictive(3000, model, random_seed=1),
        as_posterior(PRIOR, space.types),
    )
    assert not draw_mismatches(space, drawn["prior"]["loci_state"][0].to_numpy(), exact)
    left = COHORT.residualise((drawn["prior_predictive"]["y"][0].to_numpy() - OFFSET).T).T[None]
    genetic = exact.mean(lambda loci: ((SCALE * COHORT.residualise(terms_of(loci))) ** 2).sum(1))
    assert_means(left, np.zeros(30))
    assert_means(left**2, 0.7 * (genetic + 1 - (COHORT.basis**2).sum(axis=1)))


def test_prior_draws_of_pseudo_loci_follow_the_density():
    model, space = model_of(pseudo=True, type_weights=None, log_weight=None, min_genotype_count=5)
    assert 0 < space.rare.sum() < 3
    prior = pseudo_prior(COHORT, lambda size: SIZES[size] if size < 4 else 0, 5)
    states = pm.draw(model["loci_state"], 3000, random_seed=1, mode="FAST_COMPILE")
    assert not draw_mismatches(space, states, as_posterior(prior, space.types))


def test_the_default_prior_draws_its_sizes_in_compiled_code():
    cohort = small_cohort(7, variants=6, samples=30)
    model = bl.peltola(cohort, expected_loci=2, loci_variance=3)
    drawn = pm.sample_prior_predictive(2000, model, random_seed=1)
    sizes = (drawn["prior"]["loci"].to_numpy() >= 0).sum(axis=2, keepdims=True)
    assert_means(np.concatenate([sizes, (sizes - 2) ** 2], axis=2), [2, 3])


def predictive_moments(loci):
    """The mean and mean square of a new trait, from one regression on E and X together."""
    whole, response = np.c_[COHORT.basis, terms_of(loci)], COHORT.trait - OFFSET
    penalty = np.diag(np.r_[0, 0, np.full(whole.shape[1] - 2, SCALE**-2)])
    hat = whole @ np.linalg.solve(whole.T @ whole + penalty, whole.T)
    squares = RESIDUAL.freedom * RESIDUAL.scale + response @ (response - hat @ response)
    mean, noise = OFFSET + hat @ response, squares / (RESIDUAL.freedom + 28 - 2)
    return mean, mean**2 + noise * (1 + hat.diagonal())


@pytest.mark.parametrize("sampler", ["fit", "pm.sample"])
def test_new_traits_follow_the_posterior(sampler):
    model, _ = model_of()
    if sampler == "fit":
        sampled = bl.model_draws(bl.fit(model, draws=1000, tune=50, progress=False))
    else:
        quiet = {"progressbar": False, "compute_convergence_checks": False}
        sampled = pm.sample(2000, tune=50, chains=2, cores=1, model=model, random_seed=1, **quiet)
    new = pm.sample_posterior_predictive(sampled, model, random_seed=2, progressbar=False)
    shifted = COHORT.with_trait(COHORT.trait - OFFSET)
    exact = enumerate_posterior(shifted, ("A", "AH"), PRIOR, lambda *_: SCALE**2)
    moments = np.array([predictive_moments(loci) for loci in exact.models])
    mean, square = np.tensordot(exact.probability, moments, 1)
    traits = new["posterior_predictive"]["y"].to_numpy()
    assert_means(traits, mean)
    assert_means((traits - mean) ** 2, square - mean**2)


def test_a_saved_result_with_own_variances_and_missing_calls_predicts_its_trait(tmp_path):
    cohort = bl.simulate(200, 100, loci=2, heritability=0.7, missing=0.03, seed=1).cohort
    bl.save(bl.fit(cohort, prior="laplace", draws=25, tune=50, progress=False), tmp_path / "result")
    result, model = bl.load(tmp_path / "result"), bl.laplace(cohort)
    with pytest.warns(UserWarning, match="from their prior.*model_draws"):
        pm.sample_posterior_predictive(result, model, progressbar=False)
    sampled = bl.model_draws(result, model)
    new = pm.sample_posterior_predictive(sampled, model, random_seed=1, progressbar=False)
    mean = new["posterior_predictive"]["trait"].mean(["chain", "draw"])
    assert np.corrcoef(mean, cohort.trait)[0, 1] ** 2 > 0.6
    assert result["prior"]["heritability"].dims == ("chain", "draw")


def test_implications_are_those_of_whole_prior_draws():
    rng = np.random.default_rng(3)
    copies = rng.binomial(2, rng.uniform(0.1, 0.5, 40), (2000, 40))
    exposure = rng.normal(size=2000)
    cohort = bl.Cohort.from_arrays(copies, exposure + rng.normal(size=2000), exposure)
    scales, weight, calls = rng.uniform(0.5, 2, 40), rng.uniform(0.1, 1, 40), calls_of(cohort)
    with pm.Model() as model:
        loci = bl.Loci(
            "loci",
            cohort,
            types=["A", "H"],
            type_probabilities=[0.7, 0.3],
            size=pm.DiscreteUniform.dist(1, 2),
            log_weight=np.log(weight),
            locus_variance=pm.Exponential.dist(0.5),
            min_genotype_count=0,
        )
        bl.Trait("y", loci, effect_scale=pm.HalfNormal("scale"), variant_scale=scales)
    expected = []
    while len(expected) < 3000:
        chosen = rng.choice(40, rng.integers(1, 3), p=weight / weight.sum())
        while len(set(chosen)) < len(chosen):
            chosen = rng.choice(40, 2, p=weight / weight.sum())
        terms = np.where(rng.random(len(chosen)) < 0.7, calls[:, chosen], calls[:, chosen] == 1)
        values = terms * rng.laplace(size=len(chosen)) * scales[chosen] * rng.normal()
        total, first = values.sum(axis=1).var() + 1, rng.integers(len(chosen))
        covariance = np.cov(calls[:, chosen[first]], values[:, first])[0]
        expected.append((1 - 1 / total, abs(covariance[1] / covariance[0]) / total**0.5))
    found = bl.prior_implications(model, 3000).isel(chain=0)
    for name, values in zip(
        ("heritability_adjusted", "effect_size"), np.transpose(expected), strict=True
    ):
        assert stats.ks_2samp(found[name], values).pvalue > 1e-4
    left = 1 - np.corrcoef(exposure, cohort.trait)[0, 1] ** 2
    assert np.allclose(found["heritability"], left * found["heritability_adjusted"])


def test_implications_keep_to_the_sizes_that_can_occur():
    with pm.Model() as model:
        bl.Trait("y", bl.Loci("loci", COHORT, size=pm.Poisson.dist(4), slots=2), effect_scale=1)
    tally = np.bincount(bl.prior_implications(model, 2000)["model_size"][0])
    chances = stats.poisson(4).pmf(range(4))
    assert stats.chisquare(tally, 2000 * chances / chances.sum()).pvalue > 1e-4


@pytest.mark.parametrize("reason", ["improper", "Potential"])
def test_a_prior_that_cannot_be_drawn_from_is_still_fitted(reason):
    with pm.Model() as model:
        odds = pm.Flat("odds") if reason == "improper" else pm.Normal("odds")
        if reason == "Potential":
            pm.Potential("pull", -((odds - 3) ** 2))
        size = pm.Binomial.dist(3, pm.math.sigmoid(odds))
        bl.Trait("y", bl.Loci("loci", COHORT, size=size), effect_scale=1)
    with pytest.raises(bl.InputError, match=reason):
        bl.prior_implications(model)
    result = bl.fit(model, draws=20, tune=20, progress=False)
    assert "prior" not in result.children
    assert bl.table(result, "regions")["log10_bf"].is_null().all()
