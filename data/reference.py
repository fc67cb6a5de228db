"""Named records that compiled code receives as one pointer.

numba passes a NamedTuple field by field, which for a record of fifty arrays makes every call,
and the compiler, several times slower. A reference reads the same in code. It points to a table
of 64-bit words: an array's address and shape, a number's bits, or an inner record's own words.
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    overload,
    unbox,
)
from numba.np.arrayobj import populate_array

from .compiled import INNER

_WORD = ir.IntType(64)


def by_reference[T](record: T) -> T:
    """A stand-in for a NamedTuple of contiguous arrays, numbers and such records."""
    return cast(T, _Reference(record))


class _Reference:
    def __init__(self, record: Any) -> None:
        self._record = record  # It keeps the arrays alive.
        self._words = np.array(list(_words(record)), np.uint64)
        self._address = self._words.ctypes.data
        self._numba_type_ = _ReferenceType(numba.typeof(record))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._record, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return by_reference, (self._record,)


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for field in value:
            yield from _words(field)
    elif isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise ValueError("A record passed by reference needs contiguous arrays.")
        yield from (value.ctypes.data, *value.shape)
    else:
        yield int(np.array(value, float if isinstance(value, float) else np.int64).view(np.uint64))


def _word_count(kind: Any) -> int:
    if isinstance(kind, types.BaseTuple):
        return sum(map(_word_count, kind))
    return 1 + getattr(kind, "ndim", 0)


class _ReferenceType(types.Type):
    def __init__(self, record: Any) -> None:
        self.record = record
        digest = hashlib.sha256(f"{record.fields}{record}".encode()).hexdigest()[:12]
        super().__init__(f"{record.instance_class.__name__}_{digest}")

    def field(self, name: str) -> Any:
        kind = self.record[self.record.fields.index(name)]
        return _ReferenceType(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@numba.extending.register_model(_ReferenceType)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _ReferenceType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(_ReferenceType)
def _unbox(kind: _ReferenceType, value: Any, boxer: Any) -> NativeValue:
    address = boxer.pyapi.object_getattr_string(value, "_address")
    pointer = boxer.builder.bitcast(boxer.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    boxer.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _ReferenceType

    def generic_resolve(self, kind: _ReferenceType, name: str) -> Any:
        return kind.field(name) if name in kind.record.fields else None


@lower_getattr_generic(_ReferenceType)
def _read_field(context: Any, builder: Any, kind: _ReferenceType, words: Any, name: str) -> Any:
    start = sum(map(_word_count, kind.record.types[: kind.record.fields.index(name)]))
    field = kind.field(name)

    def read(position: int, as_type: Any = _WORD) -> Any:
        address = builder.gep(words, [_WORD(start + position)])
        value = builder.load(builder.bitcast(address, as_type.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # So loops hoist it.
        return value

    if isinstance(field, _ReferenceType):
        return builder.gep(words, [_WORD(start)])
    if isinstance(field, types.Boolean):
        return cgutils.is_not_null(builder, read(0))
    if not isinstance(field, types.Array):
        return read(0, context.get_value_type(field))
    element = context.get_data_type(field.dtype)
    shape, strides = (
        [read(1 + axis) for axis in range(field.ndim)],
        [_WORD(context.get_abi_sizeof(element))],
    )
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(field)(context, builder)
    populate_array(array, read(0, element.as_pointer()), shape, strides, strides[-1], None)
    return array._getvalue()


def by_field(name: str, versions: dict[type, Any]) -> Callable[..., Any]:
    """A function for compiled code, chosen by the class of one field of its first argument."""

    def function(*arguments: Any) -> Any:
        raise TypeError("Only compiled code can call this function.")

    @overload(function, jit_options=INNER | {"forceinline": True})
    def choose(*arguments: Any) -> Any:
        version = versions[arguments[0].field(name).record.instance_class]

        def call(*arguments: Any) -> Any:
            return version(*arguments)

        call.__qualname__ = f"call_{version.py_func.__qualname__}"  # Cached code links by name.
        return call

    return function
