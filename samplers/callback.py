"""Lets cached kernels call a model's compiled graph, which is new with each model."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ..data.compiled import Array

_POINTER = numba.types.CPointer(numba.float64)


def as_callback(function: Callable[[Array], tuple[Array]], inputs: int) -> Any:
    """Wrap a compiled function of one vector. The result's `address` suits `call_address`."""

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
