"""From a run's draws to its result."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
import pymc as pm
import xarray as xr

from ..data.cohort import Cohort
from ..data.compiled import map_blocks
from ..data.cross import Cross
from ..data.errors import InputError
from ..data.fingerprints import fingerprints
from ..models.space import ROW, TYPE
from ..samplers.draws import Draws
from ..samplers.runner import EFFECTS, stream
from ..samplers.target import Target
from .answers import PER_DRAW, PER_SLOT, Answers
from .cautions import with_cautions
from .cohort_answers import cohort_answers
from .convergence import Verdict
from .crosses.answers import cross_answers
from .crosses.convergence import cross_regions
from .defaults import ALPHA, COST
from .diagnosis import chain_group
from .fitted import KeptModel
from .hyperparameters import stacked, unconstrained
from .implications import prior_group
from .liabilities import check_prevalence, liability_draws
from .log_groups import with_log_densities
from .prediction.predictor_draws import predictor_group
from .prior_record import prior_record
from .regions import Regions, make_regions
from .results import FORMAT_VERSION, as_group
from .trace import Trace

_LIBRARIES = ("bayesloci", "pymc", "pytensor", "arviz-stats", "numba", "numpy")


def summarize(
    sampled: xr.DataTree,
    model: pm.Model | None = None,
    *,
    regions: Any = "ld",
    cost: float = COST,
    alpha: float = ALPHA,
    prevalence: float | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> xr.DataTree:
    """Turn what `pm.sample()` returns into a result like that of `fit`.

    Call it inside the model's `with` block, or pass the model. The options are those of `fit`.
    """
    model = pm.modelcontext(model)
    target, posterior = Target(model, threads), sampled["posterior"].to_dataset()
    check_prevalence(target.space.cohort, prevalence)
    if absent := [rv.name for rv in model.free_RVs if rv.name not in posterior]:
        raise InputError(f"These draws lack {absent}: pass what `pm.sample()` gave for this model.")
    states = stacked(posterior[target.state_name]).astype(np.int32)
    own = stacked(posterior[target.variances_name]) if target.variances_name else states[:, :0, 0]
    draws = Draws(unconstrained(model, target, posterior), states, own.astype(float)).compact()

    def describe(start: int, stop: int) -> Trace:
        some, rng = draws.take(slice(start, stop)), stream(seed, EFFECTS, start)
        return Trace.of(target.space, target.workspace(weights=False), some, {}, rng)

    trace = Trace.join(map_blocks(describe, len(states), threads, 1000), posterior.sizes["chain"])
    slot_names = [
        target.state_name,
        target.state_name.removesuffix("_state"),
        target.variances_name,
        target.latent_name,
    ]
    declared = posterior.drop_vars(slot_names, errors="ignore")
    declared = declared.drop_dims([name for name in declared.dims if _unused(declared, name)])
    chosen = regions_of(target.space.cohort, regions, threads)
    verdict = trace.verdict(target.space, chosen)
    settings = {"seed": seed, "cost": cost, "alpha": alpha, "prevalence": prevalence}
    result = assemble(model, target, trace, declared, chosen, verdict, settings, threads)
    for name in sampled.children.keys() - {"posterior", "observed_data"}:
        result[name] = sampled[name].copy()
    return result


def _unused(dataset: xr.Dataset, dim: Any) -> bool:
    return all(dim not in variable.dims for variable in dataset.data_vars.values())


def regions_of(population: Cohort | Cross, rule: Any, threads: int | None) -> Regions:
    if isinstance(population, Cohort):
        return make_regions(population, rule, threads)
    if rule != "ld":
        raise InputError("A cross's intervals follow from its thresholds, so it takes no regions.")
    return cross_regions(population)


def assemble(
    model: pm.Model,
    target: Target,
    trace: Trace,
    declared: xr.Dataset,
    regions: Regions,
    verdict: Verdict,
    settings: dict[str, Any],
    threads: int | None,
) -> xr.DataTree:
    population, seed = target.space.cohort, settings["seed"]
    if isinstance(population, Cross):
        answers = cross_answers(model, target, trace, verdict, settings)
    else:
        answers = cohort_answers(model, target, trace, regions, verdict, settings, threads)
    answers.posterior.update(liability_draws(target, trace, settings))
    converged = pl.Series([verdict.converged])
    groups = answers.groups | {
        name: as_group(name, frame.with_columns(converged=converged.new_from_index(0, len(frame))))
        for name, frame in answers.tables.items()
    }
    draw_labels = {"chain": np.arange(trace.chains), "draw": np.arange(trace.length)}
    for name, dataset in _draw_groups(target, trace, declared, answers).items():
        groups[name] = dataset.assign_coords(draw_labels)
    groups = with_log_densities(groups, model, target, trace)
    if isinstance(population, Cohort):
        groups |= prior_group(model, seed) | predictor_group(target, trace, seed)
    groups["chain_probability"] = chain_group(verdict)
    groups["observed_data"] = xr.Dataset({target.trait_name: ("sample", population.trait)})
    result = xr.DataTree.from_dict(groups)
    result.encoding["model"] = KeptModel(model)
    summary = _summary(target, answers, verdict, settings) | prior_record(model)
    result.attrs = {
        "format_version": FORMAT_VERSION,
        "converged": int(verdict.converged),
        "summary": json.dumps(with_cautions(summary)),
    }
    return result


def _draw_groups(
    target: Target, trace: Trace, declared: xr.Dataset, answers: Answers
) -> dict[str, xr.Dataset]:
    states = trace.by_chain(trace.draws.states)
    # As a coordinate, it stays out of ArviZ's summaries and plots, where slots mean nothing.
    posterior = answers.posterior.assign_coords(loci=(PER_SLOT, states[..., ROW].copy()))
    # Ours keep their names, so a user's variable of the same name is marked as theirs.
    declared = declared.rename({name: f"{name}_declared" for name in posterior if name in declared})
    names = {"names": ",".join(target.space.types)}
    slots = answers.slots.assign(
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
    return groups | ({"sample_stats": xr.Dataset(statistics)} if statistics else {})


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
    target: Target, answers: Answers, verdict: Verdict, settings: dict[str, Any]
) -> dict[str, Any]:
    cohort = target.space.cohort
    return {
        "format_version": FORMAT_VERSION,
        "samples": cohort.sample_count,
        **answers.summary,
        "scale": "liability" if target.latent_name else "trait",
        "converged": verdict.converged,
        **{str(name): _interval(draws) for name, draws in answers.posterior.items()},
        "convergence": verdict.to_dict(),
        "data": cohort.accounting(),
        "fingerprints": fingerprints(cohort),
        "seed": settings["seed"],
        "settings": settings,
        "versions": {name: version(name) for name in _LIBRARIES},
    }
