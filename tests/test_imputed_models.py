"""Uncertain calls in the sampler and in the scan."""

import pickle
import shutil
import subprocess

import numpy as np
import polars as pl
import pymc as pm
import pytest
import statsmodels.api as sm
from filesets import SmallStudy
from imputed_files import (
    GT_OF_COPIES,
    blurred,
    certain,
    dosages_of,
    ds_cells,
    gp_cells,
    write_bgen,
    write_pgen,
    write_vcf,
)
from oracle import (
    RESIDUAL,
    assert_exact,
    calls_of,
    completions,
    draw_mismatches,
    enumerate_posterior,
    run_chain,
    sets_prior,
    small_cohort,
)
from scipy import stats

import bayesloci as bl
from bayesloci.models.ops import _members, term_matrix
from bayesloci.models.space import Space

TYPES, SCALES = ("A", "AH"), {"A": 0.5, "H": 0.8}


def declare(cohort):
    with pm.Model() as model:
        size = pm.Categorical.dist(np.full(5, 0.2))
        loci = bl.Loci("loci", cohort, types=TYPES, size=size, min_genotype_count=0)
        bl.Trait("y", loci, effect_scale=list(SCALES.values()), residual_variance=RESIDUAL)
    return model


def enumerated(cohort):
    prior = sets_prior(cohort, lambda k: 0.2, TYPES)
    return enumerate_posterior(cohort, TYPES, prior, lambda loci, at, kind: SCALES[kind] ** 2)


@pytest.fixture(scope="module")
def doubtful(tmp_path_factory):
    """Four SNPs whose latent calls matter, because their samples have extreme traits.

    The second SNP counts its major allele, and has a missing call between two uncertain ones.
    The last has dosages. Sample 1 has uncertain calls, and no trait.
    """
    study = SmallStudy.make(tmp_path_factory.mktemp("doubtful"), samples=70, variants=4)
    source = small_cohort(7, variants=4, samples=70, effect=0.6)
    chances, trait = certain(calls_of(source)), source.trait.copy()
    trait[[1, 5, 33, 66]] = np.nan, 7, 6, 0
    chances[:, 1] = 0.25, 0.25, 0.5
    chances[0, 5] = 0.75, 0.125, 0.125
    chances[1, [5, 33, 66]] = (0, 0.125, 0.875), (0, 0, 0), (0.875, 0.0625, 0.0625)
    chances[3, 66] = 0.25, 0.75, 0
    chances[1] = chances[1, :, ::-1]
    cells = gp_cells(chances[:3]) + ds_cells(chances[3:])
    vcf = write_vcf(study, cells, ["GP", "GP", "GP", "DS"])
    return bl.read_vcf(vcf, pheno=study.table("pheno", y=trait))


def test_the_sampler_matches_enumeration(doubtful):
    assert doubtful.genotypes.flipped.tolist() == [False, True, False, False]
    assert doubtful.expected_counts[:, 3].tolist() == [1, 3, 0, 1]
    target, draws = assert_exact(declare(doubtful), enumerated(doubtful))
    assert target.space.rare.tolist() == [False, False, False, True]

    # The check can tell these probabilities from ordinary missing calls.
    missing = doubtful.genotypes.certain.copies(np.arange(4))
    wrong = enumerated(bl.Cohort.from_arrays(missing, doubtful.trait))
    assert draw_mismatches(target.space, draws.states, wrong)

    copy = pickle.loads(pickle.dumps(target.space.cohort))
    np.testing.assert_array_equal(copy.expected_counts, doubtful.expected_counts)


def test_the_density_and_prior_draws_use_the_probabilities(doubtful):
    space = Space(doubtful, TYPES, min_genotype_count=0, slots=2)
    latent = doubtful.genotypes.certain.copies(np.array([1]))[:, 0] < 0
    means = 0
    for filled, chance in completions(doubtful, [1]):
        state = space.state_of(np.array([1]), np.array([0]), [filled[latent, 0]])
        assert np.exp(_members(space, state).log_calls) == pytest.approx(chance)
        np.testing.assert_array_equal(term_matrix(space, state), filled)
        means += chance * filled[latent, 0]
    rng = np.random.default_rng(0)
    drawn = np.array([space.draw_calls(1, rng) for _ in range(1000)])
    assert (np.abs(drawn.mean(axis=0) - means) < 4.5 * stats.sem(drawn)).all()


def test_fit_and_scan_do_not_depend_on_the_format_of_hard_calls(tmp_path):
    study = SmallStudy.make(tmp_path, samples=70)
    study.copies[3, 2] = -1
    pheno = study.table("pheno", y=study.trait + study.copies[:, 2])
    cohorts = [
        study.read(pheno=pheno),
        bl.read_pgen(write_pgen(study), pheno=pheno),
        bl.read_vcf(write_vcf(study, GT_OF_COPIES[study.copies.T]), pheno=pheno),
        bl.read_bgen(*write_bgen(study, certain(study.copies)), pheno=pheno),
    ]
    scans = [bl.scan(cohort).table for cohort in cohorts]
    chains = [run_chain(declare(cohort), draws=50)[1].states for cohort in cohorts]
    for table, states in zip(scans[1:], chains[1:], strict=True):
        assert table.equals(scans[0])
        np.testing.assert_array_equal(states, chains[0])


@pytest.fixture
def imputed(tmp_path):
    """A study with its probabilities, and the options that read it."""
    study, rng = SmallStudy.make(tmp_path, samples=150, variants=8), np.random.default_rng(3)
    study.copies[:, 3] = 2 - study.copies[:, 3]
    study.copies[[4, 90, 149], [2, 3, 3]] = -1
    chances = blurred(study.copies, rng.random(study.copies.shape) < 0.3)
    age = rng.normal(size=150).round(3)
    study.trait = (study.trait + age + 0.5 * (study.copies[:, 1] > 0)).round(3)
    study.trait[::7] = np.nan
    tables = {"pheno": study.table("pheno", y=study.trait), "covar": study.table("covar", age=age)}
    return study, chances, age, tables


def least_squares(trait, age, terms):
    """The first term's estimate and standard error, and the F test of them all."""
    used = ~np.isnan(trait + terms.sum(axis=1))
    design, trait = np.column_stack([terms, age, np.ones(len(age))])[used], trait[used]
    estimates, (left,), *_ = np.linalg.lstsq(design, trait)
    (null,) = np.linalg.lstsq(design[:, -2:], trait)[1]
    freedom, count = len(trait) - design.shape[1], terms.shape[1]
    error = np.sqrt(left / freedom * np.linalg.inv(design.T @ design)[0, 0])
    return estimates[0], error, stats.f.sf((null / left - 1) * freedom / count, count, freedom)


def test_the_scan_is_least_squares_on_expected_codings(imputed):
    study, chances, age, tables = imputed
    cohort = bl.read_vcf(write_vcf(study, gp_cells(chances), "GP"), **tables)
    codings = {
        "additive": [[0, 1, 2]],
        "dominant": [[0, 1, 1]],
        "recessive": [[0, 0, 1]],
        "codominant": [[0, 1, 0]],
        "genotypic": [[0, 1, 0], [0, 0, 1]],
    }
    for row, calls in zip(bl.scan(cohort).table.rows(named=True), chances, strict=True):
        calls = calls[:, :: 1 if row["effect_allele"] == "A" else -1]
        calls = np.where(calls.any(axis=1, keepdims=True), calls, np.nan)
        assert row["n"] == np.isfinite(calls[:, 0] + study.trait).sum()
        fits = {
            model: least_squares(study.trait, age, calls @ np.transpose(coding))
            for model, coding in codings.items()
        }
        assert [row[f"p_{model}"] for model in fits] == pytest.approx([f[2] for f in fits.values()])
        assert (row["ols_beta_additive"], row["ols_se_additive"]) == pytest.approx(
            fits["additive"][:2]
        )


def test_dosages_are_scanned_as_additive_only(imputed):
    study, chances, _, tables = imputed
    full = bl.scan(bl.read_vcf(write_vcf(study, gp_cells(chances), "GP"), **tables)).table
    cohort = bl.read_pgen(write_pgen(study, dosages_of(chances)), **tables)
    table = bl.scan(cohort).table
    assert set(table["status"]) == {"additive_only"} and set(full["status"]) == {"ok"}
    np.testing.assert_allclose(table["log10_bf_additive"], full["log10_bf_additive"])
    with pytest.raises(bl.InputError, match="only dosages"):
        bl.snp_model(cohort, "rs1", "dominant")


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_the_scan_of_dosages_matches_plink(imputed):
    study, chances, _, tables = imputed
    prefix = write_pgen(study, dosages_of(chances))
    table = bl.scan(bl.read_pgen(prefix, **tables)).table
    files = ["--pfile", prefix, "--pheno", tables["pheno"], "--covar", tables["covar"]]
    settings = ["--glm", "hide-covar", "omit-ref", "--memory", "640", "--threads", "1"]
    subprocess.run(["plink2", *files, *settings, "--out", prefix], check=True)
    theirs = pl.read_csv(study.path("y.glm.linear"), separator="\t")
    signs = np.where(theirs["A1"] == table["effect_allele"], 1, -1)
    np.testing.assert_array_equal(table["n"], theirs["OBS_CT"])
    np.testing.assert_allclose(table["ols_beta_additive"] * signs, theirs["BETA"], rtol=1e-5)
    np.testing.assert_allclose(table["p_additive"], theirs["P"], rtol=1e-5)


def called_chances(chances, row, analysed):
    """A variant's probabilities for its row's effect allele, and the samples that have them."""
    calls = chances[analysed, :: 1 if row["effect_allele"] == "A" else -1]
    return calls, calls.any(axis=1)


def test_the_mixed_scan_is_generalised_least_squares_on_expected_codings(imputed):
    study, chances, _, tables = imputed
    family = np.arange(150) // 5
    trait = study.trait + 1.5 * np.random.default_rng(4).normal(size=30)[family]
    tables["pheno"], analysed = study.table("pheno", y=trait), ~np.isnan(trait)
    cells = gp_cells(chances[:7]) + ds_cells(chances[7:])
    cohort = bl.read_vcf(write_vcf(study, cells, ["GP"] * 7 + ["DS"]), **tables)
    kinship = np.equal.outer(family, family)[np.ix_(analysed, analysed)].astype(float)
    result = bl.scan(cohort, kinship=kinship)
    share, projected = result.summary["polygenic_share"], cohort.residualise(kinship)
    projected = cohort.residualise(projected.T)
    covariance = share * projected / projected.diagonal().mean() + (1 - share) * np.eye(
        len(kinship)
    )
    assert share > 0.2 and result.table["status"].to_list() == ["ok"] * 7 + ["additive_only"]
    for row, calls in zip(result.table.rows(named=True)[:7], chances, strict=False):
        calls, called = called_chances(calls, row, analysed)
        for model, coding in (("additive", [0, 1, 2]), ("recessive", [0, 0, 1])):
            design = np.column_stack([calls @ coding, cohort.basis])[called]
            fit = sm.GLS(cohort.trait[called], design, covariance[np.ix_(called, called)]).fit()
            assert row[f"p_{model}"] == pytest.approx(fit.pvalues[0], rel=1e-6)


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """1,500 samples, with calibrated probabilities from a noisy reading of each genotype."""
    study = SmallStudy.make(tmp_path_factory.mktemp("many"), samples=1500, variants=400)
    rng = np.random.default_rng(6)
    frequencies = np.where(np.arange(400) < 8, 0.3, rng.uniform(0.02, 0.2, 400))[:, None]
    readings = rng.binomial(2, frequencies, (400, 1500)) + rng.normal(0, 0.4, (400, 1500))
    priors = stats.binom.pmf(np.arange(3), 2, frequencies)[:, None]
    chances = priors * stats.norm.pdf(readings[:, :, None], np.arange(3), 0.4)
    chances /= chances.sum(axis=2, keepdims=True)
    chances[1, :40] = 0
    return write_bgen(study, chances), rng.normal(size=1500)


def test_the_binary_scan_is_close_to_logistic_regression_on_expected_codings(many):
    """The two agree to second order."""
    files, age = many
    options = {"covar": age, "extract": [f"rs{at}" for at in range(8)]}
    dosages = bl.read_bgen(*files, **options).genotypes.probabilities(0) @ [0, 1, 2]
    cases = np.random.default_rng(7).logistic(size=1500) < age + 0.3 * dosages - 1
    cohort = bl.read_bgen(*files, pheno=cases.astype(int), **options)
    for variant, row in enumerate(bl.scan(cohort, structure="none").table.rows(named=True)):
        calls, called = called_chances(cohort.genotypes.probabilities(variant), row, slice(None))
        design = np.column_stack([calls @ [0, 1, 2], age, np.ones(1500)])
        fit = sm.Logit(cases[called], design[called]).fit(disp=0)
        assert row["ml_se_additive"] == pytest.approx(fit.bse[0], rel=0.02)
        assert row["ml_beta_additive"] == pytest.approx(fit.params[0], abs=0.1 * fit.bse[0])
        assert stats.norm.isf(row["p_additive"] / 2) == pytest.approx(abs(fit.tvalues[0]), abs=0.1)
        both = np.column_stack([calls[:, 1], design])[called]
        null = sm.Logit(cases[called], both[:, 2:]).fit(disp=0).llf
        gain = 2 * (sm.Logit(cases[called], both).fit(disp=0).llf - null)
        assert np.sqrt(-2 * np.log(row["p_genotypic"])) == pytest.approx(np.sqrt(gain), abs=0.2)


def test_the_binary_scan_keeps_its_error_rates_with_few_cases(many):
    files, _ = many
    rng = np.random.default_rng(8)
    cohort = bl.read_bgen(*files)
    traits = [cohort.with_trait(rng.permutation(1500) < 30) for _ in range(50)]
    table = pl.concat(result.table for result in bl.scan(traits, structure="none"))
    for model in ("additive", "dominant", "recessive", "genotypic"):
        p = table[f"p_{model}"].drop_nulls()
        for rate in (0.05, 0.01, 0.001):
            assert (p < rate).sum() < stats.binom.isf(1e-4, len(p), rate)
    assert (table["p_additive"] < 0.05).mean() > 0.035
