"""Results that released versions saved still open, whole, and give what they gave.

`released/0.1` holds a simulated study, four results of `bayesloci fit` 0.1 for it, and that
version's predictions. Never write them again with a later version.
"""

import json
from pathlib import Path

import polars as pl
import pytest
import xarray as xr
from polars.testing import assert_frame_equal

import bayesloci as bl

RELEASED = Path(__file__).parent / "released" / "0.1"
COHORTS = ("plain", "polygenic", "binary")
each_result = pytest.mark.parametrize("name", [*COHORTS, "cross"])


@pytest.fixture(autouse=True)
def beside_the_data(monkeypatch):
    monkeypatch.chdir(RELEASED)  # The results record relative paths.


@each_result
def test_it_loads_whole(name):
    result, stored = bl.load(name), xr.load_datatree(f"{name}/posterior.nc")
    for group, node in stored.children.items():
        loaded = result[group].to_dataset()
        names = loaded.keys() - node.data_vars.keys() if group == "variants" else ()
        assert loaded.drop_vars(names).identical(node.to_dataset())
    for path in Path(name).glob("*.tsv"):
        table = bl.table(result, path.stem)
        written = pl.read_csv(path, separator="\t", null_values="NA", schema=table.schema)
        assert_frame_equal(table, written, rel_tol=1e-5)
    written = Path(name, "summary.json").read_text()
    named = "; the furthest is sample person037, at 412.75"
    assert (named in written) == (name == "plain")
    assert bl.summary(result) == json.loads(written.replace(named, ""))


@each_result
def test_it_is_reported_and_saved_again_without_naming_a_sample(name, tmp_path):
    result = bl.load(name)
    bl.save(result, tmp_path)
    bl.report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"{bl.summary(result)['heritability']['mean']:.3f}" in page and "Not converged" in page
    assert not any(b"person037" in file.read_bytes() for file in tmp_path.iterdir())
    assert "observed_data" not in xr.load_datatree(tmp_path / "posterior.nc")
    again = bl.load(tmp_path)
    assert all(again[group].equals(result[group]) for group in result.children)


@each_result
def test_its_model_is_declared_again_for_a_comparison(name):
    comparison = bl.compare_priors({"old": bl.load(name), "same": bl.load(name)})
    (row,) = comparison.bayes_factors.to_dicts()
    assert row["note"] is None and abs(row["log10_bf"]) <= 4 * row["error"] + 1e-9
    assert comparison.predictive["elpd"].is_finite().all() and len(comparison.predictive) == 2


@pytest.mark.parametrize("name", COHORTS)
def test_it_predicts_what_it_predicted(name):
    then = pl.read_csv(f"{name}_predictions.tsv", separator="\t")
    now = bl.predict(name, "study", covar="covariates.tsv").predictions
    assert_frame_equal(now, then, abs_tol=1e-6)
