"""Nothing is deleted or replaced unless bayesloci can show that it wrote it, and no input is."""

import json
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

import bayesloci as bl
from bayesloci import fitting, scan_output
from bayesloci.cli import main
from bayesloci.data import ownership
from bayesloci.data.ownership import file_digest
from bayesloci.output import ResultFolder

RESULTS = ("a.tsv", "b.tsv", "summary.json", "trait-*/a.tsv")
FIT = ("--chains", 2, "--tune", 20, "--no-report")


def publish(path, names, text="new", overwrite=True):
    with ResultFolder(path, RESULTS, overwrite, writes=names) as folder, folder.staging():
        for name in names:
            folder.write_text(name, text)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != "run.log")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


@pytest.fixture
def run(capsys):
    def run(*words):
        """The exit code and the standard error."""
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, words)))
        return ended.value.code, capsys.readouterr().err

    return run


@pytest.fixture
def refused(run):
    def refused(folder, reason, *words):
        """With --overwrite and without, the folder stays as it is, and the advice is true."""
        before = contents(folder)
        for flags in ([], ["--overwrite"]):
            code, said = run(*words, "--out", folder, *flags)
            assert code == 2 and reason in said and "--overwrite" not in said, said
            assert contents(folder) == before

    return refused


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("study") / "study"
    cohort = bl.simulate(200, 100, loci=2, seed=1, prefix=prefix).cohort
    traits = cohort.samples.with_columns(a=cohort.trait, b=cohort.trait[::-1].copy())
    traits.write_csv(prefix.with_suffix(".traits"), separator="\t")
    return prefix


@pytest.fixture(scope="module")
def original(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("fitted")
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, ["fit", "--bfile", study, *FIT, "--draws", 20, "--out", out])))
    return out


@pytest.fixture
def fitted(original, tmp_path):
    """A copy, whose files have other times and inodes."""
    return shutil.copytree(original, tmp_path / "fitted", copy_function=shutil.copy)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["a.tsv", "b.tsv"], ids=["edited", "foreign"])
def test_a_users_file_is_refused_on_entry(tmp_path, name, overwrite):
    publish(tmp_path, ["a.tsv"], "old")
    (tmp_path / name).write_text("own")
    with pytest.raises(bl.InputError, match=name) as refusal:
        ResultFolder(tmp_path, RESULTS, overwrite).__enter__()
    assert "overwrite" not in str(refusal.value) and (tmp_path / name).read_text() == "own"
    (tmp_path / name).unlink()
    publish(tmp_path, ["a.tsv", "b.tsv"])


@pytest.mark.parametrize("name", ["a.tsv", "b.tsv"], ids=["edited", "foreign"])
def test_a_file_that_comes_during_the_work_stays_and_so_does_the_work(tmp_path, name):
    publish(tmp_path, ["a.tsv", "summary.json"], "old")
    folder = ResultFolder(tmp_path, RESULTS, overwrite=True)
    with pytest.raises(bl.InputError, match=name) as refusal, folder, folder.staging():
        folder.write_text("a.tsv", "new")
        folder.write_text("b.tsv", "new")
        (tmp_path / name).write_text("own")
    (kept,) = tmp_path.glob("new-result-*")
    assert str(kept) in str(refusal.value)
    texts = [file.read_text() for file in (tmp_path / name, tmp_path / "summary.json")]
    assert texts == ["own", "old"] and (kept / "b.tsv").read_text() == "new"
    publish(kept, ["a.tsv"])
    assert not (kept / "b.tsv").exists()


def test_a_kill_at_any_step_leaves_a_folder_that_can_be_replaced(tmp_path, monkeypatch):
    old, new = ["a.tsv", "trait-x/a.tsv", "summary.json"], ["a.tsv", "b.tsv", "summary.json"]

    def dying(action, steps):
        def step(*arguments, **options):
            if next(steps) >= 0:
                raise SystemExit
            return action(*arguments, **options)

        return step

    for allowed in count():
        publish(folder := tmp_path / str(allowed), old, "old")
        with monkeypatch.context() as patch:
            steps = count(-allowed)
            patch.setattr(Path, "replace", dying(Path.replace, steps))
            patch.setattr(ResultFolder, "_remove", dying(ResultFolder._remove, steps))
            try:
                publish(folder, new)
                break
            except SystemExit:
                left = {name: text for name, text in contents(folder).items() if name[0] != "."}
        assert len(set(left.values())) <= 1
        assert "summary.json" not in left or set(left) in (set(old), set(new))
        publish(folder, ["b.tsv"])
        assert sorted(file.name for file in folder.iterdir()) == [".bayesloci.json", "b.tsv"]
    assert allowed == 2 + len(old) + len(new)


@pytest.mark.parametrize("name", ["../own/a.tsv", "{}/own/a.tsv", "trait-x/../../own/a.tsv", None])
def test_a_doctored_record_deletes_nothing_outside(tmp_path, name):
    publish(out := tmp_path / "out", ["trait-x/a.tsv"])
    (own := tmp_path / "own/a.tsv").parent.mkdir()
    own.write_text("own")
    files = {(name or "trait-link/a.tsv").format(tmp_path): [file_digest(own)]}
    (out / ".bayesloci.json").write_text(json.dumps({"files": files}))
    if name:
        publish(out, ["a.tsv"])
    else:
        (out / "trait-link").symlink_to(own.parent)
        with pytest.raises(bl.InputError, match="is a link"):
            publish(out, ["a.tsv"])
    assert own.read_text() == "own"


def test_a_large_file_is_read_again_only_if_its_time_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(ownership, "_LARGE_BYTES", 1)
    publish(tmp_path, ["a.tsv"])
    with monkeypatch.context() as patch:
        patch.delattr(ownership, "file_digest")
        with ResultFolder(tmp_path, RESULTS, overwrite=True):
            pass
    os.utime(table := tmp_path / "a.tsv", (1, 1))
    publish(tmp_path, ["a.tsv"])
    table.write_text("own")
    os.utime(table, (2, 2))
    with pytest.raises(bl.InputError, match="has changed"):
        publish(tmp_path, ["a.tsv"])


def test_files_keep_the_mode_that_their_writer_gave_them(tmp_path):
    with ResultFolder(tmp_path, RESULTS) as folder, folder.writing("a.tsv") as path:
        path.touch(0o600)
    assert (tmp_path / "a.tsv").stat().st_mode & 0o777 == 0o600


def test_an_input_is_never_replaced(study, fitted, tmp_path, refused):
    (link := tmp_path / "genes.bed").symlink_to(fitted / "regions.tsv")
    fit = ("fit", "--bfile", study, *FIT, "--draws", 30)
    refused(fitted, "regions.tsv is an input", *fit, "--regions", fitted / "regions.tsv")
    refused(fitted, "regions.tsv is an input", *fit, "--regions", link)
    refused(fitted, "variants.tsv is an input", *fit, "--extract", fitted / "variants.tsv")


def test_a_resumed_fit_spares_the_users_files(study, fitted, run, refused, monkeypatch):
    fit = ("fit", "--bfile", study, *FIT, "--draws", 30)
    (fitted / "regions.tsv").write_text("own")
    with monkeypatch.context() as patch:
        patch.delattr(fitting, "Run")  # The refusal comes before any sampling.
        refused(fitted, "regions.tsv has changed", *fit)
    spared = [fitted / name for name in ("qtl.tsv", "report.html", f"checkpoint/{'a' * 32}.part")]
    for file in spared:
        file.write_text("own")
    for name in ("regions.tsv", "posterior.nc"):
        (fitted / name).unlink()
    code, said = run(*fit, "--out", fitted)
    assert code == 0 and "Carrying on" in said
    assert {file.read_text() for file in spared} == {"own"}
    assert bl.load(fitted)["posterior"].sizes["draw"] == 30


def test_no_command_mixes_its_result_with_anothers(study, original, fitted, tmp_path, run, refused):
    scan, predict = ("scan", "--bfile", study), ("predict", original, "--bfile", study)
    scanned = tmp_path / "scanned"
    assert run(*scan, "--no-report", "--out", scanned)[0] == 0
    refused(scanned, "another command's result", "fit", "--bfile", study)
    refused(scanned, "another command's result", *predict)
    refused(fitted, "holds a fit", *scan)
    checkpoint = shutil.move(fitted / "checkpoint", tmp_path / "unfinished/checkpoint")
    refused(checkpoint.parent, "holds a fit", *scan)
    refused(fitted, "another command's result", *scan)


def test_a_scan_replaces_only_its_own_traits(study, tmp_path, run, refused, monkeypatch):
    scan = ("scan", "--bfile", study, "--no-report")
    several = (*scan, "--pheno", f"{study}.traits")
    assert run(*several, "--out", tmp_path)[0] == 0
    backup = contents(shutil.copytree(tmp_path / "trait-a", tmp_path / "trait-a.backup"))
    (tmp_path / "trait-a/notes.txt").write_text("own")
    assert "--overwrite" in run(*scan, "--out", tmp_path)[1]
    assert run(*scan, "--out", tmp_path, "--overwrite")[0] == 0
    assert contents(tmp_path / "trait-a.backup") == backup
    assert list(contents(tmp_path / "trait-a")) == ["notes.txt"]
    assert not (tmp_path / "trait-b").exists()
    (tmp_path / "trait-a.backup").rename(tmp_path / "trait-b")
    monkeypatch.delattr(scan_output, "stream_scan")
    refused(tmp_path, "trait-b/scan.tsv is not in", *several)


def test_a_log_that_is_the_users_is_not_added_to(study, tmp_path, refused):
    (log := tmp_path / "run.log").write_text("own")
    for command in ("fit", "scan"):
        refused(tmp_path, "run.log is not a log", command, "--bfile", study)
    assert log.read_text() == "own"


def test_simulate_replaces_only_a_simulation(tmp_path, run, refused):
    simulate = ("simulate", "--samples", 50, "--variants", 50, "--loci", 1)
    assert run(*simulate, "--covariates", 1, "--out", tmp_path)[0] == 0
    assert "--overwrite" in run(*simulate, "--out", tmp_path)[1]
    assert run(*simulate, "--out", tmp_path, "--overwrite")[0] == 0
    covar = tmp_path / "cohort.covar"
    assert not covar.exists()
    covar.write_text("own")
    assert run(*simulate, "--out", tmp_path, "--overwrite")[0] == 0 and covar.read_text() == "own"
    refused(tmp_path, "cohort.covar is not in", *simulate, "--covariates", 1)
    assert run("scan", "--bfile", tmp_path / "cohort", "--no-report", "--out", tmp_path)[0] == 0

    for name in ("real.bed", "cross.csv"):
        (tmp_path / name).write_text("own")
    refused(tmp_path, "cross.csv is not in", "simulate", "--cross-type", "f2")
    with pytest.raises(bl.InputError, match=r"real\.bed is not in"):
        bl.simulate(50, 50, loci=1, prefix=tmp_path / "real")
    assert (tmp_path / "real.bed").read_text() == "own"


def test_a_simulated_cohort_outlives_its_files(tmp_path):
    first = bl.simulate(50, 50, loci=1, prefix=tmp_path / "c").cohort
    bl.simulate(50, 50, loci=1, seed=1, prefix=tmp_path / "c")
    assert (first.genotypes.counts() == bl.simulate(50, 50, loci=1).cohort.genotypes.counts()).all()


def test_a_report_replaces_only_a_report_and_goes_with_its_result(original, tmp_path):
    result, page = bl.load(original), tmp_path / "report.html"
    bl.save(result, tmp_path)
    bl.report(result, page)
    bl.report(result, page)
    edited = page.read_text("utf-8").replace("</main>", "My notes</main>")
    bl.save(result, tmp_path, overwrite=True)
    assert not page.exists()
    page.write_text(edited, "utf-8")
    before = contents(tmp_path)
    for path in (page, tmp_path / "regions.tsv"):
        with pytest.raises(bl.InputError, match="not a report"):
            bl.report(result, path)
    assert contents(tmp_path) == before


def test_a_checkpoint_of_version_0_1_is_refused_by_name(study, fitted, refused):
    index = json.loads((path := fitted / "checkpoint/checkpoint.json").read_text())
    index["identity"]["bayesloci version"] = "0.1.0"
    del index["reported"]
    path.write_text(json.dumps(index))
    (fitted / ".bayesloci.json").unlink()
    refused(fitted, "written by bayesloci 0.1.0", "fit", "--bfile", study, *FIT, "--draws", 30)
    with pytest.raises(bl.InputError, match=r"written by bayesloci 0\.1\.0"):
        bl.fit(bl.read_plink(study), checkpoint=path.parent)
    path.write_text('{"own": 1}')
    refused(fitted, "is not bayesloci's", "fit", "--bfile", study)


def test_only_its_owner_can_read_a_checkpoint(study, original, tmp_path, monkeypatch):
    modes, write = {}, Path.write_bytes

    def noting_the_mode(file, content):
        modes[file] = file.stat().st_mode
        return write(file, content)

    (made := tmp_path / "made").mkdir(0o755)
    monkeypatch.setattr(Path, "write_bytes", noting_the_mode)
    bl.fit(bl.read_plink(study), chains=1, tune=5, draws=5, checkpoint=made)
    assert len(modes) > 2
    for folder in (made, original / "checkpoint"):
        modes |= {file: file.stat().st_mode for file in (folder, *folder.iterdir())}
    assert not [file for file, mode in modes.items() if mode & 0o077]
