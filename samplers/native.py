"""Calling a compiled function by its address, so that one cached kernel serves every model."""

from typing import Any

import numba
from numba.extending import intrinsic

from ..data.compiled import Array, kernel

ARGUMENTS = (numba.float64[::1],) * 2
_VALUES = numba.float64[:]


@intrinsic
def _call(typing_context: Any, address: Any, vector: Any, constants: Any) -> Any:
    """Call by numba's own convention. If the graph raises an error, the result is empty."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        types = numba.types.UniTuple(_VALUES, 1), ARGUMENTS
        prototype = context.call_conv.get_function_type(*types)
        function = builder.inttoptr(arguments[0], prototype.as_pointer())
        status, result = context.call_conv.call_function(builder, function, *types, arguments[1:])
        values = builder.extract_value(result, 0)
        return builder.select(status.is_error, context.get_constant_null(_VALUES), values)

    return _VALUES(numba.int64, *ARGUMENTS), generate


@kernel
def call_address(address: int, vector: Array, constants: Array, target: Array) -> bool:
    """Fill `target` with the graph's values. If it raises an error, change nothing and say so."""
    values = _call(address, vector, constants)
    if len(values) != len(target):
        return False
    for position, value in enumerate(values):
        target[position] = value
    return True
