"""Runs on a real Dask cluster of processes give the local results, whichever workers are lost."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from filesets import SmallStudy
from test_resuming import (
    SHORT,
    arguments,
    assert_same_draws,
    own_model,
    position,
    run,
    signal_while_sampling,
)

import bayesloci as bl
from bayesloci import sampling
from bayesloci.cli import main
from bayesloci.data.products import response_columns
from bayesloci.data.workers import Workers
from bayesloci.models.moments import LEAST_BLOCK
from bayesloci.parcels import packed

distributed = pytest.importorskip("distributed", reason="It needs the extra `dask`.")
dask_config = pytest.importorskip("dask.config")
Cluster = pytest.importorskip("bayesloci.cluster").Cluster


@contextmanager
def local_cluster(workers, threads=1, **settings):
    loopback = "127.0.0.1:0"
    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": loopback},
            memory_limit=0,
            **{"processes": True} | settings,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with local_cluster(2, threads=2) as started:
        yield started


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("study") / "study"
    bl.simulate(200, 100, loci=2, missing=0.01, covariates=1, seed=1, prefix=prefix)
    return prefix


@pytest.fixture(scope="module")
def cohort(study):
    return bl.read_plink(study, covar=f"{study}.covar")


@contextmanager
def killing(client, *tasks):
    """Kill the worker that each of these tasks, counted from 0, is about to be sent to."""
    submit, numbers, killed = Cluster._submit, count(), []
    client.wait_for_workers(2)

    def kill_and_submit(cluster, function, task, worker):
        if next(numbers) in tasks:
            os.kill(client.run(os.getpid, workers=[worker])[worker], signal.SIGKILL)
            killed.append(worker)
        return submit(cluster, function, task, worker)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cluster, "_submit", kill_and_submit)
        yield
    assert len(set(killed)) == len(tasks)


def test_a_fit_survives_a_killed_worker(client, cohort, caplog):
    # Tuning takes ten tasks, so the lost chain must be brought through its end again.
    with caplog.at_level("INFO", "bayesloci"), killing(client, 12):
        result = bl.fit(cohort, scheduler=client, **SHORT | {"draws": 100})
    assert "was lost" in caplog.text
    assert_same_draws(result, bl.fit(cohort, **SHORT | {"draws": 100}))


@pytest.mark.slow
def test_a_fit_carries_on_when_all_workers_are_lost_together(cohort, monkeypatch):
    submit, numbers = Cluster._submit, count()

    def lose_all_and_submit(cluster, function, task, worker):
        if next(numbers) == 12:
            for process in client.run(os.getpid).values():
                os.kill(process, signal.SIGKILL)
            while client.nthreads():
                time.sleep(0.01)
        return submit(cluster, function, task, worker)

    monkeypatch.setattr(Cluster, "_submit", lose_all_and_submit)
    with local_cluster(2) as client:  # Each worker's nanny starts another, at a new address.
        lost = set(client.nthreads())
        (unless_it_ends := threading.Timer(300, client.close)).start()
        try:
            result = bl.fit(cohort, scheduler=client, **SHORT)
        finally:
            unless_it_ends.cancel()
        assert lost.isdisjoint(client.nthreads())
    assert_same_draws(result, bl.fit(cohort, **SHORT))


@pytest.mark.slow
def test_no_task_is_blamed_for_workers_that_go_one_by_one():
    with local_cluster(3) as client:
        workers, processes = Cluster(client), client.run(os.getpid)
        for turn, worker in enumerate(workers._threads_of):  # as the task would try them
            threading.Timer(0.5 + 1.2 * turn, os.kill, [processes[worker], signal.SIGKILL]).start()
        assert list(workers.map(time.sleep, [(2,)])) == [None]


def test_a_cohort_arrives_laid_out_as_it_left():
    cohort = bl.simulate(100, 20, loci=1, covariates=2).cohort
    strides = response_columns(cohort).strides
    assert response_columns(pickle.loads(packed(cohort))).strides == strides


def test_genotypes_on_disk_are_never_sent(tmp_path):
    bl.simulate(4000, 500, prefix=tmp_path / "c")
    whole = bl.read_plink(tmp_path / "c")
    repacked = bl.read_plink(tmp_path / "c", keep=whole.samples[:3000])
    assert isinstance(repacked.genotypes.source, np.ndarray)
    for cohort in (whole, repacked):
        assert len(packed(cohort.genotypes)) < cohort.genotypes.calls.packed.nbytes / 4


@pytest.mark.slow
def test_a_local_command_imports_no_dask(study, tmp_path):
    python = [sys.executable, "-X", "importtime", "-c", "from bayesloci import cli; cli.main()"]
    done = subprocess.run([*python, *arguments(study, tmp_path)], capture_output=True, check=True)
    assert b" xarray.backends" in done.stderr
    assert b" dask.config" not in done.stderr and b" distributed" not in done.stderr


@pytest.mark.slow
def test_a_lost_chain_starts_from_its_anchor(client, cohort, monkeypatch):
    monkeypatch.setattr(sampling, "_ANCHOR_SECONDS", 0.02)
    settings = SHORT | {"chains": 5, "draws": 300}
    with killing(client, 13, 70):
        result = bl.fit(cohort, scheduler=client, **settings)
    assert_same_draws(result, bl.fit(cohort, **settings))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cross", "binary", "own", "nuts", "more slots"])
def test_every_kind_of_model_is_spread(client, cohort, kind):
    subject, settings = {
        "cross": lambda: (bl.simulate_cross("f2", 60, step=10).cross, {"epistasis": True}),
        "binary": lambda: (cohort.with_trait(cohort.trait > 0), {"structure": "polygenic"}),
        "own": lambda: (own_model(cohort), {}),
        "nuts": lambda: (own_model(cohort, others=2), {}),
        "more slots": lambda: (cohort, {"slots": 2, "prior": "student_t"}),
    }[kind]()
    result = bl.fit(subject, scheduler=client, **SHORT | settings)
    assert_same_draws(result, bl.fit(subject, **SHORT | settings))


@pytest.mark.slow
def test_a_stopped_command_carries_on_with_or_without_the_cluster(
    client, study, tmp_path, monkeypatch, capsys
):
    spread = "--scheduler", client.scheduler.address
    with monkeypatch.context() as patch:
        signal_while_sampling(patch, signal.SIGINT)
        assert run(study, tmp_path / "parts", "--draws", 300, *spread) == 130
    assert "Stopped after" in capsys.readouterr().err
    assert 3 < position(tmp_path / "parts/checkpoint")["length"] < 300
    assert run(study, tmp_path / "parts", "--draws", 300) == 0
    assert run(study, tmp_path / "parts", "--draws", 400, *spread) == 0
    assert capsys.readouterr().err.count("Carrying on") == 2
    assert run(study, tmp_path / "whole", "--draws", 400) == 0
    assert_same_draws(bl.load(tmp_path / "parts"), bl.load(tmp_path / "whole"))


@pytest.mark.slow
def test_the_refits_of_a_comparison_are_spread(client, cohort):
    extreme = cohort.with_trait(np.r_[12.0, cohort.trait[1:]])
    settings = SHORT | {"draws": 200, "keep_outliers": True}
    results = {str(size): bl.fit(extreme, expected_loci=size, **settings) for size in (2, 5)}
    with killing(client, 1):
        spread = bl.compare_priors(results, scheduler=client)
    assert spread.predictive["refitted"].min() > 0
    assert spread.predictive.equals(bl.compare_priors(results).predictive)


def assert_same_scans(results, expected):
    for result, local in zip(results, expected, strict=True):
        assert result.table.equals(local.table) and result.summary == local.summary
        if local.permutations:
            np.testing.assert_equal(vars(result.permutations), vars(local.permutations))


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Enough variants for several tasks."""
    prefix = tmp_path_factory.mktemp("wide") / "wide"
    bl.simulate(60, 35_000, loci=2, missing=0.002, covariates=1, seed=1, prefix=prefix)
    return bl.read_plink(prefix, covar=f"{prefix}.covar", min_frequency=0)


@pytest.mark.slow
def test_a_scan_of_two_traits_and_their_permutations_is_spread(client, wide):
    assert wide.variant_count > LEAST_BLOCK
    traits = [wide, wide.with_trait(wide.trait[::-1], "other")]
    settings = {"permutations": 33, "structure": "none"}
    assert_same_scans(bl.scan(traits, scheduler=client, **settings), bl.scan(traits, **settings))


@pytest.mark.slow
@pytest.mark.parametrize("kinship", ["none", "genotypes", "given"])
def test_binary_and_polygenic_scans_are_spread(client, wide, kinship):
    settings = {
        "none": {"structure": "none"},
        "genotypes": {"structure": "polygenic"},
        "given": {"kinship": np.kron(np.eye(20), np.ones((3, 3))) + np.eye(60)},
    }[kinship]
    for cohort in (wide, wide.with_trait(wide.trait > 0)):
        settings["permutations"] = 3 * (kinship == "none" or cohort is wide)
        result = bl.scan([cohort], scheduler=client, **settings)
        assert_same_scans(result, bl.scan([cohort], **settings))


@pytest.mark.slow
def test_the_scan_command_survives_a_killed_worker(client, wide, tmp_path):
    def written(out, *flags):
        data = ["--bfile", wide.genotypes.source.with_suffix(""), "--structure", "none"]
        with pytest.raises(SystemExit, match="0"):
            main(list(map(str, ["scan", *data, "--permutations", 70, "--out", out, *flags])))
        return [(out / name).read_bytes() for name in ("scan.tsv", "permutations.tsv")]

    with killing(client, 3):
        spread = written(
            tmp_path / "spread", "--no-report", "--scheduler", client.scheduler.address
        )
    assert spread == written(tmp_path / "local", "--no-report")


def arrived(workers, genotypes):
    def content(each):
        return each.copies(np.arange(each.variant_count)), each.expected_counts

    return next(workers.map(content, [(workers.share(genotypes),)]))


@pytest.mark.slow
@pytest.mark.parametrize(("shift", "kind"), list(enumerate(["repacked", "vcf", "pgen", "bgen"])))
def test_workers_read_each_format_themselves(client, tmp_path, shift, kind):
    files = pytest.importorskip("imputed_files")
    study = SmallStudy.make(tmp_path)
    study.copies = np.roll(study.copies, shift, axis=0)  # A worker keeps genotypes it has read.
    chances = files.blurred(study.copies, study.copies == 1)
    options = {"pheno": study.table("traits", y=study.trait)}
    options["keep"] = [row[1] for row in study.fam[:30]]
    cohort = {
        "repacked": lambda: study.read(**options),
        "vcf": lambda: bl.read_vcf(
            files.write_vcf(study, files.gp_cells(chances), "GP"), **options
        ),
        "pgen": lambda: bl.read_pgen(files.write_pgen(study, files.dosages_of(chances)), **options),
        "bgen": lambda: bl.read_bgen(*files.write_bgen(study, chances), **options),
    }[kind]()
    workers, hidden = Cluster(client), tmp_path.rename(tmp_path.with_name(f"{kind}-hidden"))
    with pytest.raises(bl.InputError, match=f"cannot open {tmp_path}"):
        arrived(workers, cohort.genotypes)
    hidden.rename(tmp_path)
    np.testing.assert_equal(
        arrived(workers, cohort.genotypes), arrived(Workers(1), cohort.genotypes)
    )


@pytest.mark.slow
@pytest.mark.parametrize("variants", [slice(None, None, -1), slice(6)])
def test_another_file_at_the_path_is_refused(client, tmp_path, variants):
    study = SmallStudy.make(tmp_path, samples=44)
    cohort = study.read()
    replace(study, copies=study.copies[:, variants]).write()
    with pytest.raises(bl.InputError, match="finds other genotypes"):
        bl.fit(cohort, scheduler=client, **SHORT)


@pytest.mark.slow
def test_workers_that_join_late_are_awaited_and_checked(tmp_path):
    (record := tmp_path / "bayesloci-0.0.1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: bayesloci\nVersion: 0.0.1\n")
    with local_cluster(0) as client:
        threading.Timer(0.2, client.cluster.scale, [1]).start()
        assert list(Cluster(client).map(pow, [(2, 3), (3, 2)])) == [8, 9]
        client.run(lambda: sys.path.insert(0, str(tmp_path)))
        with pytest.raises(bl.InputError, match=r"has bayesloci 0\.0\.1, but this run has"):
            Cluster(client)


@pytest.mark.slow
def test_a_failing_cluster_ends_the_run():
    with local_cluster(1) as client:
        workers = Cluster(client)
        with pytest.raises(ConnectionError, match="3 workers were lost on the same task"):
            list(workers.map(os._exit, [(1,)]))
        client.wait_for_workers(1)
        with pytest.raises(ConnectionError, match="was lost"):  # As after Ctrl-C
            list(workers.map(os._exit, [(1,)], lambda: True))
        client.wait_for_workers(1)
        threading.Timer(0.5, client.close).start()
        with pytest.raises(ConnectionError, match="scheduler has gone"):
            list(workers.map(time.sleep, [(3,)]))


@pytest.mark.slow
def test_what_is_no_cluster_is_refused(study, cohort, tmp_path, capsys):
    with socket.socket() as unused, dask_config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unused.getsockname()[1]}", ""):
            assert run(study, tmp_path, "--scheduler", address) == 2
            assert "Give the address of a Dask scheduler" in capsys.readouterr().err
