"""From a run's draws to its result."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
import pymc as pm
import xarray as xr

from ..data.compiled import Array, map_blocks
from ..data.errors import InputError
from ..data.fingerprints import fingerprints
from ..models.space import CALLS, ROW, TYPE
from ..samplers.draws import Draws
from ..samplers.runner import EFFECTS, stream
from ..samplers.target import Target
from .convergence import Verdict
from .credible_sets import credible_sets
from .diagnosis import chain_group
from .fitted import KeptModel
from .heritability import SCALARS, describe_draws
from .hyperparameters import stacked, unconstrained
from .implications import prior_group
from .log_groups import with_log_densities
from .model_prior import region_priors
from .plot_groups import plot_groups
from .prior_record import prior_record
from .region_table import region_table
from .regions import Regions, make_regions
from .results import FORMAT_VERSION, as_group
from .trace import Trace
from .variant_table import variant_table

_LIBRARIES = ("bayesloci", "pymc", "pytensor", "arviz-stats", "numba", "numpy")


def summarize(
    sampled: xr.DataTree,
    model: pm.Model | None = None,
    *,
    regions: Any = "ld",
    seed: int = 0,
    threads: int | None = None,
) -> xr.DataTree:
    """Turn what `pm.sample()` returns into a result like that of `fit`.

    Call it inside the model's `with` block, or pass the model. `regions` is "ld" for blocks of
    linkage disequilibrium, "map" for Peltola et al.'s rule, or the path of a BED file of genes.
    """
    model = pm.modelcontext(model)
    target, posterior = Target(model, threads), sampled["posterior"].to_dataset()
    if absent := [rv.name for rv in model.free_RVs if rv.name not in posterior]:
        raise InputError(f"These draws lack {absent}: pass what `pm.sample()` gave for this model.")
    states = stacked(posterior[target.state_name]).astype(np.int32)
    own = stacked(posterior[target.variances_name]) if target.variances_name else states[:, :0, 0]
    draws = Draws(unconstrained(model, target, posterior), states, own.astype(float)).compact()

    def describe(start: int, stop: int) -> Trace:
        some, rng = draws.take(slice(start, stop)), stream(seed, EFFECTS, start)
        return Trace(some, describe_draws(*target.workspace(), some, rng), {})

    trace = Trace.join(map_blocks(describe, len(states), threads, 1000), posterior.sizes["chain"])
    slot_names = [
        target.state_name,
        target.state_name.removesuffix("_state"),
        target.variances_name,
    ]
    declared = posterior.drop_vars(slot_names, errors="ignore")
    declared = declared.drop_dims([name for name in declared.dims if _unused(declared, name)])
    chosen = make_regions(target.space.cohort, regions, threads)
    verdict = trace.verdict(target.space, chosen)
    result = assemble(model, target, trace, declared, chosen, verdict, {"seed": seed}, threads)
    for name in sampled.children.keys() - {"posterior", "observed_data"}:
        result[name] = sampled[name].copy()
    return result


def _unused(dataset: xr.Dataset, dim: Any) -> bool:
    return all(dim not in variable.dims for variable in dataset.data_vars.values())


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
    space, cohort, seed = target.space, target.space.cohort, settings["seed"]
    included, types = trace.variants(space), trace.reported_types(space)
    variants = variant_table(target, trace, seed, threads)
    pip, priors = variants["pip"].to_numpy(), region_priors(model, target, regions, seed)
    by_region = region_table(cohort, regions, included, types, space.reported_types, pip, priors)
    tables = {
        "variants": variants.with_columns(**verdict.variants.columns("pip")),
        "regions": by_region.with_columns(**verdict.regions.columns("probability")),
        "credible_sets": credible_sets(cohort, included, pip),
    }
    groups = {
        name: as_group(
            name,
            frame.with_columns(
                converged=pl.Series([verdict.converged]).new_from_index(0, len(frame))
            ),
        )
        for name, frame in tables.items()
    }
    draw_labels = {"chain": np.arange(trace.chains), "draw": np.arange(trace.length)}
    for name, dataset in _draw_groups(target, trace, declared, types).items():
        groups[name] = dataset.assign_coords(draw_labels)
    groups = with_log_densities(groups, model, target, trace, threads)
    groups["chain_probability"] = chain_group(verdict)
    groups["observed_data"] = xr.Dataset({target.trait_name: ("sample", cohort.trait)})
    groups |= plot_groups(cohort, regions, tables, threads)
    result = xr.DataTree.from_dict(groups | prior_group(model, seed))
    result.encoding["model"] = KeptModel(model)
    result.attrs = {
        "format_version": FORMAT_VERSION,
        "converged": int(verdict.converged),
        "summary": json.dumps(_summary(target, trace, verdict, settings) | prior_record(model)),
    }
    return result


def _draw_groups(
    target: Target, trace: Trace, declared: xr.Dataset, types: Array
) -> dict[str, xr.Dataset]:
    per_draw, per_slot = ("chain", "draw"), ("chain", "draw", "slot")
    states = trace.by_chain(trace.draws.states)
    posterior = xr.Dataset({name: (per_draw, trace.scalar(name)) for name in SCALARS})
    # As a coordinate, it stays out of ArviZ's summaries and plots, where slots mean nothing.
    posterior.coords["loci"] = per_slot, np.ascontiguousarray(states[..., ROW])
    # Ours keep their names, so a user's variable of the same name is marked as theirs.
    declared = declared.rename({name: f"{name}_declared" for name in posterior if name in declared})
    slots = xr.Dataset(
        {
            "type": (per_slot, types, {"names": ",".join(target.space.reported_types)}),
            "declared_type": (
                per_slot,
                states[..., TYPE].astype(np.int8),
                {"names": ",".join(target.space.types)},
            ),
            "effect": ((*per_slot, "copies"), trace.by_chain(trace.described.effects)),
        },
        {"copies": [1, 2]},
    )
    if target.space.call_words:
        slots["latent_calls"] = (*per_slot, "word"), states[..., CALLS:]
    if target.variances_name:
        slots["variance"] = per_slot, trace.by_chain(trace.draws.variances)
    statistics = {
        name: (per_draw, trace.by_chain(values)) for name, values in trace.statistics.items()
    }
    groups = {
        "posterior": posterior.merge(declared.drop_vars(per_draw, errors="ignore")),
        "slots": slots,
    }
    return groups | ({"sample_stats": xr.Dataset(statistics)} if statistics else {})


def _interval(values: Array) -> dict[str, float]:
    lower, upper = np.quantile(values, [0.025, 0.975], method="inverted_cdf")
    estimates = {"mean": values.mean(), "sd": values.std(), "lower": lower, "upper": upper}
    return {name: float(value) for name, value in estimates.items()}


def _summary(
    target: Target, trace: Trace, verdict: Verdict, settings: dict[str, Any]
) -> dict[str, Any]:
    cohort = target.space.cohort
    return {
        "format_version": FORMAT_VERSION,
        "samples": cohort.sample_count,
        "variants": cohort.variant_count,
        "converged": verdict.converged,
        **{name: _interval(trace.scalar(name)) for name in SCALARS},
        "convergence": verdict.to_dict(),
        "data": cohort.accounting(),
        "fingerprints": fingerprints(cohort),
        "seed": settings["seed"],
        "settings": settings,
        "versions": {name: version(name) for name in _LIBRARIES},
    }
