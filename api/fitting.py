"""The one-call workflow for a cohort."""

import logging
from dataclasses import asdict
from typing import Any

import pymc as pm
import xarray as xr
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from .analysis.hyperparameters import declared_variables
from .analysis.prior_record import prior_lines, prior_record
from .analysis.regions import make_regions
from .analysis.summarize import assemble
from .data.cohort import Cohort
from .data.errors import InputError
from .defaults import CHAINS, TIME_LIMIT, TUNE
from .log import tell
from .models.loci import DEFAULT_SLOTS
from .models.priors import named_model
from .samplers.step import OutOfSlots
from .samplers.target import Target
from .sampling import Run, Schedule

MOST_SLOTS = 4096


def fit(
    subject: Cohort | pm.Model,
    *,
    chains: int = CHAINS,
    draws: int | None = None,
    tune: int = TUNE,
    time_limit: float = TIME_LIMIT,
    regions: Any = "ld",
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **priors: Any,
) -> xr.DataTree:
    """Find the loci behind a trait.

    Parameters
    ----------
    subject
        A cohort, to fit a named prior, or your own PyMC model of one.
    draws
        Draws in each chain. By default, as many as it takes to converge.
    time_limit
        Seconds of sampling, after which the result holds the draws so far and says so.
    regions
        "ld" for blocks of linkage disequilibrium, "map" for Peltola et al.'s rule, or the path
        of a BED file of genes.
    priors
        `prior`, which names one of `models.priors` and is "peltola" by default, and that prior's
        arguments, such as `types`, `expected_loci` and `heritability`.
    """
    schedule = Schedule(chains, tune, draws, time_limit, seed)
    settings = asdict(schedule) | {"regions": regions if isinstance(regions, str) else "given"}
    if isinstance(subject, pm.Model):
        if priors:
            raise InputError(f"A model has its own priors, so `fit` cannot take {sorted(priors)}.")
        return _fit_model(subject, schedule, regions, settings, threads, progress)
    slots = priors.pop("slots", DEFAULT_SLOTS)
    settings |= {name: value for name, value in priors.items() if name != "annotations"}
    while True:
        model = named_model(subject, slots=slots, **priors)
        try:
            return _fit_model(model, schedule, regions, settings, threads, progress)
        except OutOfSlots:
            if slots >= MOST_SLOTS:
                raise InputError(
                    f"The posterior wants more than {slots} loci, which is the limit. Such a trait "
                    "is polygenic, or the samples are related or stratified."
                ) from None
            slots *= 2


def _fit_model(
    model: pm.Model,
    schedule: Schedule,
    region_rule: Any,
    settings: dict[str, Any],
    threads: int | None,
    show_progress: bool,
) -> xr.DataTree:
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
        target = Target(model, threads)
        regions = make_regions(target.space.cohort, region_rule, threads)
        run = Run(model, target, schedule, threads)
        progress.remove_task(preparing)
        trace, verdict, timed_out = run.finish(regions, progress)
        progress.add_task("Summarising", total=None)
        settings = settings | {"thinning": run.stride, "timed_out": timed_out}
        del run
        declared = declared_variables(model, target, trace)
        result = assemble(model, target, trace, declared, regions, verdict, settings, threads)
    if not verdict.converged:
        logging.getLogger(__package__).warning("\n".join(["Not converged.", *verdict.problems]))
    return result
