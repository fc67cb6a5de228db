"""Finding the loci, the trait and their parameters in a PyMC model."""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, graph_replace
from pytensor.tensor.random.op import RandomVariable

from ..data.compiled import Array
from ..data.errors import InputError
from ..models.liability import LiabilityVariable
from ..models.loci import LocusVarianceVariable, StateVariable
from ..models.ops import Tensor
from ..models.trait import TraitParameters, TraitVariable

# For graphs that run once or on whole arrays, compiling would take longer than NumPy does.
INTERPRETED = "FAST_COMPILE"
# With fast math, freshly compiled code and cached code round differently.
REPEATABLE = {"numba__fastmath": False}
_ARGUMENTS = {"weight": "log_weight", "log_size": "size"}  # as the user wrote them


class Declaration(NamedTuple):
    """The variables that `Loci` and `Trait` declared, and their parameters."""

    space: Any
    state: Tensor
    variances: Tensor | None
    trait: Tensor
    loci_parameters: Any
    trait_parameters: TraitParameters

    @property
    def latent(self) -> Tensor | None:
        """The liabilities and cut points, if the trait is binary or ordinal."""
        liability = self.trait_parameters.liability
        return liability if declared_by(liability, LiabilityVariable) else None

    @property
    def slot_variables(self) -> list[Tensor]:
        return [self.state] if self.variances is None else [self.state, self.variances]

    def hyperparameters(self, model: pm.Model) -> list[Tensor]:
        """The free variables that are not the step's own."""
        return [rv for rv in model.free_RVs if rv not in (self.latent, *self.slot_variables)]


def declared_by(variable: Tensor, *kinds: type) -> bool:
    return variable.owner is not None and isinstance(variable.owner.op, kinds)


def is_random(variable: Tensor) -> bool:
    return declared_by(variable, RandomVariable, pm.SymbolicRandomVariable)


def find_declaration(model: pm.Model) -> Declaration:
    states = [rv for rv in model.free_RVs if declared_by(rv, StateVariable)]
    traits = [rv for rv in model.observed_RVs if declared_by(rv, TraitVariable)]
    if len(states) != 1 or len(traits) != 1:
        raise InputError(
            f"A model needs one `Loci` and one `Trait`, but it has {len(states)} and {len(traits)}."
        )
    (state,), (trait,) = states, traits
    parameters = TraitParameters(*trait.owner.inputs[2:])
    if parameters.state is not state:
        raise InputError("`Trait` was given the `Loci` of another model. Declare both in one.")
    own = declared_by(parameters.locus_variance, LocusVarianceVariable)
    return Declaration(
        state.owner.op.space,
        state,
        parameters.locus_variance if own else None,
        trait,
        state.owner.op.parameters(*state.owner.inputs[2:]),
        parameters,
    )


def checked_declaration(model: pm.Model) -> Declaration:
    """Refuse, with the reason, any model whose posterior the step would not sample exactly."""
    found = find_declaration(model)
    state, trait, parameters = found.state, found.trait, found.trait_parameters
    others = {f"`{term.name}`": term for term in other_terms(model, found)}
    others |= {
        f"The trait's `{name}`": getattr(parameters, name) for name in parameters._fields[2:]
    }
    for name, term in others.items():
        if term is not found.latent and found.latent in ancestors([term], blockers=[trait]):
            raise InputError(f"{name} depends on the liabilities, which only `Trait` may do.")
        if state in ancestors([term], blockers=[trait]):
            raise InputError(
                f"{name} depends on which loci are included, which the step method cannot sample "
                "exactly. Say the same through the arguments of `Loci` and `Trait`: `size`, "
                "`log_weight`, `locus_variance`, `variant_scale` or `variance_share`."
            )
    _refuse_undeclared(model, found)
    if not np.array_equal(evaluate([model.rvs_to_values[trait]])[0], found.space.cohort.trait):
        raise InputError("The observed trait is not the cohort's: use `cohort.with_trait`.")
    return found


def _refuse_undeclared(model: pm.Model, found: Declaration) -> None:
    """A `.dist()` in the place of a number would be drawn afresh at each evaluation."""
    parameters = found.loci_parameters._asdict() | found.trait_parameters._asdict()
    del parameters["state"], parameters["locus_variance"]
    laws = {"size": parameters.pop("size")} if "size" in parameters else {}
    if found.variances is not None:
        laws["locus_variance"] = found.variances.owner.inputs[0]
    parameters |= {name: pm.logp(law, law.type()) for name, law in laws.items()}
    parameters |= {term.name: term for term in model.potentials}
    for name, parameter in parameters.items():
        random = filter(is_random, ancestors([parameter], blockers=model.basic_RVs))
        if any(variable not in model.basic_RVs for variable in random):
            raise InputError(
                f"`{_ARGUMENTS.get(name, name)}` depends on a random variable that is not in the "
                'model. Declare it in the model\'s `with` block, with a name: pm.Gamma("name", '
                "...), not pm.Gamma.dist(...)."
            )


def other_terms(model: pm.Model, found: Declaration) -> list[Tensor]:
    """The variables and potentials that the user added."""
    ours = {found.trait, found.latent, *found.slot_variables}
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
