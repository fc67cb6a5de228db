"""The prior on which loci affect a trait, and how."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.graph import Apply
from pytensor.tensor.subtensor import AdvancedSubtensor

from ..data.cohort import Cohort
from ..data.compiled import Array
from ..data.errors import InputError
from .codings import MIN_GENOTYPE_COUNT
from .elicitation import BetaBinomialSize
from .ops import LogSubsets, Lookup, Members, Tensor
from .prior_draws import draw_loci
from .space import EMPTY, ROW, TYPE, ModelSpace, Space
from .variables import SpaceVariable, as_tensor, is_given, vector_parameter

DEFAULT_SLOTS = 512


class Declared:
    """A state in the current model, and each of its slots' own variance."""

    def __init__(self, name: str, state: Tensor, locus_variance: Tensor) -> None:
        # Until the step has registered itself, `pm.sample()` would silently use Metropolis.
        import_module("..samplers.step", __package__)
        model, self.space = pm.modelcontext(None), state.owner.op.space
        model.add_coord("kind", self.space.kinds)
        self.state = model.register_rv(state, f"{name}_state")
        self.rows = pm.Deterministic(name, self.state[:, ROW])
        self.variances = pt.constant(np.empty(0))
        if locus_variance is not None:
            distribution = _checked_distribution("locus_variance", locus_variance)
            draws = change_dist_size(distribution, self.space.slots)
            variable = LocusVarianceVariable.declare(draws, self.state)
            self.variances = model.register_rv(variable, f"{name}_variance")


class Loci(Declared):
    """Declare the set of loci, their types and their missing calls, in the current model.

        k ~ size
        P(loci | k) = prod(w_j) / e_k(w)      w = exp(log_weight), or 1: then 1 / C(p, k)
        types ~ Dirichlet-multinomial(type_weights), or Categorical(type_probabilities)
        missing calls ~ the SNP's observed genotype frequencies
        uncertain calls ~ their imputed probabilities

    Any argument that is a number may be a PyMC variable instead.

    Parameters
    ----------
    types
        Any of A (additive), H (heterozygous), D (dominant), R (recessive) and AH (both A and H).
    size
        An unnamed discrete distribution, such as `pm.Poisson.dist(10)`, or a `BetaBinomialSize`.
    type_weights, type_probabilities
        One for each of `types`: a Dirichlet's parameters, by default all 1, or the probabilities.
    log_weight
        One for each of `cohort.variants`. Minus infinity excludes a variant.
    locus_variance
        An unnamed positive distribution. Each locus has its own draw from it, which multiplies
        the variance of its effects and so gives them heavy tails.
    pseudo
        Make each SNP's A and H terms separate candidates, so that `size` counts terms.
    min_genotype_count
        A SNP with fewer heterozygotes or minor homozygotes acts additively, whatever its type.
    slots
        Room for this many loci. Sampling stops with an error if the posterior wants more.
    """

    def __init__(
        self,
        name: str,
        cohort: Cohort,
        *,
        types: Sequence[str] = ("A", "AH"),
        size: BetaBinomialSize | Tensor = None,
        type_weights: Any = None,
        type_probabilities: Any = None,
        log_weight: Any = None,
        locus_variance: Tensor = None,
        pseudo: bool = False,
        min_genotype_count: int = MIN_GENOTYPE_COUNT,
        slots: int = DEFAULT_SLOTS,
    ) -> None:
        if (type_weights is not None) + (type_probabilities is not None) + pseudo > 1:
            raise InputError("Give only one of `type_weights`, `type_probabilities` and `pseudo`.")
        if type_weights is None and type_probabilities is None and not pseudo:
            type_weights = 1.0
        space = Space(
            cohort, types, pseudo=pseudo, min_genotype_count=min_genotype_count, slots=slots
        )
        size = BetaBinomialSize() if size is None else size
        if isinstance(size, BetaBinomialSize):
            size = size.distribution(space.candidates)
        weight = None if log_weight is None else _weight(log_weight)
        parameters = LociParameters(
            size_distribution("size", size),
            vector_parameter("log_weight", weight, cohort.variant_count, "variants"),
            vector_parameter("type_weights", type_weights, len(space.types), "types"),
            vector_parameter("type_probabilities", type_probabilities, len(space.types), "types"),
        )
        variable = LociVariable(space, signature=f"(),(a),(b),(c)->({space.slots},{space.fields})")
        super().__init__(name, variable.declare(*parameters), locus_variance)


def _weight(log_weight: Any) -> Tensor:
    """exp(log_weight), at most 1. For `values[classes]`, only the few values are exponentiated."""
    log_weight = as_tensor(log_weight)
    node = log_weight.owner
    if node and isinstance(node.op, AdvancedSubtensor) and node.inputs[0].ndim == 1:
        return node.op(_weight(node.inputs[0]), *node.inputs[1:])
    largest = log_weight.max()
    return pt.exp(log_weight - pt.where(pt.isneginf(largest), 0.0, largest))


def _checked_distribution(name: str, distribution: Tensor) -> Tensor:
    if (
        getattr(distribution, "owner", None) is None
        or distribution.ndim != 0
        or distribution in pm.modelcontext(None).basic_RVs
    ):
        raise InputError(f"`{name}` must be a distribution of one value, made with `.dist()`.")
    return distribution


def size_distribution(name: str, distribution: Tensor) -> Tensor:
    if not _checked_distribution(name, distribution).dtype.startswith("int"):
        raise InputError(f"`{name}` must be a discrete distribution, such as pm.Poisson.dist(10).")
    return distribution


class LociParameters(NamedTuple):
    size: Tensor
    weight: Tensor
    type_weights: Tensor
    type_probabilities: Tensor

    def prior_fields(self, sizes: int) -> dict[str, Tensor]:
        """What the step method reads."""
        return self._asdict() | {"log_size": pm.logp(self.size, np.arange(sizes))}


class StateVariable(SpaceVariable):
    """A state of its space. Every arrangement of a set over the slots is as likely."""

    dtype = "int32"
    parameters: type

    def make_node(self, *inputs: Tensor) -> Apply:
        """The number of slots is left open, because a result keeps only those that were used."""
        node = super().make_node(*inputs)
        rng, state = node.outputs
        return Apply(self, node.inputs, [rng.type(), state.type.clone(shape=(None, None))()])


def log_arrangements(space: ModelSpace, state: Tensor) -> Tensor:
    filled = pt.neq(state[:, ROW], EMPTY).sum()
    return _log_rising(space.slots - filled + 1.0, filled)


class LociVariable(StateVariable):
    name = "loci"
    parameters = LociParameters
    _print_name = ("Loci", r"\operatorname{Loci}")

    def rng_fn(self, rng: np.random.Generator, *arguments: Array) -> Array:
        space, prior = self.space, LociParameters(*arguments[:-1])
        variants, types = draw_loci(space, *prior, rng)
        if len(variants) > space.slots:
            raise InputError(f"The prior drew {len(variants)} loci: give `Loci` more `slots`.")
        calls = [space.draw_calls(variant, rng) for variant in variants]
        return rng.permutation(space.state_of(variants, types, calls))


def _log_rising(start: Tensor, steps: Tensor) -> Tensor:
    return pt.gammaln(start + steps) - pt.gammaln(start)


@_logprob.register(LociVariable)
def _loci_logp(op: LociVariable, values: list[Tensor], *inputs: Tensor, **kwargs: Any) -> Tensor:
    space, prior = op.space, LociParameters(*inputs[2:])
    members = Members(*Lookup("members", space)(values[0]))
    loci, units = members.variants.shape[0], pt.constant(space.layout.units)[members.types]
    size = units.sum()

    log_density = pm.logp(prior.size, size) + members.log_calls
    log_density -= log_arrangements(space, values[0])
    if is_given(prior.weight):
        log_density += (units * pt.log(prior.weight[members.variants])).sum()
        log_density -= LogSubsets()(prior.weight, pt.constant(space.layout.multiplicity), size)
    else:
        log_density -= _log_rising(space.candidates - size + 1.0, size) - pt.gammaln(size + 1.0)

    if is_given(weights := prior.type_weights):
        tally = pt.eq(members.types[:, None], np.arange(len(space.types))).sum(axis=0)
        log_density += _log_rising(weights, tally).sum() - _log_rising(weights.sum(), loci)
    if is_given(shares := prior.type_probabilities):
        log_density += pt.log(shares[members.types] / shares.sum()).sum()
    return log_density


@_support_point.register(LociVariable)
def _loci_support_point(op: LociVariable, variable: Tensor, *inputs: Tensor) -> Tensor:
    """The fewest loci that the prior allows, which is usually none."""
    space, prior = op.space, LociParameters(*inputs[2:])
    fewest = pt.argmax(pt.isfinite(pm.logp(prior.size, np.arange(space.slots + 1))))
    order = pt.argsort(-prior.weight) if is_given(prior.weight) else pt.arange(space.slots)
    likeliest = pt.argmax(prior.type_probabilities) if is_given(prior.type_probabilities) else 0
    state = pt.constant(space.empty_state())
    fewest = pt.minimum(fewest, space.slots)  # The step refuses more, with the reason.
    state = state[:fewest, ROW].set(pt.constant(space.layout.rows)[order[:fewest]])
    return state[:fewest, TYPE].set(pt.cast(likeliest, "int32"))


class LocusVarianceVariable(SymbolicRandomVariable):
    """A draw from the user's distribution for each filled slot, and 1 for each empty one."""

    extended_signature = "(s),(s,f)->(s)"
    _print_name = ("LocusVariance", r"\operatorname{LocusVariance}")

    @classmethod
    def declare(cls, draws: Tensor, state: Tensor) -> Tensor:
        inputs = [pt.vector(dtype=draws.dtype), state.type()]
        output = pt.where(pt.eq(inputs[1][:, ROW], EMPTY), 1.0, inputs[0]).astype("float64")
        return cls(inputs=inputs, outputs=[output])(draws, state)


@_logprob.register(LocusVarianceVariable)
def _variance_logp(op: Any, values: list[Tensor], draws: Tensor, state: Tensor, **_: Any) -> Tensor:
    """An empty slot's 1 may be outside the support, where even a masked gradient is NaN."""
    (filled,) = pt.neq(state[:, ROW], EMPTY).nonzero()
    return pm.logp(change_dist_size(draws, filled.shape[0]), values[0][filled]).sum()


@_support_point.register(LocusVarianceVariable)
def _variance_support_point(op: Any, variable: Tensor, draws: Tensor, state: Tensor) -> Tensor:
    return pt.where(pt.eq(state[:, ROW], EMPTY), 1.0, draws)
