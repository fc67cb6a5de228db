"""What a result's summary says of its prior."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.printing import str_for_dist

from ..models.elicited import ElicitedModel
from ..samplers.graph import find_declaration


def prior_record(model: pm.Model) -> dict[str, Any]:
    """The prior's name and elicited numbers, and its distributions as PyMC prints them."""
    found, named = find_declaration(model), set(model.named_vars.values())

    def printed(variable: Any) -> str:
        return str_for_dist(variable, named_vars=named).split(" ~ ")[-1]

    distributions = {"size": printed(found.loci_parameters.size)}
    if found.variances is not None:
        distributions["locus_variance"] = printed(found.variances.owner.inputs[0])
    distributions |= {
        rv.name: printed(rv) for rv in model.free_RVs if rv not in found.slot_variables
    }
    name, chosen = (model.prior, model.chosen) if isinstance(model, ElicitedModel) else ("own", {})
    numbers = {key: np.asarray(value).tolist() for key, value in chosen.items()}
    return {"prior": {"name": name, "hyperparameters": numbers, "distributions": distributions}}


def prior_lines(record: dict[str, Any]) -> list[str]:
    """The summary's `prior`, for people."""
    chosen = [
        f"{name} {', '.join(value)}" if isinstance(value, list) else f"{name} {value:.4g}"
        for name, value in record["hyperparameters"].items()
    ]
    lines = [f"  {name} ~ {law}" for name, law in record["distributions"].items()]
    return ["; ".join([f"Prior: {record['name']}", *chosen]) + ".", *lines]
