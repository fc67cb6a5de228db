"""The scan's least-squares comparator, its stated values, and its summary."""

from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scan_cohorts import coded, cohort_of, random_study
from scipy import stats

import bayesloci as bl
from bayesloci.analysis.scan import table as scan_table
from bayesloci.models.scan_prior import MODELS


def least_squares(copies, trait, covariates, model):
    called = copies >= 0
    design = [coded(copies[called], model), np.ones(called.sum()), covariates[called]]
    return sm.OLS(trait[called], np.column_stack(design)).fit()


@pytest.mark.parametrize(
    ("samples", "covariates", "missing"), [(50, 0, 0), (400, 2, 0), (70, 1, 0.2), (400, 7, 0.1)]
)
def test_least_squares_match_statsmodels(samples, covariates, missing):
    copies, trait, columns = random_study(4, samples, 40, covariates, missing)
    table = bl.scan(cohort_of(copies, trait, columns), min_genotype_count=0).table
    for calls, row in zip(copies.T, table.iter_rows(named=True), strict=True):
        fits = {model: least_squares(calls, trait, columns, model) for model in MODELS}
        both = fits.pop("genotypic")
        expected = {f"p_{model}": fit.pvalues[0] for model, fit in fits.items()}
        least = min(*expected.values(), *both.pvalues[:2])
        expected |= {
            "p_genotypic": both.f_test(np.eye(len(both.params))[:2]).pvalue,
            "p_least_uncorrected": least,
            "neg_log10_p_least_uncorrected": -np.log10(least),
            "ols_beta_additive": fits["additive"].params[0],
            "ols_se_additive": fits["additive"].bse[0],
            "n": both.nobs,
            "n_major_homozygous": (calls == 0).sum(),
            "n_heterozygous": (calls == 1).sum(),
            "n_minor_homozygous": (calls == 2).sum(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_batch_with_no_calls_costs_no_degree_of_freedom():
    copies, trait, columns = random_study(5, 40)
    batch = np.arange(40) < 8
    copies[batch] = -1
    with_batch = bl.scan(cohort_of(copies, trait, np.column_stack([batch, columns]))).table
    without = bl.scan(cohort_of(copies[~batch], trait[~batch], columns[~batch])).table
    assert_frame_equal(*(table.drop("effect_allele_frequency") for table in (with_batch, without)))


def test_units_origin_and_redundant_covariates_change_only_the_effects_units():
    copies, trait, columns = random_study(6)
    untidy = np.column_stack([1e9 * columns, columns.sum(axis=1), np.full(len(trait), 7)])
    plain = bl.scan(cohort_of(copies, trait, columns)).table
    moved = bl.scan(cohort_of(copies, 1e6 + 1e-2 * trait, untidy)).table
    assert_frame_equal(moved.with_columns(cs.starts_with("beta", "ols") * 100), plain)


def awkward_variants():
    """Each variant's calls, its status, and its models with a Bayes factor and with a p-value."""
    rng = np.random.default_rng(7)
    common, conditioned = rng.binomial(2, 0.4, (2, 200))
    every, order = set(MODELS), np.arange(200)
    one_term = every - {"genotypic"}
    return conditioned, {
        "monomorphic": (0 * common, "no_variation", set(), set()),
        "all heterozygous": (0 * common + 1, "no_variation", set(), set()),
        "never called": (0 * common - 1, "no_variation", set(), set()),
        "two calls": (np.where(order < 2, order, -1), "too_few_calls", set(), set()),
        "no minor homozygotes": (common % 2, "additive_only", {"additive"}, {"additive"}),
        "four minor homozygotes": (
            np.where(order < 4, 2, common % 2),
            "additive_only",
            {"additive"},
            {"additive"},
        ),
        "five minor homozygotes": (np.where(order < 5, 2, common % 2), "ok", every, every),
        "no heterozygotes": (common // 2 * 2, "additive_only", {"additive"}, {"additive"}),
        "five heterozygotes": (np.where(order < 5, 1, common // 2 * 2), "ok", every, every),
        "no major homozygotes": (
            common // 2 + 1,
            "ok",
            every - {"dominant"},
            one_term - {"dominant"},
        ),
        "a covariate": (conditioned, "ok", every - {"additive"}, one_term - {"additive"}),
        "a covariate where it is called": (
            np.where(conditioned == 1, -1, conditioned),
            "collinear",
            set(),
            set(),
        ),
    }


@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize("case", awkward_variants()[1])
def test_awkward_variants_get_stated_values(case, literal):
    covariate, cases = awkward_variants()
    calls, status, fitted, tested = cases[case]
    cohort = cohort_of(
        calls[:, None], np.random.default_rng(8).normal(size=200), covariate[:, None]
    )
    row = bl.scan(cohort, prior=bl.ScanPrior(literal=literal)).table.row(0, named=True)

    assert row["status"] == status
    assert {model for model in MODELS if row[f"log10_bf_{model}"] is not None} == fitted
    assert {model for model in MODELS if row[f"p_{model}"] is not None} == tested
    assert all(np.isfinite(value) for value in row.values() if isinstance(value, float))
    assert sum(row[f"probability_{model}"] for model in fitted) == pytest.approx(
        min(len(fitted), 1)
    )
    for name in ("best_model", "beta", "beta_sd", "probability_association", "p_least_uncorrected"):
        assert (row[name] is not None) == bool(fitted)


def test_one_extreme_homozygote_is_no_recessive_discovery():
    rng = np.random.default_rng(9)
    calls, trait = rng.binomial(1, 0.2, (1000, 1)), rng.normal(size=1000)
    calls[0], trait[0] = 2, 9
    guarded, bare = (
        bl.scan(cohort_of(calls, trait), min_genotype_count=n, keep_outliers=True).table
        for n in (5, 0)
    )
    assert bare["log10_bf_recessive"][0] > 6
    assert guarded["log10_bf_average"][0] == pytest.approx(bare["log10_bf_additive"][0])
    assert guarded["probability_association"][0] < 0.01


@pytest.mark.parametrize("noise", [0.1, 0.0])
@pytest.mark.parametrize("causal", MODELS[1:])
def test_a_very_strong_signal_gives_neither_infinity_nor_zero(noise, causal):
    rng = np.random.default_rng(10)
    calls = rng.binomial(2, 0.4, (5000, 1))
    trait = coded(calls[:, 0], causal)[:, 0] + noise * rng.normal(size=5000)
    row = bl.scan(cohort_of(calls, trait)).table.row(0, named=True)

    assert all(np.isfinite(value) for value in row.values() if isinstance(value, float))
    assert all(row[f"p_{model}"] > 0 for model in MODELS)
    assert row["neg_log10_p_least_uncorrected"] > 1000
    assert row[f"log10_bf_{causal}"] > 1000
    assert row["probability_association"] == 1


def test_many_traits_share_a_pass_and_equal_their_own_scans(monkeypatch):
    copies, trait, columns = random_study(11)
    first, rng = cohort_of(copies, trait, columns), np.random.default_rng(12)
    cohorts = [replace(first, trait=trait + rng.normal(size=len(trait))) for _ in range(34)]
    cohorts.insert(3, cohort_of(copies[9:], trait[9:], columns[9:]))
    cohorts.append(replace(first, covariates=columns[:, :1]))
    alone = [bl.scan(cohort) for cohort in cohorts]
    passes, blocks = [], scan_table.moment_blocks

    def counted(cohort, design, *rest):
        passes.append(len(design.total))
        return blocks(cohort, design, *rest)

    monkeypatch.setattr(scan_table, "moment_blocks", counted)
    for together, expected in zip(bl.scan(cohorts), alone, strict=True):
        assert_frame_equal(together.table, expected.table)
        assert together.summary["fingerprints"] == expected.summary["fingerprints"]
    assert passes == [32, 2, 1, 1]


def test_results_depend_on_neither_threads_nor_blocks():
    copies, trait, columns = random_study(13, samples=60, variants=70_000)
    cohort = cohort_of(copies, trait, columns)
    one, many = (bl.scan(cohort, threads=threads) for threads in (1, 9))
    last = bl.scan(cohort_of(copies[:, -50:], trait, columns)).table

    assert_frame_equal(one.table, many.table, check_exact=True)
    assert_frame_equal(one.table[-50:, 3:], last[:, 3:])
    strongest = one.table.sort("log10_bf_average", descending=True)["variant_id"][:10]
    assert [row["variant_id"] for row in one.summary["top_variants"]] == strongest.to_list()
    statistics = stats.chi2.isf(one.table["p_additive"], 1)
    inflation = np.median(statistics) / stats.chi2.median(1)
    assert one.summary["genomic_inflation"] == pytest.approx(inflation, rel=1e-5)


def test_the_summary_names_a_model_only_when_it_is_probable():
    rng = np.random.default_rng(14)
    copies = rng.binomial(2, [0.45, 0.06, 0.01], (3000, 3))
    trait = (copies[:, 0] == 2) + 0.5 * copies[:, 1] + copies[:, 2] + rng.normal(size=3000)
    result = bl.scan(cohort_of(copies, trait))

    named = {row["variant_id"]: row["inheritance"] for row in result.summary["top_variants"]}
    assert named == {"snp0": "recessive", "snp1": "undetermined", "snp2": "additive only"}
    assert result.table.filter(pl.col("variant_id") == "snp1")["best_model_probability"][0] < 0.8
    assert result.summary["associated_variants"] == 3


def test_a_trait_that_is_a_covariate_is_refused():
    copies, trait, columns = random_study(15)
    with pytest.raises(bl.InputError, match="fully explained"):
        bl.scan(cohort_of(copies, trait, np.column_stack([columns, trait])))
