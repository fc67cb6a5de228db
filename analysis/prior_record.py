"""What a result's summary says of its prior."""

from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.printing import str_for_dist
from pytensor.graph import ancestors

from ..data.tables import listed
from ..models.elicited import NamedModel
from ..models.ops import Tensor
from ..samplers.graph import evaluate, find_declaration, is_random


def prior_record(model: pm.Model) -> dict[str, Any]:
    """The prior's name and elicited numbers, and its distributions in PyMC's own parameters."""
    found = find_declaration(model)
    size = getattr(found.loci_parameters, "size", None)  # A cross has only their densities.
    laws = {} if size is None else {"size": size}
    if found.variances is not None:
        laws["locus_variance"] = found.variances.owner.inputs[0]
    laws |= {rv.name: rv for rv in found.hyperparameters(model)}
    distributions = {name: _law(variable, model) for name, variable in laws.items()}
    name, chosen = (model.prior, model.chosen) if isinstance(model, NamedModel) else ("own", {})
    numbers = {key: np.asarray(value).tolist() for key, value in chosen.items()}
    return {"prior": {"name": name, "hyperparameters": numbers, "distributions": distributions}}


def _law(variable: Tensor, model: pm.Model) -> str:
    node, name = variable.owner, str_for_dist(variable, include_params=False).split(" ~ ")[-1]
    arguments = [each for each in node.inputs if isinstance(each.type, pt.TensorType)]
    with suppress(ValueError, TypeError):  # Not every distribution says which are its parameters.
        arguments = node.op.dist_params(node)
    return f"{name}({', '.join(_argument(each, model) for each in arguments)})"


def _argument(value: Tensor, model: pm.Model) -> str:
    if value in model.basic_RVs:
        return value.name
    if is_random(value):
        return _law(value, model)
    if parents := [each for each in ancestors([value], model.basic_RVs) if is_random(each)]:
        return f"f({', '.join(_argument(each, model) for each in parents)})"
    numbers = np.ravel(value.data if hasattr(value, "data") else evaluate([value])[0])
    text = listed(f"{number:.6g}" for number in numbers)
    return text if len(numbers) == 1 else f"[{text}]"


def prior_lines(record: dict[str, Any]) -> list[str]:
    """The summary's `prior`, for people."""
    chosen = [
        f"{name} {', '.join(value)}" if isinstance(value, list) else f"{name} {value:.4g}"
        for name, value in record["hyperparameters"].items()
    ]
    lines = [f"  {name} ~ {law}" for name, law in record["distributions"].items()]
    return ["; ".join([f"Prior: {record['name']}", *chosen]) + ".", *lines]
