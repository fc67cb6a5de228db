"""Binary and ordinal traits through the workflows."""

import json
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from oracle import Z, calls_of, small_cohort
from pages import figure_texts, text_of
from scipy import optimize
from scipy.special import log_ndtr, ndtri
from test_liability_designs import model_of
from test_resuming import SHORT, assert_same_draws, fit_in_pieces

import bayesloci as bl
from bayesloci import limits, sampling
from bayesloci.analysis.convergence import Verdict
from bayesloci.analysis.prevalence import population_share
from bayesloci.cli import main
from bayesloci.reporting import page_of

GRADES = np.array(["none", "mild", "severe"])


@pytest.fixture(scope="module")
def binary():
    cohort = small_cohort(1, variants=2, samples=80, effect=0.9, missing=[(0, 1)])
    return cohort.with_trait(cohort.trait > np.quantile(cohort.trait, 0.7))


def test_the_command_fits_and_reports_named_levels(tmp_path, capsys):
    prefix, out = tmp_path / "study", tmp_path / "out"
    cohort = bl.simulate(300, 60, loci=1, heritability=0.4, seed=1, prefix=prefix).cohort
    grades = GRADES[np.searchsorted(np.quantile(cohort.trait, [0.3, 0.8]), cohort.trait)]
    cohort.samples.with_columns(grade=grades).write_csv(tmp_path / "grades.csv")
    data = f"--bfile {prefix} --pheno {tmp_path}/grades.csv --levels none,mild,severe"
    with pytest.raises(SystemExit, match="0"):
        main(f"fit {data} --out {out} --chains 2 --draws 60 --tune 30 --structure none".split())
    assert "Heritability on the liability scale" in "".join(capsys.readouterr())
    found = json.loads((out / "summary.json").read_text())
    assert found["scale"] == "liability" and list(found["cut_points"]) == [
        "none|mild",
        "mild|severe",
    ]
    page = (out / "report.html").read_text()
    assert "residual SDs of the liability" in text_of(page) and "mild | severe" in text_of(page)
    assert any("grade: share of each level" in texts for texts in figure_texts(page))

    # The recorded options give the model back, and the stored liabilities its density.
    comparison = bl.compare_priors({"one": bl.load(out), "same": bl.load(out)})
    assert comparison.bayes_factors["overlap"][0] > 0


@pytest.mark.slow
def test_a_binary_cross_is_reported_with_its_prevalence():
    cross = bl.simulate_cross("bc", 150, [bl.Effect("a", 1.5, ("1", 30))], step=10).cross
    cross = cross.with_trait(cross.trait > np.median(cross.trait))
    result = bl.fit(cross, prevalence=0.01, **SHORT)
    posterior = result.posterior
    assert 0 < posterior["heritability_population"].mean() < 0.8 * posterior["heritability"].mean()
    page = page_of(result).html()
    assert "In the population, at a prevalence of 0.01" in text_of(page)
    assert any("trait: share of cases" in texts for texts in figure_texts(page))


@pytest.mark.parametrize(
    ("heritability", "prevalence", "cases"), [(0.5, 0.02, 0.5), (0.2, 0.1, 0.3), (0.7, 0.4, 0.1)]
)
def test_the_correction_undoes_the_sampling_of_cases(heritability, prevalence, cases):
    rng, estimates = np.random.default_rng(0), []
    for _ in range(16):
        genetic, noise = rng.normal(size=(2, 150_000)) * np.sqrt(
            [[heritability], [1 - heritability]]
        )
        ill, count = genetic + noise > -ndtri(prevalence), int(4000 * cases)
        values = np.r_[genetic[ill][:count], genetic[~ill][: 4000 - count]]
        design = np.vander(values, 2) * np.where(np.arange(4000) < count, 1, -1)[:, None]
        slope = optimize.minimize(lambda at, x=design: -log_ndtr(x @ at).mean(), [1, 0]).x[0]
        estimates.append(1 - 1 / (1 + slope**2 * values.var()))
    corrected = population_share(np.array(estimates), cases, prevalence)
    allowed = Z * corrected.std() / 4
    assert abs(corrected.mean() - heritability) < allowed < abs(np.mean(estimates) - heritability)


def test_a_random_sample_needs_no_correction():
    shares = np.linspace(0, 1, 23)
    np.testing.assert_allclose(population_share(shares, 0.03, 0.03), shares, atol=1e-3)


def test_refusals(binary, monkeypatch):
    with pytest.raises(bl.InputError, match=r"--prevalence .* is quantitative"):
        bl.fit(replace(binary, case=None), prevalence=0.1)
    with pytest.raises(bl.InputError, match=r"--prevalence .* but it is 5"):
        bl.fit(binary, prevalence=5)
    monkeypatch.setattr(limits, "MOST_STORED_BYTES", 4 * 80 * 8 * 99)
    with pytest.raises(bl.InputError, match="every sample's liability"):
        bl.fit(model_of(binary), draws=100)


def test_wide_draws_are_thinned_sooner_and_a_run_carries_on(binary, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "BLOCK", 10)
    monkeypatch.setattr(sampling, "_KEPT_BYTES", 4 * 700 * 30)  # 80 liabilities and a few calls
    looks = []

    def converged(verdict):
        looks.append(verdict.draws)
        return json.loads((tmp_path / "checkpoint.json").read_text())["position"]["stride"] > 2

    monkeypatch.setattr(Verdict, "converged", property(converged))
    stops = [lambda at: at.length > 10, lambda at: at.stride > 1]
    result = fit_in_pieces(monkeypatch, tmp_path, stops, lambda: model_of(binary), tune=20)
    assert max(looks) == 30 and bl.summary(result)["settings"]["thinning"] == 4
    verdicts = iter([False, False])
    monkeypatch.setattr(Verdict, "converged", property(lambda _: next(verdicts, True)))
    assert_same_draws(result, bl.fit(model_of(binary), tune=20))


@pytest.mark.slow
def test_pymc_samples_and_predicts(binary):
    with model_of(binary):
        settings = {"chains": 2, "cores": 1, "tune": 30, "compute_convergence_checks": False}
        result = bl.summarize(pm.sample(100, random_seed=1, **settings), prevalence=0.3)
        before = pm.sample_prior_predictive(50, random_seed=1)["prior_predictive"]["y"]
        after = pm.sample_posterior_predictive(bl.model_draws(result), random_seed=1)
    posterior, after = result.posterior, after["posterior_predictive"]["y"]
    assert "y_liability" not in posterior
    np.testing.assert_allclose(
        posterior["heritability_population"], posterior["heritability"], atol=1e-3
    )
    for drawn in before, after:
        assert set(np.unique(drawn)) == {0, 1} and abs(drawn.mean() - 0.3) < 0.03
    risks = after.mean(["chain", "draw"])
    assert np.corrcoef(risks, calls_of(binary)[:, 1])[0, 1] > 0.8


def test_the_prior_leaves_the_covariates_their_share_of_the_liability():
    rng = np.random.default_rng(0)
    covariate, noise = rng.normal(size=(2, 20_000))
    copies, cases = rng.binomial(2, 0.3, (20_000, 2)), covariate + noise > 1.2
    prior = bl.prior_implications(model_of(bl.Cohort.from_arrays(copies, 1 * cases, covariate)), 20)
    left = prior["heritability"].sum() / prior["heritability_adjusted"].sum()
    assert left == pytest.approx(0.5, abs=0.05)  # On the scale of 0 and 1 it is 0.76.
