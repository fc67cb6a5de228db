"""Lets cached kernels call a model's compiled graph, which is new with each model."""

from functools import cached_property
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from llvmlite import ir
from numba.extending import intrinsic

from ..models.ops import Tensor

_POINTER = numba.types.CPointer(numba.float64)


class Callback:
    """Some vectors of a graph, end to end, as a function of one. `address` suits `call_address`."""

    def __init__(self, vector: Tensor, outputs: list[Tensor]) -> None:
        self._inputs = vector.type.shape[0]
        self._function = pm.compile([vector], [pt.concatenate(outputs)], mode="NUMBA")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_wrapped"}

    @property
    def address(self) -> int:
        return self._wrapped.address

    @cached_property
    def _wrapped(self) -> Any:
        function, inputs = self._function.vm.jit_fn, self._inputs

        def callback(source: Any, target: Any) -> None:
            target[0] = -np.inf  # What stands if the graph raises an error.
            (values,) = function(numba.carray(source, inputs))
            for position, value in enumerate(values):
                target[position] = value

        return numba.cfunc(numba.void(_POINTER, _POINTER))(callback)


@intrinsic
def call_address(typing_context: Any, address: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip((source, target), arguments[1:], strict=True)
        ]
        prototype = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), pointers)
        return context.get_dummy_value()

    return numba.void(numba.int64, source, target), generate
