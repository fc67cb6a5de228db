"""`bayesloci scan` from files to files, and against plink2."""

import inspect
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import bayesloci as bl
from bayesloci.cli import main
from bayesloci.data.simulate import simulate
from bayesloci.models.scan_prior import MODELS
from bayesloci.scan_command import PriorOptions, scan_command

MICE = Path(__file__).parents[2] / "shared/data/mouse/mouse_hs1940"
needs_plink2 = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("study") / "study"
    simulate(400, 600, loci=2, missing=0.03, covariates=2, seed=1, prefix=prefix)
    return prefix


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["scan", *map(str, arguments)])
    return stopped.value.code


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA", infer_schema_length=None)


def assert_same_to_six_digits(path, table):
    written = read(path).cast(table.schema)
    assert_frame_equal(written, table, rel_tol=6e-6, abs_tol=0)


def test_the_command_writes_what_the_function_returns(study, tmp_path, capsys):
    flags = "--literal-prior --prior-shape 2 --prior-scale 3 --prior-mean 1,0.5,0 --prior-odds 0.01"
    flags += " --prior-precision 2,1,0,1,3,0,0,0,4 --model-weights 1,2,3,4,5"
    flags += " --min-genotype-count 9 --permutations 20 --seed 4"
    assert (
        run("--bfile", study, "--covar", f"{study}.covar", "--out", tmp_path, *flags.split()) == 0
    )
    prior = bl.ScanPrior(
        literal=True,
        shape=2,
        scale=3,
        mean=(1, 0.5, 0),
        precision=[[2, 1, 0], [1, 3, 0], [0, 0, 4]],
        prior_odds=0.01,
        model_weights=(1, 2, 3, 4, 5),
    )
    cohort = bl.read_plink(study, covar=f"{study}.covar")
    result = bl.scan(cohort, prior=prior, min_genotype_count=9, permutations=20, seed=4)

    assert_same_to_six_digits(tmp_path / "scan.tsv", result.table)
    assert_same_to_six_digits(tmp_path / "permutations.tsv", result.permutations.table())
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert {name: summary[name] for name in result.summary} == result.summary
    assert result.summary["top_variants"][0]["variant_id"] in capsys.readouterr().out


def test_the_flags_defaults_are_the_functions():
    for name, value in vars(PriorOptions().prior()).items():
        np.testing.assert_array_equal(value, getattr(bl.ScanPrior(), name))
    flags, arguments = (inspect.signature(one).parameters for one in (scan_command, bl.scan))
    assert flags["min_genotype_count"].default == arguments["min_genotype_count"].default


def test_a_table_of_several_blocks_has_one_header_and_every_row(tmp_path):
    simulate(40, 70_000, seed=2, prefix=tmp_path / "long")
    assert run("--bfile", tmp_path / "long", "--maf", 0, "--out", tmp_path / "out") == 0
    cohort = bl.read_plink(tmp_path / "long", min_frequency=0, keep_uninformative=True)
    assert cohort.variant_count == 70_000
    assert_same_to_six_digits(tmp_path / "out/scan.tsv", bl.scan(cohort).table)


def test_each_of_several_traits_equals_its_own_run(study, tmp_path):
    traits = bl.read_plink(study).samples.with_columns(
        pl.Series(name, np.random.default_rng(seed).normal(size=400))
        for seed, name in enumerate(["a", "b/c", "gaps"])
    )
    traits.with_columns(gaps=pl.when(pl.col("a") < 1).then("gaps")).write_csv(
        tmp_path / "traits.tsv", separator="\t", null_value="NA"
    )
    data = ("--bfile", study, "--pheno", tmp_path / "traits.tsv", "--covar", f"{study}.covar")
    assert run(*data, "--out", tmp_path / "all") == 0
    for name, folder in [("a", "trait-a"), ("b/c", "trait-b%2Fc"), ("gaps", "trait-gaps")]:
        assert run(*data, "--pheno-name", name, "--out", tmp_path / folder) == 0
        together, alone = (
            read(root / folder / "scan.tsv") for root in (tmp_path / "all", tmp_path)
        )
        assert_frame_equal(together, alone)


@pytest.mark.parametrize("flags", [("--prior-mean", "0,x,0"), ("--prior-precision", "1,1")])
def test_a_bad_prior_stops_the_command_before_it_writes(study, tmp_path, capsys, flags):
    assert run("--bfile", study, "--out", tmp_path / "out", *flags) == 2
    assert flags[0].removeprefix("--prior-") in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_command_imports_no_modelling_library(study, tmp_path):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    program += "from bayesloci.cli import main; main()"
    command = [sys.executable, "-c", program, "scan", "--bfile", study, "--out", tmp_path]
    modules = set(
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    )
    assert "numba" in modules
    assert not modules & {"pymc", "pytensor", "arviz", "xarray", "pandas", "scipy.stats"}


def assert_matches_plink2(table, rank, folder, *data):
    """plink2 prints six digits, and counts the allele that is minor in the whole file."""
    tests = dict(zip(MODELS, ["GENO_2DF", "ADD", "DOM", "REC"], strict=False))
    for model, test in tests.items():
        modifiers = ["hide-covar", "allow-no-covars", *([] if model == "additive" else [model])]
        command = ["plink2", *data, "--glm", *modifiers, "--threads", "1", "--out", folder / model]
        subprocess.run(command, check=True, capture_output=True)
        theirs = read(next(folder.glob(f"{model}.*.glm.linear"))).filter(TEST=test)
        both = table.join(theirs, left_on=["variant_id", "effect_allele"], right_on=["ID", "A1"])
        both = both.drop_nulls([f"p_{model}", "P"])
        assert len(both) > 0.8 * table[f"p_{model}"].count() > 100
        assert (both["n"] == both["OBS_CT"]).all()
        if model == "genotypic":
            # Some versions refer this F to n, and not the residual, degrees of freedom.
            statistic = stats.f.isf(both["p_genotypic"], 2, both["n"] - rank - 2)
            moderate = (both["p_genotypic"] > 1e-9).to_numpy()  # where SciPy inverts precisely
            theirs = both["T_OR_F_STAT"].to_numpy()
            np.testing.assert_allclose(statistic[moderate], theirs[moderate], rtol=1e-5)
        else:
            np.testing.assert_allclose(both[f"p_{model}"], both["P"], rtol=1e-5)
        if model == "additive":
            np.testing.assert_allclose(both["ols_beta_additive"], both["BETA"], rtol=1e-5)
            np.testing.assert_allclose(both["ols_se_additive"], both["SE"], rtol=1e-5)


@needs_plink2
def test_least_squares_match_plink2_with_missing_calls_and_covariates(study, tmp_path):
    table = bl.scan(bl.read_plink(study, covar=f"{study}.covar"), structure="none").table
    assert table["n"].max() < 400
    assert_matches_plink2(table, 3, tmp_path, "--bfile", study, "--covar", f"{study}.covar")


@needs_plink2
@pytest.mark.skipif(not MICE.with_suffix(".bed").exists(), reason="the mouse data are absent")
def test_least_squares_match_plink2_on_the_mice(tmp_path):
    result = bl.scan(bl.read_plink(MICE), structure="none")
    assert result.summary["top_variants"][0]["chromosome"] == "17"
    assert_matches_plink2(result.table, 1, tmp_path, "--bfile", MICE)
