"""`model.logp` against the closed form, and the closed form against dense densities."""

import itertools

import numpy as np
import pymc as pm
import pytest
from oracle import (
    RESIDUAL,
    arrangements,
    calls_of,
    completions,
    design,
    pseudo_prior,
    sets_prior,
    small_cohort,
)
from scipy import linalg, stats

import bayesloci as bl
from bayesloci.models.elicitation import effect_variance_prior
from bayesloci.models.exact import log_marginal_likelihood
from bayesloci.samplers.graph import find_declaration


@pytest.mark.parametrize("terms", [0, 1, 4])
def test_the_closed_form_is_the_density_of_the_contrasts(terms):
    cohort = small_cohort(1, covariates=2)
    matrix, variances = calls_of(cohort)[:, :terms], np.array([0.3, 2.0, 0.01, 1.0])[:terms]
    contrasts = linalg.null_space(np.c_[np.ones(cohort.sample_count), cohort.covariates].T)
    shape = contrasts.T @ (np.eye(cohort.sample_count) + matrix * variances @ matrix.T) @ contrasts
    values = contrasts.T @ cohort.trait
    student = stats.multivariate_t(shape=RESIDUAL.scale * shape, df=RESIDUAL.freedom)
    normal = stats.multivariate_normal(cov=1.7 * shape)
    for residual, dense in ((RESIDUAL, student), (1.7, normal)):
        found = log_marginal_likelihood(cohort, matrix, variances, residual)
        assert found == pytest.approx(dense.logpdf(values), abs=1e-9)


@pytest.mark.parametrize("pseudo", [False, True])
def test_logp_is_the_joint_density_of_every_state(pseudo):
    cohort, rng = (
        small_cohort(7, 3, covariates=2, missing=[(3, 1), (40, 1)]),
        np.random.default_rng(0),
    )
    types, scales, min_count = ("A", "H", "AH"), {"A": 0.4, "H": 0.9}, 9
    with pm.Model() as model:
        loci = bl.Loci(
            "loci",
            cohort,
            types=types,
            pseudo=pseudo,
            size=pm.Poisson.dist(2),
            min_genotype_count=min_count,
        )
        scale = pm.Exponential("scale", 1, shape=2, default_transform=None)
        bl.Trait("y", loci, effect_scale=scale, residual_variance=RESIDUAL)
    size = stats.poisson(2).pmf
    prior = pseudo_prior(cohort, size, min_count) if pseudo else sets_prior(cohort, size, types)
    logp, holes = model.compile_logp(), calls_of(cohort) < 0
    for choice in itertools.product((None, *types), repeat=3):
        chosen = [(variant, name) for variant, name in enumerate(choice) if name]
        variants = np.array([variant for variant, _ in chosen], int)
        for copies, chance in completions(cohort, variants):
            matrix, terms = design(cohort, chosen, copies, min_count)
            variances = np.array([scales[kind] ** 2 for _, kind in terms])
            mass = prior(chosen) * chance / arrangements(3, len(chosen))
            expected = np.log(mass) - sum(scales.values()) if mass else -np.inf
            expected += log_marginal_likelihood(cohort, matrix, variances, RESIDUAL)
            calls = [column[holes[:, v]] for column, v in zip(copies.T, variants, strict=True)]
            state = loci.space.state_of(variants, [types.index(name) for _, name in chosen], calls)
            point = {"loci_state": rng.permutation(state), "scale": np.array([*scales.values()])}
            assert logp(point) == pytest.approx(expected, abs=1e-8)
    twice = loci.space.state_of(np.array([0, 0]), [0, 0])
    assert logp(point | {"loci_state": twice}) == -np.inf


def test_the_size_prior_has_the_stated_mean_and_variance():
    sizes = np.arange(2001)
    chances = np.exp(
        pm.logp(bl.BetaBinomialSize(12, 50).distribution(2000), sizes).eval(mode="FAST_COMPILE")
    )
    assert chances @ sizes == pytest.approx(12)
    assert chances @ (sizes - 12) ** 2 == pytest.approx(50)


@pytest.mark.parametrize(
    "settings", [{"types": ["A"]}, {}, {"types": ["R", "D"]}, {"pseudo": True}]
)
def test_the_elicited_scale_gives_the_stated_heritability(settings):
    """E[Vg] / (E[Vg] + s2), with the codings' variances taken from the unpacked calls."""
    cohort = bl.simulate(300, 200, seed=2).cohort
    space = find_declaration(bl.peltola(cohort, **settings)).space
    prior = effect_variance_prior(space, 8, 0.4)
    calls, variances = calls_of(cohort), []
    for variant, rare in enumerate((calls == 2).sum(axis=0) < 5):
        for name in ("A" if rare else "AH") if space.pseudo else space.types:
            terms, _ = design(cohort, [(variant, name)], calls[:, [variant]], 5)
            variances.append(terms.var(axis=0).sum())
    genetic = (
        8
        * np.mean(variances)
        * stats.invgamma(prior.freedom / 2, scale=prior.freedom * prior.scale / 2).mean()
    )
    assert genetic / (genetic + 1) == pytest.approx(0.4)
