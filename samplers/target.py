"""A PyMC model's posterior, in the form that the kernels read."""

import threading
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.pytensorf import find_rng_nodes
from pytensor.graph import ancestors, graph_replace
from pytensor.tensor.random.basic import CategoricalRV

from ..data.compiled import Array
from ..data.errors import InputError
from ..data.products import Design, own_response
from ..data.reference import by_reference
from ..models.ops import Tensor
from ..models.space import EMPTY, ModelSpace
from ..models.variables import is_given
from .callback import Callback
from .chain import CHEAP, RETAKES_PRODUCTS, WEIGHS_VARIANTS, Chain, Graph, Reader
from .effects import Effects, empty_effects
from .factor import empty_factor
from .graph import (
    INTERPRETED,
    REPEATABLE,
    checked_declaration,
    declared_by,
    evaluate,
    frozen,
    other_terms,
)
from .included import STAGED, empty_included
from .prior import Prior

type Point = dict[str, Array]

_READ = Prior._fields[: Prior._fields.index("contrasts")]
_BY_VARIANT = ("weight", "variant_scale", "variance_share")
_SUPPLY_LOCK = threading.Lock()


def new_seed(rng: np.random.Generator) -> int:
    """A seed for the kernels' generator, which therefore never needs saving."""
    return int(rng.integers(2**32))


class Target:
    """Reads a model once, for all chains.

    Every free variable but the loci's is a hyperparameter, and together they form one vector on
    PyMC's unconstrained scale. The parts of the Prior that depend on them are compiled
    functions of that vector, which the kernels call. The other parts are evaluated here.
    """

    def __init__(self, model: pm.Model, threads: int | None = None) -> None:
        found = checked_declaration(model)
        self.space = space = found.space
        self.state_name, self.trait_name = found.state.name, found.trait.name
        self.latent_name = None if found.latent is None else found.latent.name
        self.variances_name = None if found.variances is None else found.variances.name
        with pytensor.config.change_flags(mode=INTERPRETED), np.errstate(all="ignore"):
            self.initial_point: Point = model.initial_point(random_seed=0)
        values = [
            model.rvs_to_values[rv] for rv in model.free_RVs if rv not in found.slot_variables
        ]
        ends = np.cumsum([0, *(self.initial_point[value.name].size for value in values)])
        self.positions = {value.name: slice(*ends[i : i + 2]) for i, value in enumerate(values)}

        vector = pt.tensor("hyperparameters", shape=(int(ends[-1]),))
        parts = {value: self._part(vector, value) for value in values}

        def of_vector(tensors: list[Tensor]) -> list[Tensor]:
            tensors = frozen(model.replace_rvs_by_values(tensors))
            return graph_replace(tensors, parts, strict=False) if parts else tensors

        trait, others = found.trait_parameters._asdict(), other_terms(model, found)
        given = found.loci_parameters.prior_fields(space.size_count) | trait
        shrunk = found.trait_parameters.shrunk_variances(space.cohort)
        given["shrinkage"] = shrunk / (1 + shrunk)
        log_density = model.logp(others) if others else 0.0
        given["log_density"] = (log_density - pt.log1p(shrunk).sum() / 2)[None]
        fields = {name: given.get(name, pt.constant(np.empty(0))) for name in _READ}
        fields = dict(
            zip(fields, of_vector([f.astype("float64") for f in fields.values()]), strict=True)
        )
        start = self.hyperparameters(self.initial_point)
        self.fields = dict(
            zip(fields, evaluate(list(fields.values()), {vector: start}), strict=True)
        )
        _check_values(self.fields, space)
        self.varying = [name for name, field in fields.items() if vector in ancestors([field])]

        def inputs_of(names: Sequence[str]) -> Array:
            used = set(ancestors([fields[name] for name in names]))
            found = (self.positions[value.name] for value in values if parts[value] in used)
            return np.r_[np.empty(0, np.int64), *found]

        self.updates = np.tile(CHEAP, (len(start), 1))
        self.updates[inputs_of(["shrinkage"])] = RETAKES_PRODUCTS
        self.updates[inputs_of(_BY_VARIANT)] = WEIGHS_VARIANTS
        self._readers = []
        for by_variant in (False, True):
            names = [name for name in self.varying if (name in _BY_VARIANT) == by_variant]
            callback = Callback(vector, [fields[name] for name in names]) if names else None
            self._readers.append((names, inputs_of(names), callback))

        self._supply, outside = None, [trait["offset"], trait["liability"]]
        if found.variances is not None:
            count, outside = pt.lscalar(), [*outside, found.variances.owner.inputs[0]]
            (draws,) = of_vector([change_dist_size(outside[-1], count).astype("float64")])
            function = _compiled_draws([vector, count], draws)
            self._supply = (
                function,
                find_rng_nodes(function.maker.fgraph.outputs) or function.get_shared(),
            )
        # The kernels hold the response and the law of the loci's own variances fixed in a draw.
        held = set(ancestors(model.replace_rvs_by_values(outside)))
        self.ownable = [v.name for v in values if v not in held and v.dtype.startswith("float")]
        fixed_response = not (is_given(trait["offset"]) or self.latent_name)
        self.design = space.make_design(fixed_response=fixed_response, threads=threads)
        self.first_sweep: Array | None = None  # The first chain's tuning fills it in for all.

    def _part(self, vector: Tensor, value: Tensor) -> Tensor:
        shape = self.initial_point[value.name].shape
        return value.type.filter_variable(
            vector[self.positions[value.name]].reshape(shape).astype(value.dtype)
        )

    def __getstate__(self) -> dict[str, Any]:
        """The genotypes travel as a path."""
        state = dict(vars(self))
        if isinstance(self.design, Design):
            state["design"] = cast(Any, self.design)._replace(calls=None, uncertain=None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self.design, Design):
            genotypes = self.space.cohort.genotypes
            calls, uncertain = genotypes.certain.calls, genotypes.uncertain_calls
            self.design = self.design._replace(calls=calls, uncertain=uncertain)

    def hyperparameters(self, point: Point) -> Array:
        parts = [np.ravel(point[name]) for name in self.positions]
        return np.concatenate(parts, dtype=float) if parts else np.empty(0)

    def draw_of(self, point: Point) -> tuple[Array, Array, Array]:
        """Copies of a point's values, as one row of `Draws`."""
        variances = point[self.variances_name] if self.variances_name else ()
        state = np.array(point[self.state_name], np.int32)
        return self.hyperparameters(point), state, np.array(variances, float)

    def draw_variances(self, hyperparameters: Array, count: int, rng: np.random.Generator) -> Array:
        """Draws from the prior of a locus's own variance; none if the model has none."""
        if self._supply is None:
            return np.empty(0)
        function, generators = self._supply
        with _SUPPLY_LOCK:
            for generator in generators:
                generator.set_value(np.random.default_rng(new_seed(rng)), borrow=True)
            draws = function(hyperparameters, np.array(count))
        if (draws < 0).any():
            raise InputError("`locus_variance` must be a distribution of positive numbers.")
        return draws

    def workspace(self, weights: bool = True) -> tuple[Chain, Effects]:
        """The memory that one thread needs. Without `weights`, learned ones are not kept up."""
        views: dict[str, Array] = {}
        readers, cohort = [], self.space.cohort
        for names, inputs, callback in self._readers:
            values = np.concatenate([np.empty(0), *(self.fields[name] for name in names)])
            ends = np.cumsum([len(self.fields[name]) for name in names], dtype=int)
            views |= dict(zip(names, np.split(values, ends), strict=False))
            address, constants = (
                (callback.address, callback.constants) if callback else (0, np.empty(0))
            )
            inputs = inputs if weights or names != ["weight"] else inputs[:0]
            seen, failed = np.full(len(inputs), np.nan), np.zeros(1, bool)
            readers.append(Reader(address, constants, values, inputs, seen, failed))
        prior = Prior(
            **{name: views.get(name, np.array(field)) for name, field in self.fields.items()},
            contrasts=cohort.sample_count - cohort.flat_basis.shape[1],
            log_subsets=np.zeros(self.space.size_count),
            subsets_known=np.zeros(1, np.int64),
        )
        latent = self.positions.get(self.latent_name or "", slice(0, 0))
        trait = np.searchsorted(cohort.levels, cohort.trait) if latent.stop else cohort.trait
        graph = Graph(
            readers[0],
            readers[1],
            "weight" in self.varying,
            self.updates,
            np.array(trait, float),
            int(latent.start),
            int(latent.stop),
        )
        design, room = own_response(self.design), self.space.slots + STAGED
        layout, columns = self.space.chain_parts(design, room)
        included = empty_included(room, len(self.space.types))
        factor = empty_factor(room * int((layout.kinds != EMPTY).sum(axis=2).max()))
        chain = Chain(graph, layout, prior, design, columns, included, factor)
        return by_reference(chain), by_reference(empty_effects(chain))


def _compiled_draws(inputs: list[Tensor], draws: Tensor) -> Any:
    """NumPy is fast enough for plain distributions, but draws a mixture's classes one by one."""
    slow = any(declared_by(v, CategoricalRV, pm.SymbolicRandomVariable) for v in ancestors([draws]))
    with pytensor.config.change_flags(**REPEATABLE):
        mode = None if slow else INTERPRETED
        function = pm.compile(inputs, draws, mode=mode, on_unused_input="ignore")
    function.trust_input = True
    return function


def _check_values(fields: dict[str, Array], space: ModelSpace) -> None:
    for name, values in fields.items():
        if name.startswith("log_"):
            continue
        positive = name in ("type_weights", "variance_share", "residual_variance", "shrinkage")
        if not np.isfinite(values).all():
            raise InputError(f"`{name}` has a value that is missing or infinite.")
        if (positive and (values <= 0).any()) or (
            name == "type_probabilities" and len(values) and (values.min() < 0 or not values.any())
        ):
            raise InputError(f"`{name}` must be positive, but it holds {values.min():g}.")
    fewest = sum(map(_fewest, fields["log_size"].reshape(-1, space.size_count)))
    possible = np.count_nonzero(fields["weight"]) if len(fields["weight"]) else space.slots
    if fewest > (room := min(possible, space.slots)):
        raise InputError(
            f"`size` asks for at least {fewest} loci, but the variants, their weights and "
            f"`slots` leave room for {room} at the start."
        )


def _fewest(log_size: Array) -> int:
    sizes = np.flatnonzero(np.isfinite(log_size))
    if not len(sizes) or np.ptp(sizes) >= len(sizes):
        raise InputError(
            "`size` must allow an unbroken range of numbers of loci, which begins within `slots`: "
            "the moves add and remove one locus at a time."
        )
    return sizes[0]
