"""The PyMC models of one SNP against the scan's closed forms."""

import numpy as np
import pymc as pm
import pytest
from pymc.blocking import DictToArrayBijection
from scan_cohorts import cohort_of, random_study
from scipy import special, stats

import bayesloci as bl
from bayesloci.models.scan_prior import MODELS

CHAINS = 4
PRIORS = {
    "default": {},
    "literal": {
        "literal": True,
        "shape": 2.5,
        "scale": 0.3,
        "mean": (2.0, 0.7, -0.4),
        "precision": [[3.0, 0.8, -0.5], [0.8, 2.0, 0.6], [-0.5, 0.6, 4.0]],
    },
}


@pytest.fixture(scope="module")
def cohort():
    return cohort_of(*random_study(1, samples=60, variants=2, covariates=1))


def closed_form(cohort, model, settings):
    weights = [1e30 if name == model else 1 for name in MODELS]
    prior = bl.ScanPrior(model_weights=weights, **settings)
    return bl.scan(cohort, prior=prior, min_genotype_count=0).table.row(0, named=True)


def integrate(model):
    """The log marginal likelihood, and beta's mean and SD, from the model's own density.

    Given tau the density is normal, so differences of the log density give its exact integral.
    """
    point, logp = model.initial_point(), model.compile_logp(mode="FAST_COMPILE")
    del point["tau_log__"]
    flat = DictToArrayBijection.map(dict(sorted(point.items())))  # beta is first
    steps, terms = np.eye(len(flat.data)), len(model.coords["term"] or ())
    layers, means, squares = [], [], []
    for log_tau in np.arange(-3.2, 1.3, 0.2):

        def at(values, log_tau=log_tau):
            return logp(
                DictToArrayBijection.rmap(flat._replace(data=values), {"tau_log__": log_tau})
            )

        origin, along = at(0 * steps[0]), np.array([at(step) for step in steps])
        pairs = np.array([[at(first + second) for first in steps] for second in steps])
        precision = along + along[:, None] - pairs - origin
        slope, covariance = along - origin + np.diag(precision) / 2, np.linalg.inv(precision)
        mean = covariance @ slope
        layers.append(origin + slope @ mean / 2 + np.linalg.slogdet(2 * np.pi * covariance)[1] / 2)
        means.append(mean[:terms])
        squares.append((mean**2 + np.diag(covariance))[:terms])
    weights = special.softmax(layers)
    return (
        special.logsumexp(layers),
        weights @ means,
        (weights @ squares - (weights @ means) ** 2) ** 0.5,
    )


def effects(row, suffix=""):
    return [row[name + suffix] for name in ("beta", "beta_dominance") if row[name] is not None]


@pytest.mark.parametrize("settings", PRIORS.values(), ids=PRIORS)
def test_the_declared_densities_integrate_to_the_closed_forms(cohort, settings):
    prior = bl.ScanPrior(**settings)
    null, _, _ = integrate(bl.snp_model(cohort, "snp0", "null", prior=prior))
    for model in MODELS:
        evidence, mean, sd = integrate(bl.snp_model(cohort, "snp0", model, prior=prior))
        row = closed_form(cohort, model, settings)
        assert (evidence - null) / np.log(10) == pytest.approx(row[f"log10_bf_{model}"], abs=1e-4)
        assert mean == pytest.approx(effects(row), abs=1e-4)
        assert sd == pytest.approx(effects(row, "_sd"), abs=1e-4)


@pytest.mark.slow
def test_smc_agrees_with_the_closed_forms():
    cohort = cohort_of(*random_study(1, samples=60, variants=2, covariates=0))
    evidence, errors = {}, []
    for model in ("null", *MODELS):
        with bl.snp_model(cohort, "snp0", model):
            draws = pm.sample_smc(300, chains=CHAINS, cores=1, random_seed=1, progressbar=False)
        stages = draws.sample_stats["log_marginal_likelihood"].values
        evidence[model] = np.array([chain[-1] for chain in stages], float)
        if model != "null":
            row, beta = closed_form(cohort, model, {}), draws.posterior["beta"].values
            standard = (beta - effects(row)) / effects(row, "_sd")
            errors += [*standard.mean(axis=1).T, *np.log(standard.std(axis=1)).T]
            evidence[model] -= np.log(10) * row[f"log10_bf_{model}"]

    def standard_error(replicates):
        """Of a mean over the independent chains, pooled over quantities."""
        return np.sqrt(np.var(replicates, axis=1, ddof=1).mean() / CHAINS)

    gaps = [evidence[model].mean() - evidence["null"].mean() for model in MODELS]
    assert standard_error(list(evidence.values())) < 0.2  # Or the next line would say little.
    assert np.abs(gaps).max() < 4 * np.sqrt(2) * standard_error(list(evidence.values()))
    assert np.abs(np.mean(errors, axis=1)).max() < 4 * standard_error(errors)


def test_the_prior_and_the_likelihood_can_be_replaced(cohort):
    model = bl.snp_model(
        cohort,
        0,
        "dominant",
        effect_prior=lambda name, sigma: pm.Laplace(name, 0, sigma, dims="term"),
        likelihood=lambda name, **given: pm.StudentT(name, nu=4, **given),
    )
    point = {"tau_log__": 0.3, "beta": np.array([0.8]), "covariate_offsets": np.zeros(2)}
    outputs = [
        model["sigma"],
        model["polynomial"],
        *model.logp([model["beta"], model["trait"]], sum=False),
    ]
    sigma, (b1, b2), prior, likelihood = model.compile_fn(
        model.replace_rvs_by_values(outputs), mode="FAST_COMPILE"
    )(point)

    copies = cohort.genotypes.copies(np.array([0]))[:, 0]
    design = np.column_stack([np.ones(len(copies)), cohort.covariates])[copies >= 0]
    left = (cohort.trait - 0.8 * (copies > 0))[copies >= 0]
    left -= design @ np.linalg.lstsq(design, left)[0]
    assert prior == pytest.approx(stats.laplace.logpdf([0.8], scale=sigma))
    assert likelihood == pytest.approx(stats.t.logpdf(left, 4, scale=sigma))
    assert (b1 + 3 * b2, 2 * b1 / 3) == pytest.approx((0, 0.8))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("rs1",), "0 variants named"), ((2,), "position"), ((0, "overdominant"), "no model")],
)
def test_an_unknown_variant_or_model_is_refused(cohort, arguments, message):
    with pytest.raises(bl.InputError, match=message):
        bl.snp_model(cohort, *arguments)
