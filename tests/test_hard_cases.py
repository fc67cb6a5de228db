"""Traits and cohorts at the edges get the right answer, or a refusal that names the cause."""

import numpy as np
import pymc as pm
import pytest
from filesets import SmallStudy
from oracle import assert_exact, enumerate_posterior, sets_prior
from scipy import stats

import bayesloci as bl
from bayesloci import fitting
from bayesloci.data.outliers import heavy_tails

SHORT = {"chains": 2, "tune": 100, "draws": 200, "progress": False}
TYPES = ("A", "AH")


def cohort_of(samples, variants, effects=(), noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    copies = rng.binomial(2, 0.4, (samples, variants))
    copies[:3] = rng.permuted(np.tile([[0], [1], [2]], variants), axis=0)
    trait = copies[:, : len(effects)] @ np.array(effects) + noise * rng.normal(size=samples)
    return bl.Cohort.from_arrays(copies, trait)


@pytest.mark.parametrize(
    ("cohort", "scale", "noise"),
    [
        pytest.param(cohort_of(60, 4, [1, -2, 4e-3], 1e-3), 1e3, 1e-3, id="heritability near 1"),
        pytest.param(cohort_of(60, 4, [300, 0.9]), 30, 1, id="one SNP explains nearly all"),
        pytest.param(cohort_of(4, 5, [1]), 2, 1, id="more loci than samples"),
        pytest.param(cohort_of(20, 1, [0.5]), 0.5, 1, id="twenty samples and one variant"),
    ],
)
def test_the_sampler_stays_exact(cohort, scale, noise):
    residual, variants = bl.ScaledInverseChiSquare(3.0, noise**2), cohort.variant_count
    with pm.Model() as model:
        size = pm.Binomial.dist(variants, 0.8)
        loci = bl.Loci("loci", cohort, size=size, min_genotype_count=0)
        bl.Trait("y", loci, effect_scale=scale, residual_variance=residual)
    prior = sets_prior(cohort, stats.binom(variants, 0.8).pmf, TYPES)
    exact = enumerate_posterior(cohort, TYPES, prior, lambda *_: scale**2, residual)
    assert_exact(model, exact, draws=3200)


def fitted(cohort, **settings):
    result = bl.fit(cohort, **SHORT | settings)
    variants = bl.table(result, "variants")
    assert np.isfinite(variants["pip", "beta", "beta_sd", "beta_dominance"].to_numpy()).all()
    return bl.summary(result), variants


def test_a_heritability_near_one_names_the_prior_that_caps_it(caplog):
    cohort = cohort_of(300, 30, [100, 1])
    found, variants = fitted(cohort)
    assert variants["beta"][0] == pytest.approx(100, abs=4 * variants["beta_sd"][0])
    assert "--heritability" in found["cautions"][0] and found["cautions"][0] in caplog.text

    found, variants = fitted(cohort, heritability=0.999)
    assert not found["cautions"] and variants["pip"][1] > 0.99 > 0.5 > variants["pip"][2:].max()
    assert found["residual_variance"]["lower"] < 1 < found["residual_variance"]["upper"]


def test_twenty_samples_say_little_of_sixty_loci():
    found, variants = fitted(cohort_of(20, 200), expected_loci=60, loci_variance=60)
    assert found["model_size"]["lower"] > 20 and abs(found["model_size"]["mean"] - 60) < 60**0.5
    assert variants["pip"].max() < 0.6 and not found["cautions"]


def test_one_variant_is_fitted_and_scanned():
    cohort = cohort_of(200, 1, [1])
    variants, scanned = fitted(cohort)[1], bl.scan(cohort).table
    assert variants["pip"][0] > 0.99 and scanned["log10_bf_additive"][0] > 5
    assert variants["beta"][0] == pytest.approx(1, abs=4 * variants["beta_sd"][0])


def test_genes_without_a_variant_are_counted(tmp_path, caplog):
    (genes := tmp_path / "genes.bed").write_text("1 0 500 FULL\n1 5000 6000 EMPTY\n")
    with caplog.at_level("INFO"):
        fitted(SmallStudy.make(tmp_path).read(), regions=genes)
    assert "Regions: 1 kept. Left out: 1 with no variant." in caplog.text


def test_a_posterior_beyond_the_last_slot_is_refused(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_SLOTS", 4)
    with pytest.raises(bl.InputError, match=r"more than 4 loci.*polygenic"):
        fitted(cohort_of(300, 30, [1] * 8), slots=2)


@pytest.fixture(scope="module")
def with_outlier():
    """The first variant has three carriers, of whom one has a mistyped trait."""
    rng = np.random.default_rng(1)
    copies, trait = rng.binomial(2, 0.3, (300, 30)), rng.normal(size=300)
    copies[:, 0], trait[0] = np.arange(300) < 3, 60
    return bl.Cohort.from_arrays(copies, trait + copies[:, 1])


def test_one_outlier_makes_no_finding_by_default(with_outlier, caplog):
    found, variants = fitted(with_outlier)
    assert variants["pip"][0] < 0.5 and variants["pip"][1] > 0.99
    assert variants["beta"][1] == pytest.approx(1, abs=4 * variants["beta_sd"][1])
    assert "rank-normalised" in found["data"]["notes"][0] and "sample0" in caplog.text
    assert fitted(with_outlier, keep_outliers=True)[1]["pip"][0] > 0.99


def test_the_scan_is_guarded_too(with_outlier, caplog):
    assert bl.scan(with_outlier, keep_outliers=True).table["p_additive"][0] < 1e-10
    assert not caplog.text
    assert bl.scan(with_outlier).table["p_additive"][0] > 1e-3 and "rank-normalised" in caplog.text


def test_a_model_of_a_trait_with_outliers_is_refused(with_outlier):
    with pytest.raises(bl.InputError, match=r"guard_outliers.*sample0"):
        bl.fit(bl.peltola(with_outlier))


def test_ranks_undo_any_skew():
    cohort = cohort_of(300, 5, [0.5])
    skewed = cohort.with_trait(np.exp(3 * cohort.trait))
    expected = stats.norm.ppf((stats.rankdata(cohort.trait) - 0.5) / 300)
    np.testing.assert_allclose(bl.rank_normal(skewed).trait, expected)
    assert np.corrcoef(bl.guard_outliers(skewed).trait, expected)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("samples", [20, 100, 2000])
def test_normal_traits_are_left_alone(samples):
    cohort, rng = cohort_of(samples, 3), np.random.default_rng(2)
    assert not any(heavy_tails(cohort.with_trait(y)) for y in rng.normal(size=(200, samples)))


def test_a_rare_major_locus_is_not_taken_for_outliers():
    carrier = np.arange(300) < 8
    trait = 20 * carrier + np.random.default_rng(3).normal(size=300)
    cohort = bl.Cohort.from_arrays(carrier[:, None], trait)
    assert stats.kurtosis(trait) > 20 and bl.guard_outliers(cohort) is cohort


@pytest.mark.parametrize("sigma", [0.55, 1.0])
def test_skewed_noise_gives_a_cross_no_heritability(sigma):
    """Latent genotypes would bend to fit the extreme lines."""
    markers = {name: range(0, 101, 25) for name in "123"}
    cross = bl.simulate_cross("riself", 160, [], markers=markers, missing=0.1, step=5, seed=1).cross
    skewed = cross.with_trait(np.random.default_rng(4).lognormal(0, sigma, 160))
    result = bl.fit(skewed, **SHORT)
    assert "rank-normalised" in bl.summary(result)["data"]["notes"][-1]
    normal = bl.summary(bl.fit(cross.with_trait(np.log(skewed.trait)), **SHORT))["heritability"]
    assert bl.summary(result)["heritability"]["mean"] < normal["mean"] + normal["sd"]
    assert bl.table(result, "qtl").is_empty()
    with pytest.raises(bl.InputError, match="guard_outliers"):
        bl.fit(bl.shriner(skewed))


def test_a_dominant_qtl_is_not_taken_for_a_skew():
    effects = [bl.Effect(kind, 10, ("1", 20)) for kind in "ad"]
    cross = bl.simulate_cross("f2", 2000, effects, markers={"1": [0, 20]}, seed=1).cross
    assert stats.skew(cross.trait) < -1 and bl.guard_outliers(cross) is cross


def test_an_outlier_among_ties_is_refused():
    cohort = cohort_of(300, 3).with_trait([5.0, 80.0] + [0.0] * 298)
    with pytest.raises(bl.InputError, match=r"tied.*--keep-outliers"):
        bl.scan(cohort)
