"""`bayesloci predict`: files in, files out."""

import json
from copy import deepcopy
from dataclasses import replace
from functools import partial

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
from bayesloci.data.new_covariates import check_like_fitted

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
    with pytest.raises(bl.InputError, match=r"'-999.0' stands far"):
        predicted(result, new, age=[-999.0, *AGE[1:]])
    with pytest.raises(bl.InputError, match="line 2: 'old' is not a number"):
        predicted(result, new, age=["old", *AGE[1:]])
    with pytest.raises(bl.InputError, match="lacks the fit's covariates batch"):
        bl.predict(result, new.write(), covar=new.table("covar.tsv", age=AGE))


def test_nothing_in_common_is_refused_with_both_sides(result, new):
    new.bim = [[row[0], f"other{row[1]}", 0, row[3] + 7, *row[4:]] for row in new.bim]
    with pytest.raises(bl.InputError, match=r"No variant.*60 absent.*rs0 at.*otherrs0 at.*build"):
        predicted(result, new, max_absent=1)


def test_another_build_gives_the_same_predictions_by_id(result, new):
    expected = predicted(result, new).predictions
    for row in new.bim:
        row[3] += 100  # Its neighbour's place.
    found = predicted(result, new)
    assert_frame_equal(found.predictions, expected)
    assert "another genome build" in found.summary["cautions"][-1]


def test_a_deletion_is_not_scored_as_the_fits_insertion(new):
    new.bim[5][4:], new.bim[-1][0] = ["TG", "T"], "1"
    calls = np.array(["0/0", "0/1", "1/1", "./."])[new.copies.T]
    cohort = bl.read_vcf(write_vcf(new, calls, "GT"), pheno=new.table("y.tsv", y=new.trait))
    result = bl.fit(cohort, structure="none", draws=50, tune=50, progress=False)
    assert bl.predict(result, vcf=write_vcf(new, calls, "GT")).summary["matches"]["mismatch"] == 0
    new.bim[5][4:] = ["T", "TG"]
    weights = bl.predict(result, vcf=write_vcf(new, calls, "GT"), max_absent=1).weights
    assert weights.filter(match="mismatch")["variant_id"].to_list() == ["rs5"]


@pytest.mark.parametrize("words", [["1", "2"], ["M", "F"], ["male", "female"]])
def test_sex_comes_from_the_covariates_where_the_genotypes_lack_it(result, new, words):
    expected = predicted(result, new).predictions
    unclear = new.table("unclear.tsv", batch=BATCH, age=AGE, sex=SEX)
    assert_frame_equal(bl.predict(result, new.write(), covar=unclear).predictions, expected)
    for row in new.fam:
        row[4] = "0"
    covar = new.table("covar.tsv", batch=BATCH, age=AGE, Sex=np.take(words, SEX))
    assert_frame_equal(bl.predict(result, new.write(), covar=covar).predictions, expected)
    with pytest.raises(bl.InputError, match="'0' does not say which sex"):
        bl.predict(result, new.write(), covar=unclear)


@pytest.mark.parametrize("age", [AGE * 12, AGE / 100, (AGE - AGE.mean()) / AGE.std(), 2020 - AGE])
def test_a_covariate_in_another_unit_is_refused_unless_accepted(result, new, age):
    with pytest.raises(bl.InputError, match=r"covariate age had the mean 4\d.*--extrapolate"):
        predicted(result, new, age=age)
    assert len(predicted(result, new, age=age, extrapolate=True).predictions) == SAMPLES


def test_only_a_recoding_of_two_groups_is_refused():
    fitted = np.random.default_rng(0).integers(1, 3, 500)
    for values in ([1, 2], [1], [2, np.nan]):
        check_like_fitted("sex", np.array(values, float), fitted.mean(), fitted.var())
    with pytest.raises(bl.InputError, match="coded 1 and 2, but the new samples have 0, 1"):
        check_like_fitted("sex", fitted - 1.0, fitted.mean(), fitted.var())


@pytest.mark.parametrize("samples", [1, 5, 30, 500])
def test_new_samples_like_the_old_are_not_refused(samples):
    rng = np.random.default_rng(samples)
    for draw in (rng.standard_normal, rng.standard_exponential, partial(rng.lognormal, 0, 0.7)):
        fitted = draw(1000)
        for _ in range(100):
            check_like_fitted("x", draw(samples), fitted.mean(), fitted.var())
    check_like_fitted("age", rng.normal(45, 0.3, samples), 57.0, 64.0)  # a birth cohort


def test_other_results_and_folders_are_refused(fitted, result, new, capsys):
    with pytest.raises(bl.InputError, match="result of a cross"):
        bl.predict(xr.DataTree.from_dict({"profile": xr.Dataset()}), new.write())
    with pytest.raises(bl.InputError, match="from_arrays"):
        bl.predict(result, new.copies)
    with pytest.raises(SystemExit, match="2"):
        main(["predict", str(fitted), "--out", str(fitted), "--overwrite"])
    assert "another command" in capsys.readouterr().err
