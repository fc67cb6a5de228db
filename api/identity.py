"""What makes two runs the same run, so that one may carry on from the other's draws."""

import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import toposort

from .data.fingerprints import digest, fingerprints
from .models.ops import Tensor
from .samplers.graph import find_declaration, other_terms
from .samplers.target import Target

_NO_DRAW = ("draws", "time_limit", "cost", "alpha", "prevalence")  # They change none.


def run_identity(model: pm.Model, target: Target, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **fingerprints(target.space.cohort),
        **{name: value for name, value in settings.items() if name not in _NO_DRAW},
        "model": model_fingerprint(model, target),
        **{f"{name} version": version(name) for name in ("bayesloci", "pymc")},
    }


def model_fingerprint(model: pm.Model, target: Target) -> str:
    """A hash of the model's graph, with its constants and data. Comments in its code do not count.

    The density of the user's own terms is included, since it shows transforms and custom code.
    """
    others = other_terms(model, find_declaration(model))
    densities = [model.logp(others)] if others else []
    graph = _of_graph([*model.basic_RVs, *densities])
    start = map(_of_value, target.initial_point.values())
    layout = (part for part in target.space.layout if not isinstance(part, tuple))  # No workspace.
    return digest(graph, *map(_of_value, layout), *target.initial_point, *start)


def _of_graph(outputs: Sequence[Tensor], inputs: Sequence[Tensor] = ()) -> str:
    known = {variable: str(position) for position, variable in enumerate(inputs)}

    def of(variable: Tensor) -> str:
        if variable not in known:
            known[variable] = _of_leaf(variable)
        return known[variable]

    for node in toposort(outputs):
        op = node.op
        inner = (
            _of_graph(op.inner_outputs, op.inner_inputs) if isinstance(op, HasInnerGraph) else ""
        )
        applied = digest(re.sub(r"0x[0-9a-f]+", "", str(op)), inner, *map(of, node.inputs))
        known |= {output: f"{applied}.{position}" for position, output in enumerate(node.outputs)}
    return digest(*map(of, outputs))


def _of_leaf(variable: Tensor) -> str:
    if isinstance(variable, Constant):
        return _of_value(variable.data)
    if isinstance(variable, SharedVariable):
        return _of_value(variable.get_value())
    return str(variable.name)


def _of_value(value: Any) -> str:
    """Seven digits count, as the last few can differ between machines. Generators do not."""
    if hasattr(value, "tocoo"):
        return digest(*map(_of_value, (value.tocoo().data, *value.tocoo().coords)))
    array = np.asarray(value)
    if array.dtype.hasobject:
        return repr(value) if isinstance(value, slice) else type(value).__name__
    if array.dtype.kind != "f":
        return digest(array)
    mantissa, exponent = np.frexp(array)
    return digest(np.asarray(mantissa, np.float32), np.asarray(exponent))
