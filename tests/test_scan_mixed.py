"""The scan with a polygenic term, against dense generalised least squares and GEMMA."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from bed_reader import to_bed
from polars.testing import assert_frame_equal
from scan_cohorts import coded
from scipy import optimize, stats
from structured import families, group_trait, mapped_cohort, two_populations

import bayesloci as bl
from bayesloci.cli import main
from bayesloci.models.scan_prior import MODELS


@pytest.fixture(scope="module")
def sibs():
    """The first variant is missing in the whole of a covariate's category."""
    rng = np.random.default_rng(1)
    copies, family = families(rng, 40, 4, 300, chromosomes=3)
    trait = 5 + group_trait(rng, family, 0.4) + 0.6 * copies[:, 150]
    covariates = np.column_stack([rng.normal(size=160), np.arange(160) < 3])
    copies[rng.random(copies.shape) < 0.03] = -1
    copies[:3, 0] = -1
    return mapped_cohort(copies, trait, covariates, chromosomes=3)


def dense_kinship(cohort, variants):
    copies = np.ma.masked_less(cohort.genotypes.copies(variants), 0)
    columns = cohort.residualise((copies - copies.mean(axis=0)).filled(0))
    return columns @ columns.T * len(columns) / np.square(columns).sum()


def test_the_polygenic_share_maximises_the_restricted_likelihood(sibs):
    contrasts = np.linalg.svd(sibs.basis)[0][:, 3:]
    kinship = contrasts.T @ dense_kinship(sibs, np.arange(300)) @ contrasts

    def loss(logs):
        covariance = np.exp(logs[0]) * kinship + np.exp(logs[1]) * np.eye(157)
        return -stats.multivariate_normal.logpdf(sibs.trait @ contrasts, cov=covariance)

    variances = np.exp(optimize.minimize(loss, [0, 0], method="Nelder-Mead").x)
    found = bl.scan(sibs).summary["polygenic_share"]
    assert found == pytest.approx(variances[0] / variances.sum(), abs=2e-3)


@pytest.mark.parametrize("variant", [0, 150, 299])
def test_scores_are_those_of_generalised_least_squares_without_the_chromosome(sibs, variant):
    result = bl.scan(sibs, min_genotype_count=0)
    row, share = result.table.row(variant, named=True), result.summary["polygenic_share"]
    others = np.flatnonzero(np.arange(300) // 100 != variant // 100)
    copies = sibs.genotypes.copies(np.array([variant]))[:, 0]
    called = copies >= 0
    covariance = share * dense_kinship(sibs, others) + (1 - share) * np.eye(160)
    covariance, trait = covariance[np.ix_(called, called)], sibs.trait[called]
    left, singular, _ = np.linalg.svd(sibs.basis[called])
    design, contrasts = np.split(left, [(singular > 1e-8).sum()], axis=1)
    null, freedom = sm.GLS(trait, design, covariance).fit(), contrasts.shape[1]

    def log_evidence(extra):
        """The default prior makes the contrasts a t with two degrees of freedom."""
        shape = null.ssr / freedom * contrasts.T @ (covariance + extra) @ contrasts
        return stats.multivariate_t.logpdf(trait @ contrasts, shape=shape, df=2)

    for model in MODELS:
        fit = sm.GLS(trait, np.hstack([coded(copies[called], model), design]), covariance).fit()
        assert row[f"p_{model}"] == pytest.approx(fit.compare_f_test(null)[1], rel=1e-6)
        classes = coded(copies[called], "genotypic")
        extra = classes @ bl.ScanPrior().class_effects(model)[1] @ classes.T
        expected = (log_evidence(extra) - log_evidence(0)) / np.log(10)
        assert row[f"log10_bf_{model}"] == pytest.approx(expected, abs=1e-6)
        if model == "additive":
            assert (row["ols_beta_additive"], row["ols_se_additive"]) == pytest.approx(
                (fit.params[0], fit.bse[0])
            )


def test_threads_change_nothing(sibs):
    one, three = (bl.scan(sibs, threads=threads, permutations=3) for threads in (1, 3))
    assert_frame_equal(one.table, three.table, check_exact=True)
    assert np.array_equal(one.permutations.maxima, three.permutations.maxima)


def test_one_chromosome_stays_in_its_kinship(sibs):
    single = replace(sibs, variants=sibs.variants.with_columns(chromosome=pl.lit("1")))
    own, given = bl.scan(single), bl.scan(sibs, kinship=dense_kinship(sibs, np.arange(300)))
    assert not own.summary["leaves_chromosome_out"] and not given.summary["leaves_chromosome_out"]
    assert_frame_equal(own.table.drop("chromosome"), given.table.drop("chromosome"), rel_tol=1e-4)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("design", ["families", "populations"])
def test_the_default_keeps_false_positives_at_their_rate(design, binary):
    rng, rates = np.random.default_rng(2), {"auto": [], "none": []}
    for _ in range(3):
        related = design == "families"
        copies, groups = families(rng, 40, 6, 2000) if related else two_populations(rng, 240, 2000)
        trait = group_trait(rng, groups, 0.4)
        cohort = mapped_cohort(copies, trait).with_trait(trait > 0.3 if binary else trait)
        for structure, found in rates.items():
            found.append((bl.scan(cohort, structure=structure).table["p_additive"] < 0.01).mean())
    assert np.mean(rates["auto"]) == pytest.approx(0.01, abs=4 * (0.01 / 6000) ** 0.5)
    assert np.mean(rates["none"]) > 0.025


def test_permutations_of_decorrelated_residuals_give_uniform_p_values(sibs):
    null = bl.scan(sibs, permutations=100, seed=1).permutations
    rate = null.false_positive_rate(2.0, "neg_log10_p_additive")
    assert rate == pytest.approx(0.01, abs=4 * (0.01 / 30_000) ** 0.5)
    assert len(np.unique(null.maxima[0])) == 100


def test_what_the_scan_cannot_do_is_refused(sibs):
    binary = sibs.with_trait(sibs.trait > 5.5)
    with pytest.raises(bl.InputError, match="has a polygenic term"):
        bl.scan(sibs, prior=bl.ScanPrior(literal=True))
    with pytest.raises(bl.InputError, match="cannot be permuted"):
        bl.scan(binary, permutations=5)
    with pytest.raises(bl.InputError, match="ordinal"):
        bl.scan(replace(sibs, trait=np.rint(sibs.trait), ordinal=True))


@pytest.mark.skipif(not shutil.which("gemma"), reason="GEMMA is not installed")
def test_the_command_matches_gemma_given_its_kinship(tmp_path):
    """GEMMA would estimate the variances again at each variant, so they are held at ours."""
    rng = np.random.default_rng(3)
    copies, family = families(rng, 60, 5, 500)
    trait = np.r_[["NA"] * 20, group_trait(rng, family, 0.5)[20:].astype(str)]
    to_bed(tmp_path / "s.bed", copies.astype(float), {"pheno": trait, "bp_position": range(500)})

    def gemma(*options):
        command = ["gemma", "-bfile", "s", *map(str, options)]
        return subprocess.check_output(command, cwd=tmp_path, text=True, stderr=subprocess.STDOUT)

    gemma("-gk", 1)
    options = ["--bfile", tmp_path / "s", "--kinship", path := tmp_path / "output/result.cXX.txt"]
    with pytest.raises(SystemExit, match="0"):
        main(["scan", *map(str, options), "--no-report", "--out", str(tmp_path / "ours")])
    share = json.loads((tmp_path / "ours/summary.json").read_text())["polygenic_share"]
    estimate = re.search(r"pve estimate =(\S+)", gemma("-k", path, "-lmm", 1))[1]
    assert share == pytest.approx(float(estimate), abs=2e-3)
    kinship = np.loadtxt(path)[20:, 20:]
    ratio = share / (1 - share) / (kinship.diagonal().mean() - kinship.mean())
    gemma("-k", path, "-lmm", 1, "-lmin", ratio, "-lmax", 1.0001 * ratio)
    ours = pl.read_csv(tmp_path / "ours/scan.tsv", separator="\t", null_values="NA")
    theirs = pl.read_csv(tmp_path / "output/result.assoc.txt", separator="\t")
    both = ours.join(theirs, left_on="variant_id", right_on="rs")
    assert len(both) > 490
    np.testing.assert_allclose(both["p_additive"], both["p_wald"], rtol=1e-3)
