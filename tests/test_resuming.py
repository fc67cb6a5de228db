"""A run that is broken off and carried on gives the draws of an unbroken one."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import cache

import numpy as np
import pymc as pm
import pytest
from oracle import small_cohort

import bayesloci as bl
from bayesloci import checkpoint, fitting, sampling
from bayesloci.analysis import assembly
from bayesloci.analysis.convergence import Verdict
from bayesloci.analysis.results import table_names
from bayesloci.cli import main

SHORT = {"chains": 2, "tune": 30, "draws": 40, "progress": False}
AT_ONCE = 0.001  # Under this time limit, a call makes one block.


@pytest.fixture(scope="module")
def cohort():
    return small_cohort(1, variants=8, samples=80, effect=0.9, missing=[(0, 1), (5, 1), (3, 7)])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("study") / "study"
    bl.simulate(200, 100, loci=2, missing=0.01, covariates=1, seed=1, prefix=prefix)
    return prefix


@pytest.fixture(scope="module")
def compiled_once():
    return cache(fitting.named_model), cache(fitting.Target)


@pytest.fixture(scope="module", autouse=True)
def quick_summaries():
    """These tests compare draws, and need no groups about the prior."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assembly, "prior_group", lambda *_: {})
        patch.setattr(assembly, "with_log_densities", lambda groups, *_: groups)
        yield


@pytest.fixture
def shared_target(compiled_once, monkeypatch):
    """For tests of the schedule. The others compile each piece afresh, as a new process does."""
    for name, function in zip(("named_model", "Target"), compiled_once, strict=True):
        monkeypatch.setattr(fitting, name, function)


def assert_same_draws(result, expected):
    for group in ("posterior", "slots", *table_names(expected)):
        assert result[group].equals(expected[group]), group


def position(folder):
    index = folder / checkpoint.INDEX
    return json.loads(index.read_text())["position"] if index.exists() else None


def interrupt_when(monkeypatch, reached):
    """Stop, once, straight after a checkpoint for which `reached(position)` holds."""
    save = checkpoint.Checkpoint.save

    def save_and_stop(self, position, *rest):
        save(self, position, *rest)
        if reached(position):
            monkeypatch.setattr(checkpoint.Checkpoint, "save", save)
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "due", True)
    monkeypatch.setattr(checkpoint.Checkpoint, "save", save_and_stop)


def fit_in_pieces(monkeypatch, folder, stops, subject, **settings):
    """`subject()` is built afresh for each piece, as in a new process."""
    for stop in stops:
        interrupt_when(monkeypatch, stop)
        with pytest.raises(KeyboardInterrupt):
            bl.fit(subject(), checkpoint=folder, **settings)
    return bl.fit(subject(), checkpoint=folder, **settings)


def own_model(cohort, sigma=0.5, size=2.0, bound=9.0, others=0):
    with pm.Model() as model:
        scale = pm.HalfNormal("scale", pm.Data("sigma", sigma))
        pm.Potential("bound", pm.math.switch(scale < bound, 0, -np.inf))
        offset = None
        if others:  # Our step leaves what moves the response to NUTS.
            basis = np.random.default_rng(0).normal(size=(cohort.sample_count, others))
            offset = basis @ pm.Normal("slopes", shape=others)
        loci = bl.Loci("loci", cohort, size=pm.Poisson.dist(size))
        bl.Trait("trait", loci, effect_scale=scale, offset=offset)
    return model


def test_it_carries_on_in_tuning_and_in_sampling(cohort, tmp_path, monkeypatch):
    stops = [lambda at: at.tuned > 3, lambda at: at.tuned == 30, lambda at: at.length > 3]
    result = fit_in_pieces(monkeypatch, tmp_path, stops, lambda: cohort, threads=1, **SHORT)
    assert_same_draws(result, bl.fit(cohort, threads=2, **SHORT))


@pytest.mark.slow
def test_it_carries_on_with_nuts_beside_the_step(cohort, tmp_path, monkeypatch):
    stops = [lambda at: at.tuned > 9, lambda at: at.length > 3]
    result = fit_in_pieces(
        monkeypatch, tmp_path, stops, lambda: own_model(cohort, others=2), threads=2, **SHORT
    )
    assert "step_size" in result["sample_stats"]
    assert_same_draws(result, bl.fit(own_model(cohort, others=2), threads=1, **SHORT))


@pytest.mark.usefixtures("shared_target")
def test_it_carries_on_after_thinning(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "BLOCK", 10)
    monkeypatch.setattr(sampling, "_FIRST_LOOK", 60)
    monkeypatch.setattr(sampling, "_MOST_KEPT", 70)
    monkeypatch.setattr(Verdict, "converged", property(lambda verdict: verdict.draws > 60))
    settings = {"tune": 20, "progress": False}
    stops = [lambda at: at.length > 20, lambda at: at.stride > 1]
    result = fit_in_pieces(monkeypatch, tmp_path, stops, lambda: cohort, **settings)
    assert bl.summary(result)["settings"]["thinning"] > 1
    assert_same_draws(result, bl.fit(cohort, **settings))


@pytest.mark.usefixtures("shared_target")
def test_it_carries_on_after_the_slots_grew(cohort, tmp_path, monkeypatch):
    stops = [lambda at: at.slots == 2, lambda at: at.slots == 8 and at.length > 3]
    result = fit_in_pieces(monkeypatch, tmp_path, stops, lambda: cohort, slots=2, **SHORT)
    assert_same_draws(result, bl.fit(cohort, slots=8, **SHORT))


def test_a_cross_carries_on_and_notices_another_model(tmp_path, monkeypatch):
    cross = bl.simulate_cross("f2", 60, environments=1, missing=0.05, step=10).cross
    settings = SHORT | {"epistasis": True}
    stops = [lambda at: at.length > 3]
    result = fit_in_pieces(monkeypatch, tmp_path, stops, lambda: cross, threads=1, **settings)
    assert_same_draws(result, bl.fit(cross, threads=2, **settings))
    with pytest.raises(bl.InputError, match="differs in: model, epistasis"):
        bl.fit(cross, checkpoint=tmp_path, **SHORT)


@pytest.mark.usefixtures("shared_target")
def test_the_time_limit_stops_a_block_short_and_loses_nothing(cohort, tmp_path):
    settings = SHORT | {"tune": 1, "checkpoint": tmp_path}
    for length in (0, 1, 2):
        result = bl.fit(cohort, time_limit=AT_ONCE, **settings)
        assert bl.summary(result)["settings"]["timed_out"] and not bl.summary(result)["converged"]
        assert position(tmp_path)["length"] == length
    assert_same_draws(bl.fit(cohort, **settings), bl.fit(cohort, **SHORT | {"tune": 1}))


@pytest.mark.usefixtures("shared_target")
def test_an_extension_writes_only_its_new_draws(cohort, tmp_path):
    bl.fit(cohort, checkpoint=tmp_path, **SHORT | {"draws": 1003})
    before = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
    result = bl.fit(cohort, checkpoint=tmp_path, **SHORT | {"draws": 1020})
    assert_same_draws(result, bl.fit(cohort, **SHORT | {"draws": 1020}))
    sizes = {True: 0, False: 0}
    for file in tmp_path.iterdir():
        sizes[before.get(file) == file.stat().st_mtime_ns] += file.stat().st_size
    assert sizes[False] < sizes[True] / 10


def test_an_edited_model_is_noticed(cohort, tmp_path):
    bl.fit(own_model(cohort), checkpoint=tmp_path, **SHORT)
    for edit in ({"sigma": 0.51}, {"size": 2.5}, {"bound": 8.0}):
        with pytest.raises(bl.InputError, match="differs in: model"):
            bl.fit(own_model(cohort, **edit), checkpoint=tmp_path, **SHORT)


def run(study, out, *flags):
    with pytest.raises(SystemExit) as stopped:
        main(arguments(study, out, *flags))
    return stopped.value.code


def arguments(study, out, *flags):
    data = ["--bfile", study, "--covar", f"{study}.covar", "--out", out, "--no-report"]
    for flag, value in {"--tune": 30, "--chains": 2, "--draws": 40}.items():
        data += [] if flag in flags else [flag, value]
    return list(map(str, ["fit", *data, *flags]))


@pytest.fixture(scope="module")
def finished(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    assert run(study, out) == 0
    return out


def test_a_finished_result_is_extended_or_replaced_only_when_asked(
    study, finished, tmp_path, capsys
):
    out = shutil.copytree(finished, tmp_path / "out")
    assert run(study, out) == 2 and "more --draws" in capsys.readouterr().err
    assert run(study, out, "--draws", 60) == 0 and "Carrying on" in capsys.readouterr().err
    extended = bl.load(out)
    assert run(study, out, "--draws", 60, "--overwrite") == 0
    printed = capsys.readouterr()
    assert "Carrying on" not in printed.err
    assert_same_draws(bl.load(out), extended)
    assert (out / "run.log").read_text().endswith(printed.err + printed.out)


def test_the_same_command_carries_on_after_its_time_limit(study, finished, tmp_path):
    for tuned, flags in ((1, []), (2, ["--overwrite"])):
        assert run(study, tmp_path, "--time-limit", AT_ONCE, *flags) == 3
        assert position(tmp_path / "checkpoint")["tuned"] == tuned
    assert run(study, tmp_path) == 0
    assert_same_draws(bl.load(tmp_path), bl.load(finished))


def flip_a_call(content):
    return content[:999] + bytes([content[999] ^ 1]) + content[1000:]


def change_last_number(content):
    return content.rstrip()[:-2] + b"77\n"


@pytest.mark.parametrize(
    ("named", "flags", "suffix", "edit"),
    [
        ("seed", ["--seed", 1], None, None),
        ("heritability", ["--heritability", 0.4], None, None),
        ("trait", ["--rank-normal"], None, None),
        ("genotypes", [], "bed", flip_a_call),
        ("trait", [], "fam", change_last_number),
        ("covariates", [], "covar", change_last_number),
        ("variants", [], "bim", lambda content: content.replace(b"\t", b"\tx", 1)),
    ],
)
def test_changes_are_never_mixed_with_old_draws(
    study, finished, tmp_path, capsys, named, flags, suffix, edit
):
    out = shutil.copytree(finished, tmp_path / "out")
    moved = shutil.copytree(study.parent, tmp_path / "moved") / study.name
    if edit:
        path = moved.with_suffix(f".{suffix}")
        path.write_bytes(edit(path.read_bytes()))
    assert run(moved, out, "--draws", 50, *flags) == 2
    assert named in capsys.readouterr().err.partition("differs in:")[2]
    assert (out / "posterior.nc").read_bytes() == (finished / "posterior.nc").read_bytes()


def test_a_damaged_or_foreign_checkpoint_is_refused(study, finished, tmp_path, capsys):
    out = shutil.copytree(finished, tmp_path / "out")
    index = json.loads((path := out / "checkpoint" / checkpoint.INDEX).read_text())
    (out / "checkpoint" / index["draws"][0]).write_text("[]")
    assert run(study, out, "--draws", 50) == 2 and "damaged" in capsys.readouterr().err
    path.write_text(json.dumps(index | {"format_version": 99}))
    assert run(study, out, "--draws", 50) == 2 and "version 99" in capsys.readouterr().err
    assert run(study, out, "--draws", 50, "--overwrite") == 0


def test_an_edited_table_never_puts_a_name_on_other_numbers(finished, tmp_path):
    result = bl.load(finished)
    result["variants"]["variant_id"][0] = "=1+1"
    bl.save(result, tmp_path)
    header, *rows = (path := tmp_path / "variants.tsv").read_text().splitlines(keepends=True)
    assert "\t'=1+1\t" in rows[0]
    path.write_text("".join([header, *rows[7:], *rows[:7]]))
    assert bl.table(bl.load(tmp_path), "variants").equals(bl.table(result, "variants"))
    for lines in ([header, *rows[1:]], [header, rows[1], *rows[1:]], rows):
        path.write_text("".join(lines))
        with pytest.raises(bl.InputError, match="no longer"):
            bl.load(tmp_path)
    (tmp_path / "posterior.nc").write_bytes((finished / "posterior.nc").read_bytes()[:999])
    with pytest.raises(bl.InputError, match="Copy it again"):
        bl.load(tmp_path)


def signal_while_sampling(patch, number):
    """Past its third draw, a run sends this process the signal, and waits until it is noticed."""
    reach = sampling.Run._reach

    def signal_and_reach(run, **position):
        if position.get("length", 0) > 3:
            os.kill(os.getpid(), number)
            while not run._stopping:
                time.sleep(0.01)
        reach(run, **position)

    patch.setattr(sampling.Run, "_reach", signal_and_reach)


def test_sigterm_saves_the_run_before_it_ends_it(study, finished, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        signal_while_sampling(patch, signal.SIGTERM)
        assert run(study, tmp_path) == 143 and "Stopped after" in capsys.readouterr().err
    assert position(tmp_path / "checkpoint")["length"] > 3
    assert run(study, tmp_path) == 0
    assert_same_draws(bl.load(tmp_path), bl.load(finished))


def test_a_real_process_survives_kills_ctrl_c_and_a_full_disk(study, tmp_path):
    flags, out = ("--tune", 400, "--draws", 1500), tmp_path / "broken"
    # With a checkpoint after every short block, a kill often lands in the writing of one.
    program = "from bayesloci import checkpoint, cli, sampling\n"
    program += "checkpoint.Checkpoint.due, sampling.BLOCK = True, 10; cli.main()"
    command = [sys.executable, "-c", program, *arguments(study, out, *flags)]
    rng = np.random.default_rng(0)

    def start_and_reach(field, count):
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while (position(out / "checkpoint") or {field: 0})[field] < count:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.03))
        return process

    stops = [("tuned", rng.integers(1, 200), -9), ("length", rng.integers(1, 300), -9)]
    stops += [("length", 500, 130)] + [("length", 700, 2)] * hasattr(resource, "prlimit")
    for field, count, code in stops:
        process = start_and_reach(field, count)
        if code == 2:  # Files can no longer grow, as on a full disk.
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
        else:
            process.send_signal(signal.SIGINT if code == 130 else signal.SIGKILL)
        said = process.communicate()[1]
        assert process.returncode == code and "Traceback" not in said, said
        assert ("Carrying on" in said, "Make room" in said) == (field == "length", code == 2)
        assert ("Stopped after" in said) == (code == 130)
        assert not list(out.glob("*.tsv")) and not (out / "summary.json").exists()
    assert run(study, out, *flags) == run(study, tmp_path / "whole", *flags) == 0
    assert_same_draws(bl.load(out), bl.load(tmp_path / "whole"))
