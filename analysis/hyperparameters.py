"""Between the sampler's unconstrained vector and the variables that the user declared."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph import ancestors, vectorize_graph

from ..data.compiled import Array
from ..models.ops import Tensor
from ..samplers.graph import evaluate, find_declaration
from ..samplers.target import Target
from .small_groups import FEWEST_SAMPLES
from .trace import Trace

_LARGEST_DETERMINISTIC = 1024


def evaluate_draws(tensors: list[Tensor], draws: dict[Tensor, Array], count: int) -> list[Array]:
    batched = {key: pt.tensor(dtype=key.dtype, shape=(None, *key.type.shape)) for key in draws}
    given = {batched[key]: values.astype(key.dtype) for key, values in draws.items()}
    results = evaluate(vectorize_graph(tensors, batched), given) if tensors else []
    return [
        np.broadcast_to(values, (count, *values.shape[values.ndim - tensor.ndim :]))
        for tensor, values in zip(tensors, results, strict=True)
    ]


def small_deterministics(model: pm.Model, target: Target) -> list[Tensor]:
    """The user's deterministics that are too small to be one for each variant."""
    rows = target.state_name.removesuffix("_state")
    variables = [variable for variable in model.deterministics if variable.name != rows]
    start = {value: target.initial_point[value.name] for value in model.value_vars}
    examples = evaluate(model.replace_rvs_by_values(variables), start) if variables else []
    return [
        variable
        for variable, example in zip(variables, examples, strict=True)
        if example.size <= _LARGEST_DETERMINISTIC
    ]


def sample_effects(model: pm.Model, target: Target) -> set[str]:
    """The variables that estimate the trait in single samples or small groups, through `offset`."""
    found, samples = find_declaration(model), target.space.cohort.sample_count
    in_offset = set(ancestors([found.trait_parameters.offset]))
    fine = {
        variable
        for variable in found.hyperparameters(model)
        if variable in in_offset
        and FEWEST_SAMPLES * target.initial_point[model.rvs_to_values[variable].name].size > samples
    }
    variables = [*model.free_RVs, *model.deterministics]
    return {each.name for each in variables if each.ndim and not fine.isdisjoint(ancestors([each]))}


def variable_draws(
    model: pm.Model, target: Target, trace: Trace, variables: list[Tensor]
) -> xr.Dataset:
    """The draws of some of the user's variables, on the scale that the user declared."""
    found, count = find_declaration(model), len(trace.draws.states)
    tensors, start = model.replace_rvs_by_values(variables), target.initial_point
    needed = set(ancestors(tensors))
    draws = {
        value: trace.draws.hyperparameters[:, part].reshape(count, *start[value.name].shape)
        for value in model.value_vars
        if (part := target.positions.get(value.name)) and value in needed
    }
    slot_values = [model.rvs_to_values[variable] for variable in found.slot_variables]
    if set(slot_values) & needed:
        draws |= dict(
            zip(slot_values, trace.draws.join([trace.draws], target.space.slots)[1:], strict=False)
        )
    dataset = {}
    for variable, values in zip(variables, evaluate_draws(tensors, draws, count), strict=True):
        named = model.named_vars_to_dims.get(variable.name) or [None] * variable.ndim
        dims = [name or f"{variable.name}_dim_{axis}" for axis, name in enumerate(named)]
        dataset[variable.name] = (("chain", "draw", *dims), trace.by_chain(np.array(values)))
    used = {name for dims, _ in dataset.values() for name in dims}
    labels = {
        name: list(values) for name, values in model.coords.items() if name in used and values
    }
    return xr.Dataset(dataset, labels)


def unconstrained(model: pm.Model, target: Target, posterior: xr.Dataset) -> Array:
    """(draws, hyperparameters), from the values that `pm.sample()` reports."""
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    variables = [rv for rv in model.free_RVs if model.rvs_to_values[rv].name in target.positions]
    draws = {rv: stacked(posterior[rv.name]) for rv in variables}
    tensors = [
        transform.forward(rv, *rv.owner.inputs)
        if (transform := model.rvs_to_transforms[rv])
        else rv
        for rv in variables
    ]
    parts = [values.reshape(count, -1) for values in evaluate_draws(tensors, draws, count)]
    return np.concatenate([np.empty((count, 0)), *parts], axis=1)


def stacked(variable: xr.DataArray) -> Array:
    """A variable's draws, with the chains one after another."""
    values = variable.transpose("chain", "draw", ...).to_numpy()
    return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])
