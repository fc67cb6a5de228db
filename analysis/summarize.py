"""The result of draws that `pm.sample()` made."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ..data.cohort import Cohort
from ..data.compiled import map_blocks
from ..data.cross import Cross
from ..data.errors import InputError
from ..samplers.draws import Draws
from ..samplers.runner import DIVERGING, EFFECTS, stream
from ..samplers.target import Target
from .assembly import assemble
from .crosses.convergence import cross_regions
from .defaults import ALPHA, COST
from .hyperparameters import stacked, unconstrained
from .judging import judge
from .liabilities import check_prevalence
from .regions import Regions, make_regions
from .results import without
from .trace import Trace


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
    declared = without(posterior, [name for name in slot_names if name in posterior])
    chosen = regions_of(target.space.cohort, regions, threads)
    if "sample_stats" in sampled.children and DIVERGING in sampled["sample_stats"]:
        diverging = stacked(sampled["sample_stats"].to_dataset()[DIVERGING])
        trace.statistics[DIVERGING] = diverging.reshape(len(states), -1).any(axis=1)
    verdict = judge(model, target, trace, chosen, seed)
    settings = {"seed": seed, "cost": cost, "alpha": alpha, "prevalence": prevalence}
    result = assemble(model, target, trace, chosen, verdict, settings, threads, declared)
    for name in sampled.children.keys() - {"posterior", "observed_data"}:
        result[name] = sampled[name].copy()
    return result


def regions_of(population: Cohort | Cross, rule: Any, threads: int | None) -> Regions:
    if isinstance(population, Cohort):
        return make_regions(population, rule, threads)
    if rule != "ld":
        raise InputError("A cross's intervals follow from its thresholds, so it takes no regions.")
    return cross_regions(population)
