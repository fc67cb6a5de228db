"""The one-call workflow, for a cohort or a cross."""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import arviz_stats  # noqa: F401  It inspects every loaded module, so it is quickest first.
import pymc as pm
import xarray as xr
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from .analysis.assembly import assemble
from .analysis.crosses.states import prior_log_sizes
from .analysis.liabilities import check_prevalence
from .analysis.prior_record import prior_lines, prior_record
from .analysis.summarize import regions_of
from .cautions import announce_structure, guarded
from .checkpoint import Checkpoint
from .data.cohort import Cohort
from .data.cross import Cross
from .data.errors import InputError
from .data.markers import repeatable_algebra
from .data.outliers import furthest, heavy_tails
from .data.structure import check_corrected, with_structure
from .data.workers import Workers
from .defaults import ALPHA, CHAINS, COST, TIME_LIMIT, TUNE
from .identity import run_identity
from .limits import MOST_SLOTS, check_settings, check_size
from .log import logger, tell
from .models import loci, qtl
from .models.priors import named_model
from .models.shriner import shriner
from .samplers.graph import checked_declaration, find_declaration
from .samplers.step import OutOfSlots
from .samplers.target import Target
from .sampling import Run, Schedule
from .spreading import Scheduler, workers_of


def fit(
    subject: Cohort | Cross | pm.Model,
    *,
    chains: int = CHAINS,
    draws: int | None = None,
    tune: int = TUNE,
    time_limit: float = TIME_LIMIT,
    regions: Any = "ld",
    cost: float = COST,
    alpha: float = ALPHA,
    prevalence: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
    progress: bool = True,
    checkpoint: str | Path | Checkpoint | None = None,
    keep_outliers: bool = False,
    structure: str = "auto",
    pcs: int = 0,
    kinship: Any = None,
    **priors: Any,
) -> xr.DataTree:
    """Find the loci behind a trait, and return an ArviZ `DataTree`.

    Read the result with `table`, `summary`, `diagnose` and `report`, and keep it with `save`.

    Parameters
    ----------
    subject
        A cohort or a cross, to fit a named prior, or your own PyMC model of one.
    chains, tune, draws
        Each chain discards `tune` draws and keeps `draws`: by default, as many as it takes to
        converge.
    time_limit
        Seconds of sampling, after which the result holds the draws so far and says so.
    regions
        "ld" for blocks of linkage disequilibrium, "map" for Peltola et al.'s rule, or the path
        of a BED file of genes.
    cost
        The weight of false discoveries, against misses, in the Bayes error that sets thresholds.
    alpha
        For a cross, the genome-wide level that sets the width of an independent test.
    prevalence
        For a binary trait, the share of cases in the population. It adds
        `heritability_population`, which is corrected for the sampling of cases.
    seed, threads
        The same seed gives the same result with any number of threads. By default, every core.
    progress
        Show progress bars, in a terminal.
    scheduler
        A Dask `Client`, or its scheduler's address, whose workers then run the chains.
    checkpoint
        A folder in which to save the run as it goes. The same call carries on from it, and one
        with more `draws` extends it. The result is that of an unbroken run.
    keep_outliers
        Analyse a trait with outliers or a long tail as it is. See `guard_outliers`.
    structure, pcs, kinship
        A cohort's correction for relatives and ancestry, which by default is made where they are
        found. See `with_structure`.
    priors
        `prior`, the name of a function such as `student_t`, by default "laplace", and that
        function's arguments, such as `types`, `expected_loci` and `heritability`. For a cross,
        those of `shriner`, such as `epistasis`.
    """
    schedule = Schedule(chains, tune, draws, time_limit, seed)
    settings = asdict(schedule) | {"regions": regions if isinstance(regions, str) else "given"}
    settings |= {"cost": cost, "alpha": alpha, "prevalence": prevalence}
    settings |= {name: value for name, value in priors.items() if name != "annotations"}
    check_settings(settings | {"threads": threads})
    if not isinstance(subject, Cohort):
        _refuse_correction(structure, pcs, kinship)
    slots = priors.get("slots", (qtl if isinstance(subject, Cross) else loci).DEFAULT_SLOTS)
    if isinstance(checkpoint, str | Path):
        checkpoint = Checkpoint(checkpoint)

    def fit_model(model: pm.Model) -> xr.DataTree:
        return _fit_model(
            model, schedule, regions, settings, threads, workers, progress, checkpoint
        )

    with (
        checkpoint or nullcontext(),
        repeatable_algebra(),
        workers_of(scheduler, Workers(threads)) as workers,
    ):
        if isinstance(subject, pm.Model):
            _check_own_model(subject, priors, keep_outliers, structure)
            return fit_model(subject)
        declare: Any = shriner
        if isinstance(subject, Cohort):
            check_size(subject)
            declare, subject = named_model, guarded(subject, keep_outliers)
            corrected = with_structure(subject, structure, pcs, kinship, threads)
            subject = announce_structure(subject, corrected)
        else:
            subject = guarded(subject, keep_outliers)
        while True:
            try:
                return fit_model(declare(subject, **priors | {"slots": slots}))
            except OutOfSlots:
                slots = _more_slots(slots)


def _refuse_correction(structure: str, pcs: int, kinship: Any) -> None:
    if structure not in ("auto", "none") or pcs or kinship is not None:
        raise InputError(
            "`fit` can correct only a cohort for structure. A cross needs no correction; declare "
            "a model of your own on `with_structure(cohort, ...)`."
        )


def _check_own_model(
    model: pm.Model, priors: dict[str, Any], keep_outliers: bool, structure: str
) -> None:
    if priors:
        raise InputError(f"A model has its own priors, so `fit` cannot take {sorted(priors)}.")
    if isinstance(cohort := checked_declaration(model).space.cohort, Cohort):
        check_size(cohort)
    if not keep_outliers and (fault := heavy_tails(cohort)):
        raise InputError(
            f"The model's trait {fault}, which could create false findings. Declare the model on "
            "`guard_outliers(cohort)`, or pass keep_outliers=True. " + furthest(cohort)
        )
    if isinstance(cohort, Cohort) and structure != "none":
        check_corrected(cohort)


def _more_slots(slots: int) -> int:
    if slots >= MOST_SLOTS:
        raise InputError(
            f"The posterior wants more than {slots:,} loci, which is the limit. Such a trait "
            "is polygenic, or the samples are related or stratified."
        ) from None
    tell([f"The posterior wants more than {slots:,} loci, so the chains get more room."])
    return min(2 * slots, MOST_SLOTS)


def _fit_model(
    model: pm.Model,
    schedule: Schedule,
    region_rule: Any,
    settings: dict[str, Any],
    threads: int | None,
    workers: Workers,
    show_progress: bool,
    checkpoint: Checkpoint | None,
) -> xr.DataTree:
    population = find_declaration(model).space.cohort
    check_prevalence(population, settings["prevalence"])
    tell(prior_lines(prior_record(model)["prior"]))
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with Progress(
        *columns,
        console=console,
        refresh_per_second=2,
        transient=True,
        disable=not (show_progress and console.is_terminal),
    ) as progress:
        preparing = progress.add_task("Preparing (the first run compiles)", total=None)
        regions = regions_of(population, region_rule, threads)
        if regions.left_out:
            tell(
                [f"Regions: {len(regions):,} kept. Left out: {regions.left_out:,} with no variant."]
            )
        target = Target(model, threads)
        if isinstance(population, Cross):
            prior_log_sizes(model, target, schedule.seed)  # What it refuses, it refuses now.
        run = Run(model, target, schedule, workers)
        if checkpoint:
            run.use_checkpoint(checkpoint, run_identity(model, target, settings))
        progress.remove_task(preparing)
        trace, verdict, timed_out = run.finish(regions, progress)
        progress.add_task("Summarising", total=None)
        settings = settings | {"thinning": run.position.stride, "timed_out": timed_out}
        del run
        result = assemble(model, target, trace, regions, verdict, settings, threads)
    if not verdict.converged:
        logger.warning("\n".join(["Not converged.", *verdict.problems]))
    return result
