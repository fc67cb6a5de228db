"""Result folders, and what the command line does with mistakes."""

import errno
import fcntl
import json
import socket
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
import typer
from filesets import SmallStudy, assert_same

from bayesloci import InputError
from bayesloci.cli import main
from bayesloci.data import held_folder
from bayesloci.data_options import DataOptions
from bayesloci.options import with_groups
from bayesloci.output import ResultFolder

RESULTS = ["a.tsv", "summary.json"]


def visible(folder):
    return sorted(
        path.name
        for path in folder.iterdir()
        if path.suffix != ".lease" and path.name != ".bayesloci.json"
    )


def written(folder, values):
    with ResultFolder(folder, RESULTS) as results:
        results.write_table("a.tsv", pl.DataFrame({"x": values}))
    return (folder / "a.tsv").read_text().splitlines()[1:]


def test_an_earlier_result_goes_only_when_asked_and_replaced(tmp_path):
    written(tmp_path, [1])
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"), ResultFolder(tmp_path, RESULTS):
        pass
    with ResultFolder(tmp_path, RESULTS, overwrite=True) as results:
        assert visible(tmp_path) == ["a.tsv", "notes.txt"]
        results.write_json("summary.json", {})
    assert visible(tmp_path) == ["notes.txt", "summary.json"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    second = ResultFolder(tmp_path, RESULTS, overwrite=True)
    with ResultFolder(tmp_path, RESULTS), pytest.raises(InputError, match="Another run"), second:
        pass
    assert written(tmp_path, [1]) == ["1"]


def test_a_failed_write_leaves_nothing(tmp_path):
    results = ResultFolder(tmp_path, RESULTS)
    with pytest.raises(OSError), results, results.writing("a.tsv") as path:
        path.write_text("half")
        raise OSError("No space left on device")
    assert visible(tmp_path) == []


def kill_a_run(folder):
    script = f"""
import os
from bayesloci.data import held_folder
held_folder._LEASE_SECONDS = 1.0
with held_folder.HeldFolder({str(folder)!r}) as folder, folder.scratch() as scratch:
    (scratch / "a.tsv").write_text("half")
    os._exit(7)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 7


@pytest.mark.parametrize("where", ["here", "on another machine", "before it signed the lease"])
def test_a_killed_run_blocks_nobody_on_a_disk_without_flock(tmp_path, monkeypatch, where):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    kill_a_run(tmp_path)
    lease = tmp_path / ".bayesloci.lease"
    if where != "here":
        text = lease.read_text().replace(socket.gethostname(), "another-machine")
        assert "another-machine" in text
        lease.write_text(text if "machine" in where else "")
        monkeypatch.setattr(held_folder, "_LEASE_SECONDS", 1.0)
    monkeypatch.setattr(fcntl, "flock", flock)
    assert written(tmp_path, [1]) == ["1"] and visible(tmp_path) == ["a.tsv"]


def test_a_run_that_lost_its_folder_publishes_nothing(tmp_path):
    with ResultFolder(tmp_path, RESULTS) as results:
        (tmp_path / ".bayesloci.lease").unlink()
        with pytest.raises(InputError, match="no longer holds"):
            for _ in range(600):
                with results.scratch():
                    time.sleep(0.05)
        with pytest.raises(InputError, match="no longer holds"):
            results.write_text("a.tsv", "late")
    assert visible(tmp_path) == []


def test_numbers_keep_six_digits_at_any_size(tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(size=3000) * 10.0 ** random.integers(-320, 300, 3000)
    *cells, nan, null = written(tmp_path, [*values, np.nan, None])
    assert [float(cell) for cell in cells] == [float(f"{value:.6g}") for value in values]
    assert nan == null == "NA"


def test_names_are_not_formulas(tmp_path):
    plain, formulas = ["rs1", "-", "-9", "a=b"], ["=1+1", "@SUM(A1)", "-A1", "+1+1", "-2*3"]
    assert written(tmp_path, plain + formulas) == plain + ["'" + name for name in formulas]


def test_json_is_strict(tmp_path):
    with ResultFolder(tmp_path, RESULTS) as results:
        results.write_json("summary.json", {"a": np.array([1, np.nan]), "b": {"c": np.True_}})
    assert json.loads((tmp_path / "summary.json").read_text()) == {"a": [1, None], "b": {"c": True}}


def test_data_flags_reach_the_reader(tmp_path):
    study, cohorts = SmallStudy.make(tmp_path), []
    table = study.table("table", y=study.trait, age=range(42), batch=[1, 2, 3] * 14)
    expected = study.read(
        pheno=table,
        trait="y",
        covar=table,
        covar_names=[2, 3],
        categorical="batch",
        min_frequency=0.25,
    )

    def command(data: DataOptions):
        cohorts.extend([data.cohort(), *data.cohorts()])

    app = typer.Typer()
    app.command()(with_groups(command))
    flags = ["--bfile", study.prefix, "--pheno", table, "--pheno-name", "y", "--covar", table]
    flags += ["--covar-name", "age,batch", "--covar-categorical", "batch", "--maf", "0.25"]
    app(list(map(str, flags)), standalone_mode=False)
    assert len(cohorts) == 2 and expected.variant_count < 12
    for cohort in cohorts:
        assert_same(cohort, expected)


@pytest.mark.parametrize(
    ("folder", "flags", "message"),
    [("new", ["--heritability", "1"], "heritability"), ("file/inside", [], "Not a directory")],
)
def test_a_mistake_gets_a_message_and_exit_code_2(tmp_path, capsys, folder, flags, message):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="2"):
        main(["simulate", "--out", str(tmp_path / folder), *flags])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("fit --bfile a --bfile b", "--bfile"),
        ("fit --bfile a --report --no-report", "--no-report"),
        ("scan --bfile a --maf=0.1 --maf 0.1", "--maf"),
        ("compare a b --model x.py --model y.py --seed 1 --seed 2", "--seed"),
        ("predict a --covar b --covar c", "--covar"),
        ("simulate --overwrite --overwrite", "--overwrite"),
    ],
)
def test_an_option_given_twice_is_refused_by_name(tmp_path, capsys, words, named):
    with pytest.raises(SystemExit, match="2"):
        main([*words.split(), "--out", str(tmp_path / "out")])
    assert f"{named} is given 2 times" in capsys.readouterr().err and not visible(tmp_path)


@pytest.mark.parametrize("flags", ["--version", "--help", "simulate --help"])
def test_help_imports_nothing_heavy(flags):
    command = [sys.executable, "-X", "importtime", "-c", "from bayesloci.cli import main; main()"]
    run = subprocess.run([*command, *flags.split()], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "numba", "polars", "pymc"}
