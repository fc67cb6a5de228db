"""The scan of a binary trait, against quadrature, exact tests and its stated error rates."""

import numpy as np
import pytest
import statsmodels.api as sm
from scan_cohorts import coded, cohort_of
from scipy import stats
from scipy.special import expit, logsumexp

import bayesloci as bl
from bayesloci.models.scan_prior import MODELS

# Cases and controls with 0, 1 and 2 copies.
TABLES = {
    "ordinary": ((110, 100, 40), (160, 110, 20)),
    "null": ((50, 40, 10), (250, 200, 50)),
    "few cases": ((3, 3, 2), (800, 180, 12)),
    "every homozygote a case": ((20, 6, 6), (500, 100, 0)),
    "no carrier a case": ((60, 0, 0), (400, 60, 6)),
    "complete separation": ((0, 12, 6), (300, 0, 0)),
}


def scan(copies, cases, covariates=None, **settings):
    cohort = cohort_of(copies, np.zeros(len(cases)), covariates).with_trait(cases)
    return bl.scan(cohort, structure="none", **settings)


def row_of(cases, controls):
    copies = np.repeat([0, 1, 2] * 2, [*cases, *controls])
    trait = np.repeat([1, 0], [sum(cases), sum(controls)])
    return scan(copies[:, None], trait).table.row(0, named=True)


def prior_factor(model):
    """Class effects are this times standard normal variables."""
    values, vectors = np.linalg.eigh(bl.ScanPrior().class_effects(model)[1] * np.pi**2 / 3)
    return (vectors * np.sqrt(np.abs(values)))[:, values > 1e-9]


def quadrature(cases, controls, model):
    factor, grid = prior_factor(model), np.linspace(-6, 6, 161)
    points = np.stack(np.meshgrid(*[grid] * factor.shape[1]), -1).reshape(-1, factor.shape[1])
    log_weights = (stats.norm.logpdf(points) + np.log(grid[1] - grid[0])).sum(axis=1)
    if model == "genotypic":  # Its prior is too wide for that grid, so the effects get their own.
        effects = np.stack(np.meshgrid(*[np.sinh(np.linspace(-4.3, 4.3, 91))] * 2), -1)
        effects = effects.reshape(-1, 2)
        log_weights = stats.multivariate_normal.logpdf(effects, cov=factor @ factor.T)
        log_weights += np.log(np.sqrt(1 + effects**2) * 8.6 / 90).sum(axis=1)
    else:
        effects = points @ factor.T
    intercepts = np.linspace(-16, 3, 191)[:, None, None]

    def log_evidence(effects):
        odds = intercepts + np.pad(effects, ((0, 0), (1, 0)))
        return logsumexp(odds @ cases - np.logaddexp(0, odds) @ np.add(cases, controls), axis=0)

    evidence = logsumexp(log_evidence(effects) + log_weights)
    return (evidence - log_evidence(np.zeros((1, 2)))[0]) / np.log(10)


@pytest.mark.parametrize("name", TABLES)
def test_bayes_factors_match_quadrature(name):
    row = row_of(*TABLES[name])
    for model in MODELS:
        expected = quadrature(*TABLES[name], model)
        assert row[f"log10_bf_{model}"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("name", TABLES)
def test_p_values_are_the_exact_conditional_mid_p_values(name):
    cases, controls = TABLES[name]
    row, sizes, total = row_of(cases, controls), np.add(cases, controls), sum(cases)
    minor = np.stack(np.meshgrid(*map(np.arange, sizes[1:] + 1)), -1).reshape(-1, 2)
    minor = minor[minor.sum(axis=1) <= total]
    tables = np.column_stack([total - minor.sum(axis=1), minor])
    mass = stats.multivariate_hypergeom.pmf(tables, sizes, total)
    for model in MODELS[1:]:
        gaps = (tables - cases) @ coded(np.arange(3), model)[:, 0]
        exact = 2 * min(mass[gaps > 0].sum(), mass[gaps < 0].sum()) + mass[gaps == 0].sum()
        assert row[f"p_{model}"] == pytest.approx(exact, rel=0.03, abs=0)


def test_covariates_give_the_results_of_the_full_logistic_regression():
    """To within the stated 5%, with strong covariates that are tied to two of the variants."""
    rng = np.random.default_rng(1)
    copies = rng.binomial(2, 0.3, (1500, 4))
    covariates = rng.normal(size=(1500, 2)) + 0.6 * copies[:, :2]
    risks = expit(covariates @ [0.8, -0.5] + copies @ [0.5, 0, 0.6, 0] - 2)
    cases = rng.random(1500) < risks
    table, design = scan(copies, cases, covariates).table, sm.add_constant(covariates)
    null = sm.Logit(cases, design).fit(disp=0)
    for variant, row in enumerate(table.iter_rows(named=True)):
        for model in MODELS:
            terms = coded(copies[:, variant], model)
            fit = sm.Logit(cases, np.hstack([terms, design])).fit(disp=0)
            log_p = stats.chi2.logsf(2 * (fit.llf - null.llf), terms.shape[1])
            # With so many cases the likelihood is normal, which gives a Savage-Dickey ratio.
            to_terms = np.linalg.pinv(coded(np.arange(1, 3), model)) @ prior_factor(model)
            estimate, error = fit.params[:-3], fit.cov_params()[:-3, :-3]
            spread = stats.multivariate_normal.logpdf(estimate, cov=error + to_terms @ to_terms.T)
            volume = np.linalg.slogdet(2 * np.pi * fit.cov_params())[1]
            volume -= np.linalg.slogdet(2 * np.pi * null.cov_params())[1]
            log_bf = (fit.llf - null.llf + spread + volume / 2) / np.log(10)
            assert np.log(row[f"p_{model}"]) == pytest.approx(log_p, rel=0.05, abs=0.02)
            assert row[f"log10_bf_{model}"] == pytest.approx(log_bf, rel=0.05, abs=0.02)
            if model == "additive":
                found = row["ml_beta_additive"], row["ml_se_additive"]
                assert found == pytest.approx((estimate[0], fit.bse[0]), rel=0.05, abs=0.005)


@pytest.mark.parametrize("covariates", [0, 3])
def test_few_cases_and_rare_genotypes_keep_the_error_rates(covariates):
    rng, variants = np.random.default_rng(2), 30_000
    columns = rng.normal(size=(600, covariates))
    frequencies = 10 ** rng.uniform(-2.3, -0.4, variants)
    copies = sum(rng.random((600, variants), np.float32) < frequencies for _ in range(2))
    copies[rng.random(copies.shape, np.float32) < 0.02] = -1
    cases = np.argsort(np.argsort(columns.sum(axis=1) + rng.logistic(size=600))) >= 588
    table = scan(copies, cases, columns, min_genotype_count=0).table
    for model in MODELS:
        p_values, factors = (table[f"{kind}_{model}"].drop_nulls() for kind in ("p", "log10_bf"))
        for level in (0.05, 0.01, 0.001):
            expected = level * len(p_values)
            assert (p_values < level).sum() < expected + 4 * expected**0.5
            assert (factors > -np.log10(level)).mean() < level  # Markov's bound under the null
    assert (table["p_additive"] < 0.01).mean() > 0.004


def test_awkward_variants_and_covariates_get_stated_values():
    rng = np.random.default_rng(3)
    cases, site = np.arange(200) < 40, np.arange(200) >= 170  # The site has no case.
    common, conditioned = rng.binomial(2, 0.4, (2, 200))
    columns = {
        "ok": common,
        "no_variation": np.zeros(200, int),
        "too_few_calls": np.where(cases, -1, common),
        "collinear": site * 1,
        "additive_only": np.minimum(common, 1),
    }
    copies = np.column_stack([*columns.values(), conditioned])
    table = scan(copies, cases, np.column_stack([site, conditioned])).table
    assert table["status"].to_list() == [*columns, "ok"]
    assert table["p_additive"][-1] is None and table["p_codominant"][-1] is not None
    without = scan(copies[~site], cases[~site], conditioned[~site, None]).table
    assert table["p_additive"][0] == pytest.approx(without["p_additive"][0], rel=0.02)
    with pytest.raises(bl.InputError, match="separate the cases"):
        scan(copies, cases, np.arange(200.0)[:, None])


def test_permutations_keep_the_covariates_effects():
    rng = np.random.default_rng(4)
    covariate = rng.normal(size=(400, 1))
    copies = rng.binomial(2, expit(covariate - 1), (400, 300))
    cases = rng.random(400) < expit(1.5 * covariate[:, 0] - 1)
    null = scan(copies, cases, covariate, permutations=60, seed=1).permutations
    rate = null.false_positive_rate(2.0, "neg_log10_p_additive")
    assert rate == pytest.approx(0.01, abs=4 * (0.01 / 18_000) ** 0.5)
