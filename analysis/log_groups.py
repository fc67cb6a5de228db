"""The log densities that a result stores, for ArviZ and for comparisons."""

import numpy as np
import pymc as pm
import xarray as xr

from ..data.compiled import Array
from ..samplers.draws import Draws
from ..samplers.graph import find_declaration
from ..samplers.target import Target
from .densities import leave_one_out, log_densities, predictable, size_prior_and_likelihood
from .hyperparameters import evaluate_draws
from .trace import Trace

POINTWISE_DRAWS = 1000
# Past either bound a result has no pointwise values, and `compare_priors` computes its own.
_MOST_CELLS, _MOST_WORK = 5e6, 2e10


def spaced(chains: int, length: int, total: int) -> Array:
    """About `total` evenly spaced draws in all, as positions in each chain."""
    return np.arange(0, length, -(-chains * length // total))


def at_positions(draws: Draws, chains: int, positions: Array) -> Draws:
    length = len(draws.states) // chains
    return draws.take((length * np.arange(chains)[:, None] + positions).ravel())


def with_log_densities(
    groups: dict[str, xr.Dataset],
    model: pm.Model,
    target: Target,
    trace: Trace,
    threads: int | None,
) -> dict[str, xr.Dataset]:
    """Add `log_prior`, `log_likelihood` if it is small, and two more variables of `slots`.

    Those are each draw's `log_likelihood` given its effects, and each chain's `first_density`,
    by which a model can later be recognised as the result's own.
    """
    per_draw, variance = ("chain", "draw"), trace.scalar("residual_variance").ravel()
    log_size, likelihood = size_prior_and_likelihood(
        target, trace.draws, trace.described.effects, variance
    )
    priors = _declared_priors(model, target, trace.draws) | {"model_size": log_size}
    if len(target.fields["residual_prior"]):
        freedom, scale = target.fields["residual_prior"]
        prior = -(freedom / 2 + 1) * np.log(variance) - freedom * scale / (2 * variance)
        priors["residual_variance"] = prior
    slots = groups["slots"].assign(
        log_likelihood=(per_draw, trace.by_chain(likelihood)),
        first_density=("chain", first_densities(target, trace.draws, trace.chains)),
    )
    log_prior = xr.Dataset(
        {name: (per_draw, trace.by_chain(np.array(values))) for name, values in priors.items()},
        {name: slots[name] for name in per_draw},
    )
    return groups | {"slots": slots, "log_prior": log_prior} | _pointwise(target, trace, threads)


def first_densities(target: Target, draws: Draws, chains: int) -> Array:
    return log_densities(target, at_positions(draws, chains, np.zeros(1, int)))[:, 0]


def _declared_priors(model: pm.Model, target: Target, draws: Draws) -> dict[str, Array]:
    """The log prior of each of the user's variables, on the scale that the user declared."""
    variables = [rv for rv in model.free_RVs if rv not in find_declaration(model).slot_variables]
    if not variables:
        return {}
    count, values = len(draws.states), [model.rvs_to_values[rv] for rv in variables]
    given = {
        value: draws.hyperparameters[:, target.positions[value.name]].reshape(
            count, *target.initial_point[value.name].shape
        )
        for value in values
    }
    tensors = [each.sum() for each in model.logp(variables, jacobian=False, sum=False)]
    names = [f"{rv.name}_declared" if rv.name == "model_size" else rv.name for rv in variables]
    return dict(zip(names, evaluate_draws(tensors, given, count), strict=True))


def _pointwise(target: Target, trace: Trace, threads: int | None) -> dict[str, xr.Dataset]:
    # Never all the draws: these values do not sum to the likelihood, and `az.psense` would
    # take their sum for it.
    total = max(min(POINTWISE_DRAWS, len(trace.draws.states) // 2), 1)
    positions, samples = spaced(trace.chains, trace.length, total), predictable(target)
    cells = trace.chains * len(positions) * len(samples)
    terms = trace.scalar("model_size").mean() + target.space.cohort.basis.shape[1]
    if cells > _MOST_CELLS or cells * terms**2 > _MOST_WORK:
        return {}
    values = leave_one_out(target, at_positions(trace.draws, trace.chains, positions), threads)
    labels = {"chain": np.arange(trace.chains), "draw": positions, "sample": samples}
    by_chain = values.reshape(trace.chains, len(positions), -1)
    return {"log_likelihood": xr.Dataset({target.trait_name: (list(labels), by_chain)}, labels)}
