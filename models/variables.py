"""What the random variables of `Loci` and `Trait` have in common."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor.random.op import RandomVariable

from ..data.errors import InputError
from .ops import Tensor
from .space import ModelSpace


class SpaceVariable(RandomVariable):
    """A random variable over a space of models. An absent parameter is an empty vector."""

    __props__ = (*RandomVariable.__props__, "space")

    def __init__(self, space: ModelSpace, **properties: Any) -> None:
        self.space = space
        super().__init__(**properties)

    def declare(self, *parameters: Tensor) -> Tensor:
        rng = pt.random.shared_rng(seed=None)
        return self(*parameters, rng=rng, return_next_rng=True)[1]


def is_given(parameter: Tensor) -> bool:
    """Whether a parameter, as a tensor or as its value, has any numbers."""
    return getattr(parameter, "type", parameter).shape != (0,)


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
