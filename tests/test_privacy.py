"""A result's folder can be shared once samples.nc and the checkpoint are out of it."""

import shutil
import stat
from pathlib import Path

import numpy as np
import polars as pl
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesloci as bl
from bayesloci.analysis.close_ups import trait_by_genotype
from bayesloci.analysis.small_groups import pooled
from bayesloci.cli import main

STUDY = Path(__file__).parent / "released" / "0.1"
SAMPLES, SHORT = 96, "--tune 50 --draws 40"
COHORT = f"--bfile {STUDY}/study --pheno {STUDY}/traits.tsv --covar {STUDY}/covariates.tsv"
COMMANDS = {
    "outlier": f"fit {COHORT} --pheno-name typo --structure polygenic {SHORT}",
    "binary": f"fit {COHORT} --pheno-name disease --structure none {SHORT}",
    "cross": f"fit --cross {STUDY}/cross.csv --cross-type bc --pheno-name weight {SHORT}",
    "scan": f"scan {COHORT} --pheno-name typo",
}
FITS = list(COMMANDS)[:3]


def run(command, code=0):
    with pytest.raises(SystemExit, match=str(code)):
        main(command.split())


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("results")
    for name, command in COMMANDS.items():
        run(f"{command} --out {root / name}")
    return root


def as_shared(folder, tmp_path):
    private = shutil.ignore_patterns("samples.nc", "checkpoint")
    return shutil.copytree(folder, tmp_path / f"shared-{folder.name}", ignore=private)


def assert_anonymous(folder):
    for file in folder.iterdir():
        text = file.read_bytes() if file.is_file() and file.name != "samples.nc" else b""
        assert not any(word in text for word in (b"person0", b"mouse1", b"412.75")), file.name


@pytest.mark.parametrize("name", COMMANDS)
def test_no_shared_file_names_a_sample(folders, name):
    assert_anonymous(folders / name)


@pytest.mark.parametrize("name", FITS)
def test_what_has_a_value_for_each_sample_is_its_owners_alone(folders, name):
    for group in xr.load_datatree(folders / name / "posterior.nc").subtree:
        assert not {"sample", "latent", "word"} & group.sizes.keys(), group.name
    private = xr.load_datatree(folders / name / "samples.nc")
    assert {"observed_data", "log_likelihood"} <= private.children.keys()
    assert "latent_calls" in private["slots"] and ("liabilities" in private) == (name == "binary")
    assert stat.S_IMODE((folders / name / "samples.nc").stat().st_mode) == 0o600


def test_the_terminal_may_name_a_sample_and_the_log_does_not(tmp_path, capsys):
    run(f"{COMMANDS['scan']} --no-report --out {tmp_path}/a")
    assert "person037: 412.75" in capsys.readouterr().err
    lines = (STUDY / "traits.tsv").read_text().splitlines()
    (tmp_path / "twice.tsv").write_text("\n".join([*lines, lines[-1]]))
    run(f"scan --bfile {STUDY}/study --pheno {tmp_path}/twice.tsv --out {tmp_path}/b", 2)
    assert "person095" in capsys.readouterr().err
    assert "Error" in (tmp_path / "b" / "run.log").read_text()
    assert_anonymous(tmp_path / "a")
    assert_anonymous(tmp_path / "b")


@pytest.mark.parametrize("name", FITS)
def test_a_shared_folder_gives_the_same_tables_report_and_predictions(folders, name, tmp_path):
    whole, shared = bl.load(folders / name), bl.load(as_shared(folders / name, tmp_path))
    assert "observed_data" in whole.children and "observed_data" not in shared.children
    table = "qtl" if name == "cross" else "variants"
    assert bl.table(shared, table).equals(bl.table(whole, table))
    bl.report(shared, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text() == (folders / name / "report.html").read_text()
    if name != "cross":
        first, second = (bl.predict(each, STUDY / "study").predictions for each in (whole, shared))
        assert first.equals(second)
    bl.save(shared, tmp_path / "again")
    assert not (tmp_path / "again" / "samples.nc").exists()
    assert bl.load(tmp_path / "again").identical(shared)


def test_what_needs_the_samples_says_so(folders, tmp_path):
    whole, shared = bl.load(folders / "binary"), bl.load(as_shared(folders / "binary", tmp_path))
    comparison = bl.compare_priors({"whole": whole, "shared": shared})
    assert any("samples.nc" in note for note in comparison.notes) and len(comparison.regions)


def test_the_samples_of_another_result_are_not_joined(folders, tmp_path):
    folder = as_shared(folders / "binary", tmp_path)
    shutil.copy(folders / "outlier" / "samples.nc", folder)
    with pytest.raises(bl.InputError, match="another result"):
        bl.load(folder)


def test_a_users_variables_and_groups_by_sample_are_private(tmp_path):
    cohort = bl.simulate(30, 20, loci=1, seed=1).cohort
    coords = {"who": cohort.samples["IID"].to_list(), "pair": [f"twins{at}" for at in range(15)]}
    with pm.Model(coords=coords) as model:
        pairs, slope = pm.Normal("pairs", dims="pair"), pm.Normal("slopes", shape=2)
        pm.Deterministic("left", cohort.trait - slope[0], dims="who")
        offset = pairs[np.arange(30) // 2] + slope[np.arange(30) % 2]
        bl.Trait("y", bl.Loci("loci", cohort), effect_scale=0.3, offset=offset)
    result = bl.fit(model, tune=10, draws=10, progress=False)
    result["fitted"] = xr.Dataset({"y": ("who", cohort.trait)})
    bl.save(result, tmp_path)
    bl.report(result, tmp_path / "report.html")
    shared = xr.load_datatree(tmp_path / "posterior.nc")
    assert "slopes" in shared["posterior"] and "fitted" not in shared
    assert not {"pairs", "left", "who", "pair"} & shared["posterior"].variables.keys()
    for name in ("posterior.nc", "summary.json", "report.html"):
        assert b"twins" not in (tmp_path / name).read_bytes()
    loaded = bl.load(tmp_path)
    assert all(loaded[name].equals(result[name]) for name in result.children)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(0, 12), min_size=3, max_size=3), st.integers(0, 99))
def test_small_genotype_classes_are_counted_with_a_neighbour(counts, seed):
    counts[0], counts[1] = counts[0] + counts[2] + 2, counts[1] + 1
    copies = np.repeat([0, 1, 2], counts)
    trait = np.random.default_rng(seed).normal(size=len(copies))
    cohort = bl.Cohort.from_arrays(np.r_[copies, [-1] * 3][:, None], np.r_[trait, 0, 0, 0])
    rows = pooled(trait_by_genotype(cohort, 0)).fill_nan(None)
    large = [at for at in range(3) if counts[at] >= 5]
    assert rows.drop_nulls("mean")["copies"].to_list() == large
    for row in rows.filter(pl.col("copies").is_in(large)).to_dicts():
        values = trait[np.take(large, abs(copies[:, None] - large).argmin(axis=1)) == row["copies"]]
        figures = len(values), values.mean(), values.std(ddof=1)
        assert (row["pooled"], row["mean"], row["sd"]) == pytest.approx(figures)
    assert rows.filter(pl.col("samples") < 20)["median"].is_null().all()


def test_no_close_up_shows_two_homozygotes(folders):
    shared = xr.load_datatree(folders / "outlier" / "posterior.nc")["by_genotype"].to_dataset()
    small = shared.isel(genotype=shared["samples"] < 5)
    assert (
        len(small["mean"]) and small[["mean", "sd", "median"]].isnull().all().to_dataarray().all()
    )
    scanned = bl.scan(bl.read_plink(STUDY / "study", pheno=STUDY / "traits.tsv", trait="height"))
    for result in (bl.load(folders / "outlier"), scanned):
        (axes,) = bl.plot_genotypes(result, "rs21").axes
        assert axes.lines[0].get_xdata().tolist() == [0, 1]
        assert axes.get_xticklabels()[2].get_text().endswith("(2)")
