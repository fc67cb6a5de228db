"""The scan's Bayes factors and effects against the paper's dense route and against quadrature."""

import numpy as np
import pytest
import scipy.linalg
from scan_cohorts import coded, cohort_of, random_study
from scipy import special, stats

import bayesloci as bl
from bayesloci.models.scan_prior import MODELS

OMEGA = {  # The paper's Table 2.
    "genotypic": [[1, 0, 0], [0, 1, 1], [0, 2, 4]],
    "additive": [[1, 0, 0], [0, 1, 1], [0, 0, 1]],
    "dominant": [[1, 0, 0], [0, 1, 1], [0, 1, 3]],
    "recessive": [[1, 0, 0], [0, 2, 4], [0, 1, 1]],
    "codominant": [[1, 0, 0], [0, 1, 1], [0, 1, 2]],
}
PAPER = {"shape": 1.0, "scale": 1.0, "mean": np.zeros(3), "precision": np.eye(3)}
INFORMATIVE = {
    "shape": 2.5,
    "scale": 0.3,
    "mean": np.array([2.0, 0.7, -0.4]),
    "precision": np.array([[3.0, 0.8, -0.5], [0.8, 2.0, 0.6], [-0.5, 0.6, 4.0]]),
}


def transform_and_condition(model, mean, precision, **_):
    omega = np.array(OMEGA[model])
    mean, covariance = omega @ mean, omega @ np.linalg.inv(precision) @ omega.T
    if model == "genotypic":
        return mean, covariance
    gain = covariance[:2, 2] / covariance[2, 2]
    return mean[:2] - gain * mean[2], covariance[:2, :2] - np.outer(gain, covariance[2, :2])


def normal_gamma(y, design, mean, covariance, shape, scale, **_):
    """The log marginal likelihood as a Student density, and the posterior mean and covariance."""
    spread = np.eye(len(y)) + design @ covariance @ design.T
    evidence = stats.multivariate_t(design @ mean, spread / (shape * scale), df=2 * shape).logpdf(y)
    gain, residuals = covariance @ design.T @ np.linalg.inv(spread), y - design @ mean
    noise = (2 / scale + residuals @ np.linalg.solve(spread, residuals)) / (2 * shape + len(y) - 2)
    return evidence, mean + gain @ residuals, noise * (covariance - gain @ design @ covariance)


def dense_fit(copies, trait, covariates, model, literal, settings):
    """The log10 Bayes factor, and the mean and covariance of the effects."""
    called, gamma = copies >= 0, (settings["shape"], settings["scale"])
    design = np.column_stack([np.ones(called.sum()), coded(copies[called], model)])
    flat = covariates[called] - covariates[called].mean(axis=0)
    contrasts = scipy.linalg.null_space((flat if literal else np.c_[design[:, 0], flat]).T).T
    y, design = contrasts @ trait[called], contrasts @ design
    unit = 1.0 if literal else np.sqrt(np.mean(y**2))
    null_prior = settings["mean"][:1], 1 / settings["precision"][:1, :1]
    null, _, _ = normal_gamma(y / unit, design[:, :1], *null_prior, *gamma)
    prior = transform_and_condition(model, **settings)
    evidence, mean, covariance = normal_gamma(y / unit, design, *prior, *gamma)
    return (evidence - null) / np.log(10), unit * mean[1:], unit**2 * covariance[1:, 1:]


@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize("settings", [PAPER, INFORMATIVE], ids=["paper", "informative"])
@pytest.mark.parametrize(("covariates", "missing"), [(0, 0.0), (2, 0.0), (0, 0.1), (5, 0.1)])
def test_closed_forms_equal_the_papers_route(literal, settings, covariates, missing):
    copies, trait, columns = random_study(1, 70, 3, covariates, missing)
    cohort = cohort_of(copies, trait, columns)
    for favoured, model in enumerate(MODELS):
        weights = np.where(np.arange(5) == favoured, 1e30, 1)
        prior = bl.ScanPrior(literal=literal, model_weights=weights, **settings)
        table = bl.scan(cohort, prior=prior, min_genotype_count=0).table
        for variant, row in enumerate(table.iter_rows(named=True)):
            log10_bf, mean, covariance = dense_fit(
                copies[:, variant], trait, columns, model, literal, settings
            )
            to_terms = np.array([[0, 0.5], [1, -0.5]]) if model == "genotypic" else np.eye(1)
            names = ["beta", "beta_dominance"][: len(mean)]
            assert row["best_model"] == model
            assert row[f"log10_bf_{model}"] == pytest.approx(log10_bf, abs=1e-8)
            assert [row[name] for name in names] == pytest.approx(to_terms @ mean)
            assert [row[f"{name}_sd"] ** 2 for name in names] == pytest.approx(
                np.diag(to_terms @ covariance @ to_terms.T)
            )


def log_integral(copies, y, directions, literal):
    """The marginal likelihood on a grid over b0, the free directions of (b1, b2), and log tau."""
    powers = np.column_stack([copies, copies**2])
    design = np.column_stack([np.ones(len(y)), powers @ directions])
    axes = np.meshgrid(*[np.linspace(-7.5, 7.5, 151)] * design.shape[1], sparse=True)
    gram, products = design.T @ design, design.T @ y
    squares = y @ y + sum(
        first * (sum(gram[i, j] * second for j, second in enumerate(axes)) - 2 * products[i])
        for i, first in enumerate(axes)
    )
    # On orthonormal directions, b ~ Normal(0, I / tau) given the constraint is again standard.
    proper = axes if literal else axes[1:]
    squares = squares + sum(axis**2 for axis in proper)
    layers = [
        special.logsumexp(-tau * squares / 2)
        + (len(y) + len(proper)) / 2 * np.log(tau / (2 * np.pi))
        + stats.gamma.logpdf(tau, 1)
        + np.log(tau)
        for tau in np.exp(np.arange(-4, 2, 0.25))
    ]
    return special.logsumexp(layers) + len(axes) * np.log(0.1)


@pytest.mark.parametrize("literal", [False, True])
def test_closed_forms_equal_numerical_integration(literal):
    copies = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2])
    y = np.random.default_rng(2).normal(size=len(copies)) + 0.8 * (copies > 0)
    prior = bl.ScanPrior(literal=literal)
    table = bl.scan(cohort_of(copies[:, None], y), prior=prior, min_genotype_count=0).table
    y = y if literal else y / y.std(ddof=1)
    null = log_integral(copies, y, np.empty((2, 0)), literal)
    for model, omega in OMEGA.items():
        free = np.eye(2) if model == "genotypic" else scipy.linalg.null_space([omega[2][1:]])
        expected = (log_integral(copies, y, free, literal) - null) / np.log(10)
        assert table[f"log10_bf_{model}"][0] == pytest.approx(expected, abs=1e-5)


def test_probabilities_follow_from_the_bayes_factors_and_the_prior_odds():
    weights = np.array([1, 4, 2, 2, 1])
    prior = bl.ScanPrior(prior_odds=0.02, model_weights=weights)
    table = bl.scan(cohort_of(*random_study(3)), prior=prior).table
    mass = 10 ** table[[f"log10_bf_{model}" for model in MODELS]].to_numpy() * weights / 10
    average = mass.sum(axis=1)
    shares = mass / average[:, None]

    np.testing.assert_allclose(10 ** table["log10_bf_average"].to_numpy(), average)
    np.testing.assert_allclose(table["probability_association"], 1 / (1 + 50 / average))
    np.testing.assert_allclose(table[[f"probability_{model}" for model in MODELS]], shares)
    np.testing.assert_allclose(table["best_model_probability"], shares.max(axis=1))
    assert table["best_model"].to_list() == [MODELS[best] for best in shares.argmax(axis=1)]


@pytest.mark.parametrize(
    "setting",
    [
        {"shape": 0},
        {"scale": np.inf},
        {"prior_odds": -1},
        {"mean": (0, 0)},
        {"precision": (1, 0, 1)},
        {"precision": [[1, 2, 0], [2, 1, 0], [0, 0, 1]]},
        {"precision": [[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]},
        {"model_weights": (1, 1)},
    ],
)
def test_an_impossible_prior_is_refused_by_name(setting):
    with pytest.raises(bl.InputError, match=next(iter(setting))):
        bl.ScanPrior(**setting)
