"""How a study is written down changes neither `fit`'s answers nor `scan`'s."""

import json
from copy import deepcopy

import numpy as np
import polars as pl
import pytest
from filesets import SmallStudy, write_rows
from oracle import Z

from bayesloci.analysis.convergence import MIN_ESS
from bayesloci.cli import main

SAMPLES, VARIANTS = 200, 24
TWINS, LONE_HOMOZYGOTE, CONSTANT, UNCALLED = [2, 3], 8, 10, 11


def run(command, study, traits, covariates, separator="\t"):
    out, flags = study.folder / command, ["--bfile", study.write(), "--no-report"]
    for name, rows in (("pheno", traits), ("covar", covariates)):
        flags += [f"--{name}", write_rows(study.folder / name, rows, separator)]
    flags += ["--types", "A,AH,R"] * (command == "fit")
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, [command, *flags, "--out", out])))
    name = {"fit": "variants.tsv", "scan": "scan.tsv"}[command]
    return pl.read_csv(out / name, separator="\t", null_values="NA")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = SmallStudy.make(tmp_path_factory.mktemp("clean"), SAMPLES, VARIANTS)
    rng, copies = np.random.default_rng(0), study.copies
    study.age, study.batch = rng.normal(50, 10, SAMPLES), rng.integers(3, size=SAMPLES)
    study.trait += copies[:, 2] + 0.5 * (copies[:, 15] == 1) + study.age / 20 + study.batch
    copies[:, 3], copies[:, CONSTANT], copies[:, UNCALLED] = copies[:, 2], 0, -1
    copies[:, LONE_HOMOZYGOTE] = np.minimum(copies[:, LONE_HOMOZYGOTE], 1)
    copies[0, LONE_HOMOZYGOTE], study.trait[0] = 2, study.trait[0] + 4
    copies[:, 12:][rng.random((SAMPLES, VARIANTS - 12)) < 0.02] = -1
    return study


def clean_tables(study):
    covariates = study.rows(age=study.age, second=study.batch == 1, third=study.batch == 2)
    return study.rows(y=[*study.trait[:-1], "NA"]), covariates


@pytest.fixture(scope="module")
def clean(study):
    return {command: run(command, study, *clean_tables(study)) for command in ("fit", "scan")}


def with_swapped_alleles(study, folder, rng):
    study, swapped = deepcopy(study), rng.random(VARIANTS) < 0.5
    study.folder = folder
    study.copies = np.where(swapped & (study.copies >= 0), 2 - study.copies, study.copies)
    for variant in np.flatnonzero(swapped):
        study.bim[variant][4:] = "G", "A"
    return study


def shuffled(rows, rng):
    return [rows[at] for at in rng.permutation(len(rows))]


def test_swapped_alleles_give_the_very_same_fit(study, clean, tmp_path):
    swapped = with_swapped_alleles(study, tmp_path, np.random.default_rng(0))
    assert run("fit", swapped, *clean_tables(study)).equals(clean["fit"])


@pytest.mark.parametrize("seed", range(2))
def test_order_alleles_units_and_spelling_change_nothing(study, clean, tmp_path, seed):
    rng = np.random.default_rng(seed)
    study = with_swapped_alleles(study, tmp_path, rng)
    unit, years = (-1) ** seed * 10 ** rng.uniform(-20, 20, 2)
    trait = unit * (study.trait + rng.uniform(-1e4, 1e4))
    batch = np.array(["north", "south", "east"])[study.batch]
    age = years * (study.age + 1e4)
    tables = [
        [header, *shuffled(rows, rng)]
        for header, *rows in (
            study.rows(y=[*trait[:-1], "."]),
            study.rows(batch=batch, age=age, one=[1] * SAMPLES, months=12 * study.age),
        )
    ]
    samples, variants = rng.permutation(SAMPLES), rng.permutation(VARIANTS)
    study.fam, study.bim = [study.fam[at] for at in samples], [study.bim[at] for at in variants]
    study.copies = study.copies[samples][:, variants]

    scanned, expected = run("scan", study, *tables, ", "[seed]), clean["scan"]
    assert scanned[:, :6].equals(expected[:, :6])
    scores = pl.col("^(log10_bf|p)_.*$")
    np.testing.assert_allclose(scanned.select(scores), expected.select(scores), 1e-4, 1e-5)
    np.testing.assert_allclose(scanned["beta"] / unit, expected["beta"], 1e-4, 1e-6)

    fitted, expected = run("fit", study, *tables, ", "[seed]), clean["fit"]
    assert fitted[:, :6].equals(expected[:, :6])
    error = np.hypot(fitted["pip_error"], expected["pip_error"]).to_numpy()
    assert (abs(fitted["pip"] - expected["pip"]) <= Z * error + 1e-6).all()
    for effect in ("beta", "beta_dominance"):
        error = expected[f"{effect}_sd"] * (2 / MIN_ESS) ** 0.5
        assert (abs(fitted[effect] / unit - expected[effect]) <= Z * error + 1e-12).all()


def test_identical_snps_share_their_probability_and_a_credible_set(study, clean):
    twins = clean["fit"][TWINS]
    assert abs(twins["pip"][0] - twins["pip"][1]) < Z * twins["pip_error"].sum()
    assert twins["pip"].sum() > 0.99
    sets = pl.read_csv(study.folder / "fit" / "credible_sets.tsv", separator="\t")
    shared = sets.filter(pl.col("variant_id").is_in(twins["variant_id"].to_list()))
    assert len(shared) == 2 and shared["set"].n_unique() == 1


def test_one_extreme_homozygote_is_no_recessive_finding(clean):
    fitted, scanned = (table.row(LONE_HOMOZYGOTE, named=True) for table in clean.values())
    assert fitted["probability_R"] == fitted["probability_AH"] == 0 and fitted["pip"] < 0.5
    assert scanned["log10_bf_recessive"] is None and scanned["best_model"] == "additive"


@pytest.mark.parametrize("command", ["fit", "scan"])
def test_the_log_and_the_summary_account_for_everything(study, clean, command):
    log = (study.folder / command / "run.log").read_text()
    found = json.loads((study.folder / command / "summary.json").read_text())
    assert found["data"]["samples"]["left_out"] == {"with a missing trait": 1}
    assert found["data"]["variants"]["read"] == VARIANTS > len(clean[command]) == found["variants"]
    for reason, count in found["data"]["variants"]["left_out"].items():
        assert f"{count} {reason}" in log
    assert "199 kept of 200 read" in log and "y: quantitative" in log and "Prior: " in log
    assert found["settings"]["seed"] == 0 and "bayesloci" in found["versions"]
    assert set(found["fingerprints"]) >= {"genotypes", "variants", "trait", "covariates"}
