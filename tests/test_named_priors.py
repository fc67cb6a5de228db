"""The named priors, their annotations, and choosing a prior on the command line."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest
from oracle import Z, calls_of
from scipy import stats

import bayesloci as bl
from bayesloci.cli import main
from bayesloci.models.priors import PRIORS
from bayesloci.samplers.graph import evaluate, find_declaration

COHORT = bl.simulate(200, 300, loci=2, seed=1).cohort
IDS = COHORT.variants["variant_id"].to_list()
CODING, SCORE = np.arange(len(IDS)) % 5 == 0, np.sqrt(np.arange(len(IDS)))


def own_variances(model):
    law = find_declaration(model).variances.owner.inputs[0]
    return pm.draw(law, 2000, random_seed=1, mode="FAST_COMPILE")[:, 0]


@pytest.mark.parametrize(
    ("prior", "settings", "slab"),
    [
        (bl.laplace, {}, stats.laplace(scale=0.5**0.5)),
        (bl.student_t, {"freedom": 3}, stats.t(3, scale=3**-0.5)),
    ],
)
def test_a_slab_has_its_shape_and_unit_variance(prior, settings, slab):
    variances = own_variances(prior(COHORT, slots=2, **settings))
    effects = np.random.default_rng(0).normal(0, np.sqrt(variances))
    assert slab.var() == pytest.approx(1)
    assert stats.kstest(effects, slab.cdf).pvalue > 1e-4


def test_the_classes_of_bayes_r_are_tenfold_apart_and_average_one():
    variances = own_variances(bl.bayes_r(COHORT, slots=2))
    assert np.unique(variances) / variances.min() == pytest.approx([1, 10, 100])
    assert variances.mean() == pytest.approx(1, abs=Z * stats.sem(variances))


def test_guan_stephens_expects_the_heritability_whatever_the_number_of_loci():
    model = bl.guan_stephens(COHORT, types=["A"], expected_loci=8, heritability=0.4)
    drawn = bl.prior_implications(model, 3000).isel(chain=0)
    sizes, shares = drawn["model_size"].to_numpy(), drawn["heritability_adjusted"].to_numpy()
    assert sizes.mean() == pytest.approx(8, abs=Z * stats.sem(sizes))
    rng, variances, expected = np.random.default_rng(0), calls_of(COHORT).var(axis=0), []
    for size in sizes[sizes > 0]:
        share, chosen = rng.beta(1, 1.5), rng.choice(variances, size, replace=False)
        genetic = share / (1 - share) * np.average(rng.normal(size=size) ** 2, weights=chosen)
        expected.append(genetic / (1 + genetic))
    assert stats.ks_2samp(shares[sizes > 0], expected).pvalue > 1e-4


def test_the_frequency_exponent_moves_variance_between_loci_and_keeps_the_total():
    model = bl.frequency_dependent(COHORT, types=["A"])
    scale, calls = find_declaration(model).trait_parameters.variant_scale, calls_of(COHORT)
    variance = evaluate([scale], {model["frequency_exponent"]: -0.8})[0] ** 2
    ratio = variance / (calls.mean(axis=0) * (1 - calls.mean(axis=0) / 2)) ** -0.8
    assert ratio == pytest.approx(ratio[0])
    assert np.average(variance, weights=calls.var(axis=0)) == pytest.approx(1)


@pytest.mark.slow
def test_a_planted_enrichment_is_recovered():
    rng = np.random.default_rng(5)
    copies = rng.binomial(2, rng.uniform(0.2, 0.5, 1500), (1000, 1500))
    marks = {"planted": rng.random(1500) < 0.1, "idle": rng.random(1500) < 0.3}
    causal = np.zeros(1500, bool)
    for marked in (True, False):  # As many loci among the marked tenth as among all the rest.
        causal[rng.choice(np.flatnonzero(marks["planted"] == marked), 14, replace=False)] = True
    others = np.bincount(marks["planted"]) - 14
    planted = np.log(others[0] / others[1])
    trait = copies[:, causal] @ rng.choice([-0.4, 0.4], causal.sum()) + rng.normal(size=1000)
    cohort = bl.Cohort.from_arrays(copies, trait)
    result = bl.fit(
        cohort,
        prior="annotated",
        annotations=marks,
        types=["A"],
        draws=200,
        tune=100,
        progress=False,
    )
    bounds = result["posterior"]["enrichment"].quantile([0.025, 0.975], ["chain", "draw"])
    assert 1 < bounds.sel(annotation="planted")[0] < planted < bounds.sel(annotation="planted")[1]
    assert bounds.sel(annotation="idle")[0] < 0 < bounds.sel(annotation="idle")[1]


def test_annotations_are_joined_by_id_from_any_table(tmp_path):
    expected = pl.DataFrame({"coding": CODING.astype(float), "score": SCORE})
    frame = pl.DataFrame({"CHR": 1, "BP": range(len(IDS)), "SNP": IDS, "base": 1, "coding": CODING})
    frame = frame.with_columns(score=SCORE).reverse()
    frame = pl.concat([frame, frame.head(1).with_columns(SNP=pl.lit("other"), score=None)])
    frame.write_csv(tmp_path / "a.csv")
    indexed = pd.DataFrame({"coding": CODING, "score": SCORE}, index=IDS)[::-1]
    for table in (tmp_path / "a.csv", frame, indexed, {"coding": CODING, "score": SCORE}):
        assert bl.read_annotations(table, COHORT).equals(expected)
    assert np.array_equal(bl.read_annotations(np.c_[CODING, SCORE], COHORT), expected)


LINES = [f"{name}\t{int(mark)}" for name, mark in zip(IDS, CODING, strict=True)]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (LINES, "no column of IDs"),
        (["ID\tcoding", *LINES[1:]], f"no row for 1 of .*{IDS[0]}"),
        (["ID\tcoding", LINES[3], *LINES], "line 6: .* is repeated"),
        (["ID\tcoding", f"{IDS[0]}\tNA", *LINES[1:]], "coding, line 2: 'NA' is not a number"),
        (["ID\tcoding", *(f"{name}\t1" for name in IDS)], "no annotation that differs"),
    ],
)
def test_bad_annotations_are_refused(tmp_path, lines, message):
    (tmp_path / "a.tsv").write_text("\n".join(lines))
    with pytest.raises(bl.InputError, match=f"a.tsv.*{message}"):
        bl.annotated(COHORT, annotations=tmp_path / "a.tsv")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior": "cauchy"}, "Choose among peltola, student_t"),
        ({"annotations": SCORE}, "--prior annotated"),
        ({"prior": "annotated"}, "--annotations FILE"),
        ({"prior": "annotated", "annotations": SCORE[1:]}, "no column of IDs"),
        ({"prior": "student_t", "freedom": 2}, "must exceed 2"),
        ({"prior": "guan_stephens", "pseudo": True}, "neither `pseudo`"),
        ({"prior": "guan_stephens", "expected_loci": 200}, "cannot expect 200 loci"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(bl.InputError, match=message):
        bl.fit(COHORT, **settings)


@pytest.fixture
def command(tmp_path, capsys):
    """Run `bayesloci fit` on the cohort, and give its exit code and its messages."""
    bl.simulate(200, 300, loci=2, seed=1, prefix=tmp_path / "c")

    def run(*flags):
        short = ["--draws", "20", "--tune", "20", "--no-report", "--maf", "0"]
        with pytest.raises(SystemExit) as ended:
            main(["fit", "--bfile", f"{tmp_path}/c", "--out", f"{tmp_path}/r", *short, *flags])
        return ended.value.code, capsys.readouterr().err

    return run


def test_every_prior_is_public_and_in_the_help(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    text = capsys.readouterr().out
    assert all(name in text and getattr(bl, name) is prior for name, prior in PRIORS.items())


def test_the_command_records_and_logs_a_named_prior(command, tmp_path):
    (tmp_path / "a.tsv").write_text("\n".join(["variant_id\tcoding", *LINES]))
    flags = ["--prior", "annotated", "--annotations", f"{tmp_path}/a.tsv", "--expected-loci", "4"]
    code, log = command(*flags)
    prior = json.loads((tmp_path / "r" / "summary.json").read_text())["prior"]
    chosen = prior["hyperparameters"]
    assert (code, prior["name"], chosen["expected_loci"]) == (0, "annotated", 4)
    scale = 2 * chosen["effect_variance_scale"]
    assert prior["distributions"]["effect_variance"] == f"InverseGamma(2, {scale:.6g})"
    assert "Prior: annotated; annotations coding" in log
    assert "enrichment ~ Normal(0, 2)" in log


MODEL = """import bayesloci as bl, pymc as pm

def model(cohort):
    with pm.Model() as mine:
        loci = bl.Loci("loci", cohort, size=pm.DiscreteUniform.dist(3, 3))
        bl.Trait("y", loci, effect_scale=pm.HalfNormal("scale"))
    return mine
"""


def test_the_command_runs_a_model_file(command, tmp_path):
    (tmp_path / "mine.py").write_text(MODEL)
    assert "cannot take ['types']" in command("--model", f"{tmp_path}/mine.py", "--types", "A")[1]
    assert command("--model", f"{tmp_path}/mine.py")[0] == 0
    result = bl.load(tmp_path / "r")
    assert (result["posterior"]["model_size"] == 3).all()
    assert bl.summary(result)["prior"]["distributions"]["size"] == "DiscreteUniform(3, 3)"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("as mine:", "as mine", "mine.py, line 4: expected ':'"),
        ("pm.HalfNormal", "HalfNormal", "mine.py, line 6: NameError"),
        ("DiscreteUniform", "Uniform", "mine.py, line 5: `size` must be a discrete"),
        ('HalfNormal("scale")', "HalfNormal.dist()", "mine.py: `effect_scale` depends on"),
        ("return mine", "pass", "returns a pm.Model"),
        ("def model", "def other", "must define a function `model(cohort)`"),
    ],
)
def test_a_mistake_in_a_model_file_gets_a_short_message(command, tmp_path, old, new, message):
    (tmp_path / "mine.py").write_text(MODEL.replace(old, new))
    code, log = command("--model", f"{tmp_path}/mine.py")
    assert (code, message in log, "Traceback" in log) == (2, True, False)
