"""`compare_priors` and `bayesloci compare`, as a user meets them."""

import json
import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest

import bayesloci as bl
from bayesloci.cli import main

SHORT = {"chains": 2, "draws": 300, "tune": 50, "progress": False}
OWN_MODEL = """
from pathlib import Path
import bayesloci as bl, pymc as pm

def model(cohort):
    Path(__file__).with_name("ran").touch()
    with pm.Model() as declared:
        bl.Trait("y", bl.Loci("loci", cohort, size=pm.Poisson.dist(4)), effect_scale=0.4)
    return declared
"""


@cache
def simulation(planted):
    return bl.simulate(400, 400, loci=4, types=[planted], seed=2)


@cache
def fitted(planted, types, seed=0):
    return bl.fit(simulation(planted).cohort, types=types, expected_loci=5, seed=seed, **SHORT)


def dominance(planted):
    return bl.compare_priors({"A/AH": fitted(planted, "A,AH"), "A": fitted(planted, "A")})


def test_strong_dominance_favours_its_model():
    found = dominance("H")
    additive = found.predictive.row(1, named=True)
    assert additive["prior"] == "A"
    assert -additive["elpd_diff"] > 2 * additive["dse"]
    assert additive["worse"]
    assert "A predicts worse than A/AH" in repr(found)
    factor = found.bayes_factors.row(0, named=True)
    assert factor["log10_bf"] is None or factor["log10_bf"] < -2


def test_without_dominance_it_is_not_favoured():
    found = dominance("A")
    additive = found.predictive.filter(prior="A").row(0, named=True)
    assert -additive["elpd_diff"] <= 2 * additive["dse"]
    assert found.bayes_factors["log10_bf"][0] > 0


def test_a_region_that_only_one_prior_can_see_changes():
    """At a frequency of a half, a heterozygote's effect has no additive part."""
    rng = np.random.default_rng(0)
    copies = rng.binomial(2, 0.5, (400, 60))
    cohort = bl.Cohort.from_arrays(copies, (copies[:, 7] == 1) + rng.normal(size=400))
    results = {types: bl.fit(cohort, types=types, **SHORT) for types in ("A", "A,AH")}
    found = bl.compare_priors(results)
    changed = found.regions.filter("changed").row(
        by_predicate=pl.col("difference") > 0.5, named=True
    )
    assert changed["lead_variant"] == "variant7"
    assert (changed["prior"], changed["conclusion"]) == ("A,AH", "strong")
    assert "overlap too little" in found.bayes_factors["note"][0]


def test_one_prior_does_not_differ_from_itself():
    found = bl.compare_priors({"one": fitted("A", "A"), "two": fitted("A", "A", seed=1)})
    assert len(found.regions) >= 4
    assert not found.regions["differs"].any()
    assert not found.predictive["worse"].any()
    factor = found.bayes_factors.row(0, named=True)
    assert factor["log10_bf"] == pytest.approx(0, abs=4.5 * factor["error"])


def test_what_cannot_be_compared_is_refused():
    one = fitted("A", "A")
    for results, message in (
        ({"one": one, "other": fitted("H", "A")}, "different data.*trait"),
        ({"one": one}, "two results"),
        ({"one": one, "other": "folder"}, "not a result"),
    ):
        with pytest.raises(bl.InputError, match=message):
            bl.compare_priors(results)


def test_a_result_without_its_model_is_compared_as_far_as_it_can_be():
    copies = {types: pickle.loads(pickle.dumps(fitted("A", types))) for types in ("A", "A,AH")}
    found = bl.compare_priors(copies)
    assert len(found.predictive) == 2
    assert "without its model" in found.bayes_factors["note"][0]
    assert any("cannot be read again" in note for note in found.notes)


def run(*arguments, code=0):
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    assert ended.value.code == code


def test_the_command_rebuilds_named_priors_and_runs_no_file_unasked(tmp_path, capsys):
    bl.simulate(300, 300, loci=2, seed=1, prefix=tmp_path / "c")
    (model := tmp_path / "mine.py").write_text(OWN_MODEL)
    priors = {"few": ["--expected-loci", 3], "own": ["--model", model]}
    for name, flags in priors.items():
        short = ["--chains", 2, "--draws", 200, "--tune", 50, "--no-report"]
        run("fit", "--bfile", tmp_path / "c", *flags, *short, "--out", tmp_path / name)
    (ran := tmp_path / "ran").unlink()

    def compare(*flags):
        out = tmp_path / "out"
        run("compare", *(tmp_path / name for name in priors), *flags, "--out", out, "--overwrite")
        found = json.loads((out / "comparison.json").read_text())
        table = pl.read_csv(out / "comparison_bayes_factors.tsv", separator="\t", null_values="NA")
        return found["notes"], table["log10_bf"].is_not_null().to_list()

    notes, have_factors = compare()
    assert have_factors == [False]
    assert any("not run unasked" in note for note in notes)
    assert not ran.exists()
    assert compare("--model", model)[1] == [True]
    assert "own against few: log10 Bayes factor" in capsys.readouterr().out
    assert "Heritability under “own”" in (tmp_path / "out/report.html").read_text("utf-8")

    bl.simulate(300, 300, loci=2, seed=2, prefix=tmp_path / "c")
    found = bl.compare_priors({name: bl.load(tmp_path / name) for name in priors})
    assert any("has changed since the fit" in note for note in found.notes)
    run("compare", tmp_path / "own", tmp_path / "own", "--out", tmp_path / "twice", code=2)
