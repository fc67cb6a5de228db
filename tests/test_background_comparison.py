"""The densities of a model with a polygenic background, against dense algebra."""

import arviz as az
import numpy as np
import pytest
from oracle import Posterior, Z, calls_of
from scipy import stats
from test_background import SCALE, exact_of, model_of, related_cohort
from test_comparison import regression_predictive

import bayesloci as bl
from bayesloci.analysis.bridge import bayes_factor
from bayesloci.analysis.densities import held_out, leave_one_out
from bayesloci.analysis.fitted import Fitted
from bayesloci.analysis.predictive import without_samples
from bayesloci.analysis.sensitivity import sensitivity_table
from bayesloci.closing import closing_lines
from bayesloci.models.ops import term_matrix
from bayesloci.reporting import page_of
from bayesloci.samplers.graph import find_declaration

COHORT, FACTOR = related_cohort(variants=3, covariates=1)
FACTOR = COHORT.residualise(FACTOR)


def fitted(**trait):
    model = model_of(COHORT, **trait)
    result = bl.fit(model, chains=2, draws=1000, tune=100)
    return result, Fitted.of("result", result, model, None)


@pytest.fixture(scope="module")
def learned():
    return fitted()


def ratio_at(result, draw):
    share = float(result.posterior["polygenic_share"][0, draw])
    return share / (1 - share)


def test_predictive_densities_match_a_regression_on_the_families(learned):
    (result, found), fold = learned, np.array([41, 3, 20])
    draws = found.draws.take(slice(6))
    each, folded = leave_one_out(found.target, draws), held_out(found.target, draws, fold)
    for draw, state in enumerate(draws.states):
        terms = term_matrix(found.target.space, state)
        variances = np.r_[[SCALE**2] * terms.shape[1], [ratio_at(result, draw)] * 10]
        given = np.hstack([COHORT.basis, terms, FACTOR]), variances, COHORT.trait
        exact = [regression_predictive(*given, [sample])[0] for sample in range(60)]
        np.testing.assert_allclose(each[draw], exact, rtol=1e-6)
        np.testing.assert_allclose(folded[draw], regression_predictive(*given, fold))


def test_a_refit_has_the_same_background_among_the_other_samples(learned):
    marked = find_declaration(without_samples(learned[1], np.array([5, 9]))).space.cohort
    (vectors, values), left = marked.kinship, marked.residualise(FACTOR)
    np.testing.assert_allclose(vectors * values @ vectors.T, left @ left.T, atol=1e-9)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-9)


def test_the_stored_likelihood_has_the_background_integrated_out(learned):
    result, found = learned
    contrasts = np.linalg.svd(COHORT.basis)[0][:, 2:]
    for draw, state in enumerate(found.draws.states[:10]):
        left = COHORT.trait.copy()
        for entry, effect in zip(state, result["slots"]["effect"][0, draw].to_numpy(), strict=True):
            left -= np.r_[0, effect][calls_of(COHORT)[:, entry[0]]] * (entry[0] >= 0)
        covariance = np.eye(60) + ratio_at(result, draw) * FACTOR @ FACTOR.T
        covariance *= float(result.posterior["residual_variance"][0, draw])
        law = stats.multivariate_normal(cov=contrasts.T @ covariance @ contrasts)
        stored = float(result["slots"]["log_likelihood"][0, draw])
        assert stored == pytest.approx(law.logpdf(left @ contrasts))
    assert sensitivity_table(result)["likelihood_sensitivity"].min() > 0


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_stored_pointwise_values_give_the_same_elpd(learned):
    result, found = learned
    integrated = -np.log(np.exp(-leave_one_out(found.target, found.draws)).mean(axis=0))
    # Over seeds, the estimate that is given the effects is 0.3 higher, with an SD of 0.13.
    assert az.loo(result, reff=1).elpd == pytest.approx(integrated.sum(), abs=0.3 + Z * 0.13)


def test_the_bayes_factor_matches_quadrature(learned):
    nodes, weights = np.polynomial.legendre.leggauss(16)
    parts = [exact_of(COHORT, FACTOR, (1 + node) / (1 - node)) for node in nodes]
    exact = Posterior.mixture(parts, weights / 2).log_evidence
    exact -= exact_of(COHORT, FACTOR, 0.1).log_evidence
    found = bayes_factor(learned[1], fitted(polygenic_variance=0.1)[1], np.random.default_rng(0))
    assert abs(exact) > 0.5 and found.error < 0.04
    assert found.log10_bf == pytest.approx(exact / np.log(10), abs=Z * found.error)


def test_the_closing_lines_split_the_heritability(learned):
    polygenic = bl.summary(learned[0])["heritability_polygenic"]["mean"]
    assert f"From the polygenic background: {polygenic:.3f}" in "\n".join(closing_lines(learned[0]))


def test_the_report_does_not_warn_of_the_inflation_that_the_background_corrects(learned):
    result = learned[0].copy()
    result["quantiles"].attrs["inflation"] = 2.0
    page = page_of(result)
    assert not any("inflated" in line for line in page.verdict.lines)
    assert any(section.heading == "Heritability" and section.parts for section in page.sections)
