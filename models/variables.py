"""What the random variables of `Loci` and `Trait` have in common."""

import traceback
import warnings
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.graph import Apply, FunctionGraph, Op, node_rewriter
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.link.numba.dispatch.basic import (
    generate_fallback_impl,
    numba_njit,
    register_funcify_and_cache_key,
)
from pytensor.link.numba.dispatch.random import numba_core_rv_funcify
from pytensor.tensor.random.basic import BetaBinomialRV
from pytensor.tensor.random.op import RandomVariable

from ..data.compiled import Array
from ..data.errors import InputError
from .graph_cache import prepare_graph_cache
from .ops import Tensor
from .space import ModelSpace

prepare_graph_cache()

_PRIOR_STATE = (
    "These predictions draw the loci from their prior, not their posterior. For a result of `fit` "
    "or `summarize`, pass `bayesloci.model_draws(result)` to `pm.sample_posterior_predictive`."
)


class SpaceVariable(RandomVariable):
    """A random variable over a space of models. An absent parameter is an empty vector."""

    __props__ = (*RandomVariable.__props__, "space")

    def __init__(self, space: ModelSpace, **properties: Any) -> None:
        self.space: Any = space  # A cohort's or a cross's, as the subclass has it.
        super().__init__(**properties)

    def declare(self, *parameters: Tensor) -> Tensor:
        rng = pt.random.shared_rng(seed=None)
        return self(*parameters, rng=rng, return_next_rng=True)[1]

    def replicate(self, rng: np.random.Generator, *arguments: Any) -> Array:
        """A draw whose first parameter comes from the posterior. Takes what `rng_fn` takes."""
        return self.rng_fn(rng, *arguments)


class Simulate(Op):
    """A draw of a `SpaceVariable`, in Python, from a seed and its parameters."""

    __props__ = ("variable", "replicate", "output")

    def __init__(self, variable: SpaceVariable, replicate: bool, output: pt.TensorType) -> None:
        self.variable, self.replicate, self.output = variable, replicate, output

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, list(inputs), [self.output()])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        draw = self.variable.replicate if self.replicate else self.variable.rng_fn
        drawn = draw(np.random.default_rng(int(inputs[0])), *inputs[1:], None)
        outputs[0][0] = np.ascontiguousarray(drawn, self.output.dtype)


@register_funcify_and_cache_key(Simulate)
def _compile_simulate(op: Simulate, node: Apply, **kwargs: Any) -> tuple[Any, None]:
    with warnings.catch_warnings(action="ignore"):  # It warns of calling Python, which is meant.
        return generate_fallback_impl(op, node), None


@numba_core_rv_funcify.register(BetaBinomialRV)
def _compile_beta_binomial(op: BetaBinomialRV, node: Apply) -> Any:
    """PyTensor has no compiled form of our default `size`, and would warn of that."""

    @numba_njit
    def draw(rng: np.random.Generator, trials: int, alpha: float, beta: float) -> int:
        return rng.binomial(trials, rng.beta(alpha, beta))

    return draw


def _predicting() -> bool:
    """Whether PyMC is predicting from a posterior. It draws what a trace lacks from the prior."""
    callers = (frame.f_code for frame, _ in traceback.walk_stack(None))
    return pm.sample_posterior_predictive.__code__ in callers


@node_rewriter([SpaceVariable])
def _simulate(graph: FunctionGraph, node: Apply) -> list[Tensor]:
    """Only the compiled graph shows a posterior predictive draw: the trace's state is its input."""
    rng, _, *parameters = node.inputs
    if node.outputs[1].ndim == 2 and _predicting():
        warnings.warn(_PRIOR_STATE, stacklevel=1)
    next_rng, seed = pt.random.integers(2**62, rng=rng, return_next_rng=True)
    simulate = Simulate(node.op, parameters[0] in graph.inputs, node.outputs[1].type)
    return [next_rng, simulate(seed, *parameters)]


# After specialisation, which removes the variables that are needed only for their shapes.
optdb.register(
    "bayesloci_simulate", dfs_rewriter(_simulate), "fast_run", "fast_compile", position=10
)


def is_given(parameter: Tensor) -> bool:
    """Whether a parameter, as a tensor or as its value, has any numbers."""
    return (parameter.type if hasattr(parameter, "type") else parameter).shape != (0,)


def as_tensor(value: Any) -> Tensor:
    """A tensor from numbers, a PyMC variable, or a list of either."""
    if not isinstance(value, list | tuple) and not hasattr(value, "owner"):
        value = np.asarray(value, float)
    return pt.as_tensor(value).astype("float64")


def vector_parameter(name: str, value: Any, length: int, each: str) -> Tensor:
    """One number for each of `length` things, from a scalar or a vector; None gives no numbers."""
    if value is None:
        return pt.constant(np.empty(0))
    tensor = as_tensor(value)
    if tensor.ndim > 1 or tensor.type.shape not in ((), (1,), (None,), (length,)):
        raise InputError(
            f"`{name}` needs one value, or one for each of the {length} {each}, "
            f"but its shape is {tensor.type.shape}."
        )
    if tensor.type.shape in ((), (1,)):
        tensor = pt.broadcast_to(tensor, (length,))
    return pt.specify_shape(tensor, length)
