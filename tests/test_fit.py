"""`fit`, from a cohort to its answers."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xarray as xr
from oracle import Z, calls_of, standard_error

import bayesloci as bl
from bayesloci.cli import main

MICE = Path(__file__).parents[2] / "shared" / "data" / "mouse" / "mouse_hs1940"


@pytest.fixture(scope="module")
def simulation():
    return bl.simulate(800, 1500, loci=4, types=["A", "H"], covariates=2, seed=4)


@pytest.fixture(scope="module")
def result(simulation):
    return bl.fit(simulation.cohort, progress=False)


def test_it_converges_on_the_planted_loci(simulation, result):
    found, variants = bl.summary(result), bl.table(result, "variants")
    assert found["converged"]
    assert found["heritability"]["lower"] < 0.5 < found["heritability"]["upper"]
    strong = simulation.truth.filter(pl.col("variance_explained") > 0.05)
    assert set(strong["type"]) == {"A", "H"}
    assert set(strong["variant_id"]) <= set(bl.table(result, "credible_sets")["variant_id"])
    for locus in strong.join(variants, on="variant_id").iter_rows(named=True):
        share = locus["probability_AH"] / locus["pip"]
        assert share > 0.95 if locus["type"] == "H" else share < 0.8


def test_the_regions_of_the_strong_loci_are_declared(simulation, result):
    found, regions = bl.summary(result)["bayes_error"], bl.table(result, "regions")
    declared = regions.filter("declared")
    assert regions["declared"].equals(regions["probability"] >= found["threshold"])
    assert found["declared"] == len(declared) <= len(simulation.truth)
    assert found["pfdr"] == pytest.approx(1 - declared["probability"].mean())
    strong = simulation.truth.filter(pl.col("variance_explained") > 0.05)
    inside = pl.col("base_pair_location").is_between("start", "end")
    assert len(strong.join(declared, on="chromosome").filter(inside)) == len(strong)


def test_heritability_is_that_of_the_stored_effects(simulation, result):
    cohort, calls = simulation.cohort, calls_of(simulation.cohort)
    variant_of_row = dict(zip(cohort.variants["row"], range(cohort.variant_count), strict=True))
    ratios = []
    for draw in range(400):
        drawn = result["posterior"].isel(chain=1, draw=draw)
        effects = np.pad(result["slots"]["effect"][1, draw].to_numpy(), ((0, 0), (1, 0)))
        copies = calls[:, [variant_of_row[row] for row in drawn["loci"].to_numpy() if row >= 0]]
        genetic = sum(effect[column] for effect, column in zip(effects, copies.T, strict=False))
        noise, left = float(drawn["residual_variance"]), cohort.residualise(genetic.astype(float))
        assert drawn["model_size"] == copies.shape[1]
        whole = left.var(ddof=1) + noise
        assert float(drawn["heritability_adjusted"]) == pytest.approx(
            left.var(ddof=1) / whole, rel=1e-5
        )
        for name, values, counts in (
            ("heritability", genetic - genetic.mean(), copies - copies.mean(axis=0)),
            ("heritability_adjusted", left, cohort.residualise(copies)),
        ):
            share = (counts @ np.linalg.lstsq(counts, values)[0]).var() / values.var()
            parts = [
                float(drawn[f"{name}_{part}"] / drawn[name]) for part in ("additive", "dominance")
            ]
            assert parts == pytest.approx([share, 1 - share], abs=1e-4)
        # The covariates' effects are not stored, but their variance has a known mean.
        rest = cohort.trait - genetic
        expected = (rest - cohort.residualise(rest)).var(ddof=1) + 2 * noise / (len(rest) - 1)
        ratios.append(
            (genetic.var(ddof=1) * (1 / float(drawn["heritability"]) - 1) - noise) / expected
        )
    assert np.mean(ratios) == pytest.approx(1, abs=Z * standard_error(ratios))


@pytest.mark.parametrize("seed", range(3))
def test_a_permuted_trait_gives_no_finding(simulation, seed):
    permuted = np.random.default_rng(seed).permutation(simulation.cohort.trait)
    result = bl.fit(simulation.cohort.with_trait(permuted), progress=False)
    assert bl.table(result, "regions")["probability"].max() < 0.9
    assert bl.table(result, "credible_sets").is_empty()
    assert bl.summary(result)["heritability"]["mean"] < 0.03


def test_draws_depend_on_the_seed_and_chain_alone(simulation):
    def run(**settings):
        return bl.fit(simulation.cohort, draws=30, tune=40, progress=False, **settings)

    two = run(seed=1, chains=2, threads=2)
    assert two["variants"].equals(run(seed=1, chains=2, threads=1)["variants"])
    sizes = two["posterior"]["heritability"]
    assert sizes.equals(run(seed=1, chains=3, threads=2)["posterior"]["heritability"][:2])
    assert not sizes.equals(run(seed=2, chains=2)["posterior"]["heritability"])


def test_the_command_writes_every_result(tmp_path, capsys):
    bl.simulate(300, 400, loci=2, covariates=1, seed=1, prefix=tmp_path / "c")
    data = ["--bfile", f"{tmp_path}/c", "--covar", f"{tmp_path}/c.covar"]
    with pytest.raises(SystemExit, match="0"):
        main(["fit", *data, "--types", "pseudo", "--out", f"{tmp_path}/r"])
    assert "Converged" in capsys.readouterr().out
    found = json.loads((tmp_path / "r" / "summary.json").read_text())
    variants = pl.read_csv(tmp_path / "r" / "variants.tsv", separator="\t", null_values="NA")
    assert (found["samples"], found["variants"], found["converged"]) == (300, len(variants), True)
    posterior = xr.load_datatree(tmp_path / "r" / "posterior.nc")["posterior"]
    assert posterior["loci"].dims == ("chain", "draw", "slot")
    best = variants.sort("pip").row(-1, named=True)
    assert (tmp_path / "c.bim").read_text().splitlines()[best["row"]].split()[1] == best[
        "variant_id"
    ]
    share = float((posterior["loci"] == best["row"]).any("slot").mean())
    assert share == pytest.approx(best["pip"], abs=Z * best["pip_error"] + 1e-3)
    assert bl.table(bl.load(tmp_path / "r"), "variants")["variant_id"].equals(
        variants["variant_id"]
    )


@pytest.mark.skipif(not MICE.with_suffix(".bed").exists(), reason="needs the mouse data")
def test_the_mice_have_their_signal_on_chromosome_17():
    cohort = bl.read_plink(MICE)
    result = bl.fit(cohort, chains=2, tune=60, draws=60, progress=False)
    variants = bl.table(result, "variants")
    explained = (
        pl.col("beta") ** 2
        * pl.col("effect_allele_frequency")
        * (1 - pl.col("effect_allele_frequency"))
    )
    assert variants.sort(explained)["chromosome"][-1] == "17"
