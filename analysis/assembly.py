"""From a run's draws to its result."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
import pymc as pm
import xarray as xr

from ..data.cross import Cross
from ..data.fingerprints import fingerprints
from ..models.space import ROW, TYPE
from ..samplers.graph import find_declaration
from ..samplers.target import Target
from .answers import PER_DRAW, PER_SLOT, Answers, Drawn
from .cautions import with_cautions
from .cohort_answers import cohort_answers, cohort_draws
from .convergence import Verdict
from .crosses.answers import cross_answers, cross_draws
from .diagnosis import chain_group
from .fitted import KeptModel
from .hyperparameters import sample_effects, small_deterministics, variable_draws
from .implications import prior_group
from .liabilities import liability_draws
from .log_groups import with_log_densities
from .prediction.predictor_draws import predictor_group
from .prior_record import prior_record
from .privacy import BY_SAMPLE
from .regions import Regions
from .results import FORMAT_VERSION, as_group
from .trace import Trace

_LIBRARIES = ("bayesloci", "pymc", "pytensor", "arviz-stats", "numba", "numpy")


def assemble(
    model: pm.Model,
    target: Target,
    trace: Trace,
    regions: Regions,
    verdict: Verdict,
    settings: dict[str, Any],
    threads: int | None,
    declared: xr.Dataset | None = None,
) -> xr.DataTree:
    """`declared` holds the draws of the user's variables, if they are at hand."""
    population, seed = target.space.cohort, settings["seed"]
    is_cross, failures = isinstance(population, Cross), list[str]()
    if declared is None:
        declared = _declared_draws(model, target, trace, failures)
    for name in sample_effects(model, target) & declared.keys():
        declared[name] = declared[name].assign_attrs({BY_SAMPLE: 1})
    drawn = (cross_draws if is_cross else cohort_draws)(target, trace)
    drawn.posterior.update(liability_draws(target, trace, settings))

    answers = Answers({}, {}, {})
    with sparing_the_draws("The tables", failures):
        if is_cross:
            answers = cross_answers(model, target, trace, verdict, settings)
        else:
            answers = cohort_answers(model, target, trace, regions, verdict, settings, threads)
    converged = pl.Series([verdict.converged])
    groups = answers.groups | {
        name: as_group(name, frame.with_columns(converged=converged.new_from_index(0, len(frame))))
        for name, frame in answers.tables.items()
    }
    groups |= _draw_groups(target, trace, declared, drawn)
    with sparing_the_draws("The log densities", failures):
        groups = with_log_densities(groups, model, target, trace)
    if not is_cross:
        with sparing_the_draws("The draws of the prior", failures):
            groups |= prior_group(model, seed)
        with sparing_the_draws("The weights for prediction", failures):
            groups |= predictor_group(target, trace, seed)
    groups["chain_probability"] = chain_group(verdict)
    groups["observed_data"] = xr.Dataset({target.trait_name: ("sample", population.trait)})

    result = xr.DataTree.from_dict(groups)
    result.encoding["model"] = KeptModel(model)
    summary = _summary(target, drawn, answers, verdict, settings) | prior_record(model)
    summary = with_cautions(summary) | {"failures": failures}
    result.attrs = {"format_version": FORMAT_VERSION, "summary": json.dumps(summary)}
    return result


@contextmanager
def sparing_the_draws(part: str, failures: list[str]) -> Iterator[None]:
    """Draws may have taken hours, so a result that lacks a part is better than none."""
    try:
        yield
    except Exception as error:
        # The error's own words may show data, so only the terminal gets them.
        failures.append(f"{part} could not be made ({type(error).__name__}). The draws are kept.")
        logging.getLogger(__package__).exception(failures[-1])


def _declared_draws(
    model: pm.Model, target: Target, trace: Trace, failures: list[str]
) -> xr.Dataset:
    draws = variable_draws(model, target, trace, find_declaration(model).hyperparameters(model))
    with sparing_the_draws("The model's deterministics", failures):
        draws.update(variable_draws(model, target, trace, small_deterministics(model, target)))
    return draws


def _draw_groups(
    target: Target, trace: Trace, declared: xr.Dataset, drawn: Drawn
) -> dict[str, xr.Dataset]:
    states = trace.by_chain(trace.draws.states)
    # As a coordinate, it stays out of ArviZ's summaries and plots, where slots mean nothing.
    posterior = drawn.posterior.assign_coords(loci=(PER_SLOT, states[..., ROW].copy()))
    # Ours keep their names, so a user's variable of the same name is marked as theirs.
    declared = declared.rename({name: f"{name}_declared" for name in posterior if name in declared})
    names = {"names": ",".join(target.space.types)}
    slots = drawn.slots.assign(
        declared_type=(PER_SLOT, states[..., TYPE].astype(np.int8), names),
        heritability=(PER_SLOT, trace.by_chain(trace.described.shares)),
    )
    if target.variances_name:
        slots["variance"] = PER_SLOT, trace.by_chain(trace.draws.variances)
    statistics = {
        name: (PER_DRAW, trace.by_chain(values)) for name, values in trace.statistics.items()
    }
    groups = {
        "posterior": posterior.merge(declared.drop_vars(PER_DRAW, errors="ignore")),
        "slots": slots,
    }
    groups |= {"sample_stats": xr.Dataset(statistics)} if statistics else {}
    labels = {"chain": np.arange(trace.chains), "draw": np.arange(trace.length)}
    return {name: group.assign_coords(labels) for name, group in groups.items()}


def _interval(draws: xr.DataArray) -> dict[str, Any]:
    """Or, for a vector, one under each of its labels."""
    if draws.ndim > len(PER_DRAW):
        labels = draws[draws.dims[-1]].to_numpy()
        return {str(label): _interval(draws[..., at]) for at, label in enumerate(labels)}
    values = draws.to_numpy()
    lower, upper = np.quantile(values, [0.025, 0.975], method="inverted_cdf")
    estimates = {"mean": values.mean(), "sd": values.std(), "lower": lower, "upper": upper}
    return {name: float(value) for name, value in estimates.items()}


def _summary(
    target: Target, drawn: Drawn, answers: Answers, verdict: Verdict, settings: dict[str, Any]
) -> dict[str, Any]:
    cohort = target.space.cohort
    return {
        "format_version": FORMAT_VERSION,
        "samples": cohort.sample_count,
        "variants": cohort.marker_count if isinstance(cohort, Cross) else cohort.variant_count,
        **answers.summary,
        "scale": "liability" if target.latent_name else "trait",
        "converged": verdict.converged,
        **{str(name): _interval(draws) for name, draws in drawn.posterior.items()},
        "convergence": verdict.to_dict(),
        "data": cohort.accounting(),
        "fingerprints": fingerprints(cohort),
        "seed": settings["seed"],
        "settings": settings,
        "versions": {name: version(name) for name in _LIBRARIES},
    }
