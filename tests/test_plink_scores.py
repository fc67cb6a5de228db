"""`additive_weights.tsv` gives the genetic value in plink2."""

import shlex
import shutil
import subprocess
from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from filesets import SmallStudy

import bayesloci as bl

SAMPLES, VARIANTS = 200, 12
MALE = np.arange(SAMPLES) % 2 == 0
CHROMOSOMES = [*"11111111", "X", "Y", "XY", "MT"]
ODD_IDS = ["=1+1", "-rs1", "@rs2", "+rs3", "'rs4", "#rs5", 'rs"6', "NA"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every variant has an effect, and females have no calls on Y."""
    study = SmallStudy.make(tmp_path_factory.mktemp("study"), SAMPLES, VARIANTS)
    for row, chromosome in zip(study.bim, CHROMOSOMES, strict=True):
        row[0] = chromosome
    copies = study.copies
    copies[:, [9, 11]] = 2 * (copies[:, [9, 11]] == 1)
    copies[MALE, 8] = 2 * (copies[MALE, 8] == 1)
    copies[:, 2] = 2 - copies[:, 2]
    copies[~MALE, 9] = -1
    study.trait = study.trait + np.where(copies < 0, 0.8, copies).sum(axis=1)
    return study


@pytest.fixture(scope="module")
def result(study):
    cohort = study.read(pheno=study.table("y.tsv", y=study.trait), max_missing=1)
    return bl.fit(cohort, types=["A"], structure="none", draws=50, tune=50, progress=False)


def predicted(result, study, folder, ids):
    new = replace(deepcopy(study), folder=folder)
    for row, name in zip(new.bim, ids, strict=False):
        row[1] = name
    for at in (1, 9, 11):
        new.bim[at][4:] = new.bim[at][:3:-1]
        new.copies[:, at] = np.where(new.copies[:, at] < 0, -1, 2 - new.copies[:, at])
    found = bl.predict(result, new.write())
    found.save(folder / "out")
    return new, found


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
@pytest.mark.parametrize("ids", [[], ODD_IDS, [".", ".", "twin", "twin"]])
def test_plink_gives_the_genetic_value(result, study, tmp_path, ids):
    new, found = predicted(result, study, tmp_path, ids)
    assert (found.weights["additive"].abs() > 0.4).all() and len(found.weights) == VARIANTS
    command = ["plink2", "--bfile", new.prefix, "--threads", "1", "--memory", "640"]
    command += ["--score", tmp_path / "out" / "additive_weights.tsv", "header", "cols=+scoresums"]
    command += [*shlex.split(found.summary["plink2_options"]), "--out", tmp_path / "plink"]
    subprocess.run(command, check=True, capture_output=True)
    scores = pl.read_csv(tmp_path / "plink.sscore", separator="\t")["SCORE1_SUM"]
    assert np.ptp((scores - found.predictions["genetic_value"]).to_numpy()) < 1e-3
    assert ("--set-all-var-ids" in repr(found)) == ("." in ids)


def test_no_id_is_a_formula_or_a_quotation(result, study, tmp_path):
    predicted(result, study, tmp_path, ODD_IDS)
    lines = (tmp_path / "out" / "additive_weights.tsv").read_text().splitlines()[1:]
    assert [line.split()[0] for line in lines[: len(ODD_IDS)]] == ODD_IDS
    assert not any(line.startswith(tuple("=+-@\"'")) for line in lines)
