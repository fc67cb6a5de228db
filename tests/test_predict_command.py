"""`bayesloci predict`: files in, files out."""

import json
import shutil
import subprocess
from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import xarray as xr
from filesets import SmallStudy
from imputed_files import blurred, gp_cells, write_vcf
from polars.testing import assert_frame_equal

import bayesloci as bl
from bayesloci.analysis.prediction import scoring
from bayesloci.cli import main

SAMPLES, VARIANTS = 200, 60
AGE = np.random.default_rng(0).uniform(20, 70, SAMPLES).round(1)
BATCH = np.array(["north", "south", "west"])[np.arange(SAMPLES) % 3]
SEX = np.arange(SAMPLES) % 2


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    study = SmallStudy.make(tmp_path_factory.mktemp("training"), SAMPLES, VARIANTS)
    study.copies[:, 5] = 2 - study.copies[:, 5]  # A1 is the major allele.
    study.bim[7][4:], study.bim[-1][0] = ["A", "T"], "X"
    loci = 2.0 * (study.copies[:, 3] == 1) + study.copies[:, 5] + study.copies[:, 7]
    study.trait = study.trait / 2 + loci + AGE / 10 + 2 * (BATCH == "south") + 3 * SEX
    study.copies[np.random.default_rng(1).random(study.copies.shape) < 0.01] = -1
    return study


@pytest.fixture(scope="module")
def fitted(training):
    """The folder of a fit whose genotypes are gone."""
    pheno = training.table("pheno.tsv", y=training.trait)
    cohort = training.read(pheno=pheno, covar=training.table("covar.tsv", age=AGE, batch=BATCH))
    result = bl.fit(cohort, structure="polygenic", draws=50, tune=50, threads=1, progress=False)
    bl.save(result, training.folder / "fit")
    training.path("bed").unlink()
    return training.folder / "fit"


@pytest.fixture(scope="module")
def result(fitted):
    return bl.load(fitted)


@pytest.fixture
def new(training, tmp_path):
    return replace(deepcopy(training), folder=tmp_path)


def predicted(result, study, age=AGE, batch=BATCH, **options):
    covar = study.table("covar.tsv", batch=batch, unused=SEX, Age=age)
    return bl.predict(result, study.write(), covar=covar, **options)


def swap(study, variants):
    for at in variants:
        study.bim[at][4:] = study.bim[at][:3:-1]
        study.copies[:, at] = np.where(study.copies[:, at] < 0, -1, 2 - study.copies[:, at])


def flip(study, variants):
    for at in variants:
        study.bim[at][4:] = ["TGCA"["ACGT".index(base)] for base in study.bim[at][4:]]


def run(fitted, study, *more):
    covar, out = study.table("covar.tsv", age=AGE, batch=BATCH), study.folder / "out"
    words = ["predict", fitted, "--bfile", study.write(), "--covar", covar, "--out", out, *more]
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, words)))
    return stopped.value.code, out


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


def test_the_exported_weights_reproduce_the_predictions(fitted, new):
    swap(new, range(0, VARIANTS, 2))
    new.bim[20][3] += 1
    code, out = run(fitted, new)
    summary, found = json.loads((out / "summary.json").read_text()), read(out / "predictions.tsv")
    assert code == 0
    assert found["FID", "IID"].rows() == [tuple(row[:2]) for row in new.fam]
    assert (summary["variants"], summary["matches"]["absent"]) == (VARIANTS - 1, 1)
    assert "1 absent" in (out / "run.log").read_text()

    genetic = np.zeros(SAMPLES)
    for row in read(out / "weights.tsv").drop_nulls("matched_id").iter_rows(named=True):
        calls = new.copies[:, (at := int(row["matched_id"][2:]))]
        copies = calls if new.bim[at][4] == row["matched_allele"] else 2 - calls
        value = (row["additive"] + row["polygenic"]) * (copies - 2 * row["effect_allele_frequency"])
        value += row["dominance"] * ((copies == 1) - row["heterozygosity"])
        genetic += value * (calls >= 0)
    given = {"age": AGE, "batch=south": BATCH == "south", "batch=west": BATCH == "west"}
    given["fam_sex=female"] = SEX
    effects = read(out / "covariate_weights.tsv")
    fixed = sum(effect * (given[name] - mean) for name, mean, effect, _ in effects.rows())
    np.testing.assert_allclose(found["genetic_value"], genetic, atol=1e-4)
    np.testing.assert_allclose(found["prediction"], summary["intercept"] + fixed + genetic, 1e-4)
    assert (
        np.abs(effects["effect"].to_numpy() - [0.1, 2, 0, 3]) < 4 * effects["effect_sd"].to_numpy()
    ).all()
    assert np.std(found["prediction"].to_numpy() - new.trait) < 0.6


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_plink_gives_the_additive_score(fitted, new):
    new.copies[new.copies < 0] = 0
    new.copies[:, -1] = 2 * (new.copies[:, -1] > 0)  # Males have no heterozygous calls on X.
    swap(new, range(0, VARIANTS, 3))
    flip(new, range(VARIANTS))
    for row in new.bim:
        row[1] = row[1].replace("rs", "id")
    _, out = run(fitted, new)
    command = ["plink2", "--bfile", new.prefix, "--score", out / "additive_weights.tsv", "header"]
    command += ["cols=+scoresums", "--out", out / "plink", "--threads", "1", "--memory", "640"]
    subprocess.run(command, check=True, capture_output=True)
    scores = read(out / "plink.sscore")["SCORE1_SUM"].to_numpy()

    # The genetic value, less what is not linear in the allele counts.
    additive = read(out / "predictions.tsv")["genetic_value"].to_numpy().copy()
    for row in read(out / "weights.tsv").iter_rows(named=True):
        calls = new.copies[:, (at := int(row["matched_id"][2:]))]
        copies = calls if new.bim[at][4] == row["matched_allele"] else 2 - calls
        share = row["average_effect"] - row["additive"] - row["polygenic"]
        additive -= row["dominance"] * (calls == 1) - share * copies
    assert np.ptp(scores - additive) < 1e-3 < 1 < scores.std() * 2


def test_an_average_effect_is_the_slope_in_the_training_samples(result, new):
    row = predicted(result, new).weights.row(by_predicate=pl.col("variant_id") == "rs3", named=True)
    copies = new.copies[new.copies[:, 3] >= 0, 3]
    values = (row["additive"] + row["polygenic"]) * copies + row["dominance"] * (copies == 1)
    assert row["dominance"] == pytest.approx(2, abs=0.4)
    assert row["average_effect"] == pytest.approx(np.polyfit(copies, values, 1)[0])


def test_order_swaps_strand_and_names_change_nothing(result, new):
    expected = predicted(result, new)
    swap(new, range(1, VARIANTS, 2))
    flip(new, range(VARIANTS))
    new.bim = [[f"chr{row[0]}", ".", *row[2:]] for row in new.bim[::-1]]
    new.copies = new.copies[:, ::-1]
    found = predicted(result, new, threads=2)
    assert_frame_equal(found.predictions, expected.predictions)
    assert found.summary["matches"]["same"] == found.summary["matches"]["swapped"] == 0


def test_one_sample_gets_what_it_gets_among_many(result, new):
    expected = predicted(result, new).predictions[:1]
    new.fam, new.copies = new.fam[:1], new.copies[:1]
    for row, copies in zip(new.bim, new.copies[0], strict=True):
        row[4:] = ["0" if copies == 0 else row[4], "0" if copies == 2 else row[5]]
    covar = new.table("covar.tsv", age=AGE[:1], batch=BATCH[:1])
    assert_frame_equal(bl.predict(result, new.write(), covar=covar).predictions, expected)


def test_small_blocks_give_the_same(result, new, monkeypatch):
    expected = predicted(result, new).predictions
    monkeypatch.setattr(scoring, "_BLOCK_SAMPLES", 70)
    monkeypatch.setattr(scoring, "_BLOCK_VARIANTS", 7)
    assert_frame_equal(predicted(result, new).predictions, expected)


def test_an_uncertain_call_is_the_average_of_its_genotypes(result, new, monkeypatch):
    monkeypatch.setattr(scoring, "_BLOCK_SAMPLES", 70)
    swap(new, [3])
    uncertain = np.zeros(new.copies.shape, bool)
    uncertain[::2, 3] = True
    new.copies[:, 3] = np.maximum(new.copies[:, 3], 0)
    chances, hard = blurred(new.copies, uncertain), predicted(result, new).predictions
    found = bl.predict(
        result, vcf=write_vcf(new, gp_cells(chances), "GP"), max_absent=1
    ).predictions
    expected = 0
    for copies in range(3):
        new.copies[:, 3] = copies
        values = predicted(result, new).predictions["genetic_value"].to_numpy()
        expected += chances[3, :, copies] * values
    np.testing.assert_allclose(found["genetic_value"], expected, atol=1e-3)
    np.testing.assert_array_equal(
        found["missing_share"] > hard["missing_share"] + 1e-9, uncertain[:, 3]
    )


def test_a_lost_locus_is_refused_unless_accepted(result, new):
    whole = predicted(result, new).predictions
    new.bim[3][3] += 1
    flip(new, range(10, 30))
    with pytest.raises(bl.InputError, match=r"lost: rs3, rs7.*genome build.*--max-absent"):
        predicted(result, new)
    found = predicted(result, new, max_absent=1)
    assert found.summary["matches"]["ambiguous"] == found.summary["matches"]["absent"] == 1
    assert any("missing_share" in caution for caution in found.summary["cautions"])
    new.copies[:, [3, 7]] = -1
    new.bim[3][3] -= 1
    flip(new, range(10, 30))
    assert_frame_equal(predicted(result, new, max_absent=1).predictions, found.predictions)
    width = pl.col("genetic_upper") - pl.col("genetic_lower")
    assert found.predictions.select(width).mean().item() > 2 * whole.select(width).mean().item()


def test_a_palindrome_alone_on_the_other_strand_is_noticed(result, new):
    flip(new, [7])
    weights = predicted(result, new, max_absent=1).weights
    assert weights.filter(match="ambiguous")["variant_id"].to_list() == ["rs7"]


def test_unknown_covariates_take_their_means_with_a_caution(result, new):
    found, known = bl.predict(result, new.write()), predicted(result, new)
    assert found.summary["samples_lacking_covariates"] == SAMPLES
    assert "age, batch=south" in found.summary["cautions"][-1]
    assert found.predictions["genetic_value"].equals(known.predictions["genetic_value"])
    assert found.predictions["prediction"].mean() == pytest.approx(
        known.predictions["prediction"].mean()
    )
    blank = predicted(result, new, age=["NA"] * SAMPLES, batch=["NA"] * SAMPLES)
    assert_frame_equal(blank.predictions, found.predictions)


def test_bad_covariates_are_refused(result, new):
    with pytest.raises(bl.InputError, match=r"line 2: 'east' is not among.*north, south, west"):
        predicted(result, new, batch=np.where(BATCH == "north", "east", BATCH))
    with pytest.raises(bl.InputError, match="line 2: 'old' is not a number"):
        predicted(result, new, age=["old", *AGE[1:]])
    with pytest.raises(bl.InputError, match="lacks the fit's covariates batch"):
        bl.predict(result, new.write(), covar=new.table("covar.tsv", age=AGE))


def test_other_results_and_folders_are_refused(fitted, result, new, capsys):
    with pytest.raises(bl.InputError, match="result of a cross"):
        bl.predict(xr.DataTree.from_dict({"profile": xr.Dataset()}), new.write())
    with pytest.raises(bl.InputError, match="from_arrays"):
        bl.predict(result, new.copies)
    with pytest.raises(SystemExit, match="2"):
        main(["predict", str(fitted), "--out", str(fitted), "--overwrite"])
    assert "another command" in capsys.readouterr().err
