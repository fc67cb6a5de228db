"""Finding the loci, the trait and their parameters in a PyMC model."""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, graph_replace

from ..data.compiled import Array
from ..data.errors import InputError
from ..models.loci import LocusVarianceVariable, StateVariable
from ..models.ops import Tensor
from ..models.trait import TraitParameters, TraitVariable

# For graphs that run once or on whole arrays, compiling would take longer than NumPy does.
INTERPRETED = "FAST_COMPILE"


class Declaration(NamedTuple):
    """The variables that `Loci` and `Trait` declared, and their parameters."""

    space: Any
    state: Tensor
    variances: Tensor | None
    trait: Tensor
    loci_parameters: Any
    trait_parameters: TraitParameters

    @property
    def slot_variables(self) -> list[Tensor]:
        return [self.state] if self.variances is None else [self.state, self.variances]


def declared_by(variable: Tensor, *kinds: type) -> bool:
    return variable.owner is not None and isinstance(variable.owner.op, kinds)


def find_declaration(model: pm.Model) -> Declaration:
    """Refuse, with the reason, any model whose posterior the step would not sample exactly."""
    states = [rv for rv in model.free_RVs if declared_by(rv, StateVariable)]
    traits = [rv for rv in model.observed_RVs if declared_by(rv, TraitVariable)]
    if len(states) != 1 or len(traits) != 1:
        raise InputError(
            f"A model needs one `Loci` and one `Trait`, but it has {len(states)} and {len(traits)}."
        )
    (state,), (trait,) = states, traits
    parameters = TraitParameters(*trait.owner.inputs[2:])
    own = declared_by(parameters.locus_variance, LocusVarianceVariable)
    found = Declaration(
        state.owner.op.space,
        state,
        parameters.locus_variance if own else None,
        trait,
        state.owner.op.parameters(*state.owner.inputs[2:]),
        parameters,
    )
    others = {f"`{term.name}`": term for term in other_terms(model, found)}
    others |= {
        f"The trait's `{name}`": getattr(parameters, name) for name in parameters._fields[2:]
    }
    for name, term in others.items():
        if state in ancestors([term], blockers=[trait]):
            raise InputError(
                f"{name} depends on which loci are included, which the step method cannot sample "
                "exactly. Say the same through the arguments of `Loci` and `Trait`: `size`, "
                "`log_weight`, `locus_variance`, `variant_scale` or `variance_share`."
            )
    if not np.array_equal(model.rvs_to_values[trait].eval(), found.space.cohort.trait):
        raise InputError("The observed trait is not the cohort's: use `cohort.with_trait`.")
    return found


def other_terms(model: pm.Model, found: Declaration) -> list[Tensor]:
    """The variables and potentials that the user added."""
    ours = {found.trait, *found.slot_variables}
    return [term for term in model.basic_RVs + model.potentials if term not in ours]


def frozen(tensors: list[Tensor]) -> list[Tensor]:
    """The same graphs, with `pm.Data` fixed at its present values."""
    data = {
        leaf: pt.constant(leaf.get_value(), dtype=leaf.dtype)
        for leaf in ancestors(tensors)
        if isinstance(leaf, SharedVariable) and isinstance(leaf.type, pt.TensorType)
    }
    return graph_replace(tensors, data, strict=False) if data else tensors


def evaluate(tensors: list[Tensor], given: dict[Tensor, Any] | None = None) -> list[Array]:
    given = given or {}
    function = pm.compile(list(given), tensors, mode=INTERPRETED, on_unused_input="ignore")
    with np.errstate(all="ignore"):
        return function(*given.values())
