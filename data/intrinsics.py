"""Processor instructions that numba does not expose. LLVM lowers them for any processor."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The number of set bits of a 64-bit word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit word, or 64 if it has none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


def _word_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """From the first two arguments: a contiguous byte array, and an offset."""
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(start, [arguments[1]]), ir.IntType(64).as_pointer())


@intrinsic
def word_at(typing_context: Any, data: Any, offset: Any) -> Any:
    """Eight bytes of a contiguous byte array as one word, at any alignment."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_address(context, builder, signature, arguments), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def set_word_at(typing_context: Any, data: Any, offset: Any, word: Any) -> Any:
    """The reverse of `word_at`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _word_address(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.void(data, types.int64, types.int64), generate


@intrinsic
def integers_at(typing_context: Any, address: Any) -> Any:
    """A pointer to contiguous int64 values, which can be indexed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())

    return types.CPointer(types.int64)(types.int64), generate


@intrinsic
def prefetch(typing_context: Any, data: Any, offset: Any) -> Any:
    """Begin to bring a byte of a contiguous array into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _word_address(context, builder, signature, arguments)
        read, every_cache, not_code = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, read, every_cache, not_code])
        return context.get_dummy_value()

    return types.void(data, types.int64), generate


def _row_adder(width_bytes: int) -> Any:
    """`add(matrix, rows, pairs, column, out)` sums `width_bytes` of each listed row into `out`.

    The sums stay in vector registers, where numba's own loops would keep them in memory. Rows
    are taken in pairs, on two accumulators, to hide the latency of an addition.
    """

    @intrinsic
    def add(typing_context: Any, matrix: Any, rows: Any, pairs: Any, column: Any, out: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            source, listed, target = (
                context.make_array(kind)(context, builder, arguments[position])
                for kind, position in ((matrix, 0), (rows, 1), (out, 4))
            )
            lanes = 8 * width_bytes // matrix.dtype.bitwidth
            vector = ir.VectorType(context.get_data_type(matrix.dtype), lanes)
            stride = builder.extract_value(source.shape, 1)

            def vector_at(array: Any, offset: Any) -> Any:
                address = builder.gep(array.data, [builder.add(offset, arguments[3])])
                return builder.bitcast(address, vector.as_pointer())

            totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(2)]
            with cgutils.for_range(builder, arguments[2]) as loop:
                for half, total in enumerate(totals):
                    entry = builder.add(builder.add(loop.index, loop.index), stride.type(half))
                    row = builder.zext(builder.load(builder.gep(listed.data, [entry])), stride.type)
                    values = builder.load(vector_at(source, builder.mul(row, stride)), align=4)
                    builder.store(builder.fadd(builder.load(total), values), total)
            result = builder.fadd(*(builder.load(total) for total in totals))
            builder.store(result, vector_at(target, stride.type(0)), align=4)
            return context.get_dummy_value()

        return types.void(matrix, rows, types.int64, types.int64, out), generate

    return add


NARROW_BYTES, WIDE_BYTES = 32, 128
add_narrow_rows = _row_adder(NARROW_BYTES)
add_wide_rows = _row_adder(WIDE_BYTES)


def _sum_as_tree(builder: Any, terms: list[Any]) -> Any:
    """So that no addition waits for all the others."""
    while len(terms) > 1:
        terms = [*terms[2:], builder.fadd(*terms[:2])]
    return terms[0]


@intrinsic
def add_entries(
    typing_context: Any, out: Any, target: Any, start: Any, table: Any, entries: Any
) -> Any:
    """`out[target] = out[start] + sum(table[entries])`, for rows of `NARROW_BYTES` and a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(
            context.get_data_type(out.dtype), 8 * NARROW_BYTES // out.dtype.bitwidth
        )
        sums, source = (
            builder.bitcast(
                context.make_array(kind)(context, builder, value).data, vector.as_pointer()
            )
            for kind, value in ((out, arguments[0]), (table, arguments[3]))
        )
        terms = [
            builder.load(builder.gep(source, [entry]), align=4)
            for entry in cgutils.unpack_tuple(builder, arguments[4])
        ]
        terms.append(builder.load(builder.gep(sums, [arguments[2]]), align=4))
        builder.store(_sum_as_tree(builder, terms), builder.gep(sums, [arguments[1]]), align=4)
        return context.get_dummy_value()

    return types.void(out, types.int64, types.int64, table, entries), generate


_QUAD = ir.VectorType(ir.DoubleType(), 4)


def _splat(builder: Any, value: Any) -> Any:
    kind = ir.VectorType(value.type, _QUAD.count)
    first = builder.insert_element(kind(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, _QUAD.count)(None))


def _marked_quads(context: Any, builder: Any, signature: Any, arguments: Any) -> Iterator[Any]:
    """From an array, a word's position and its bits: each four values' address, and their marks."""
    values = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    start = builder.gep(values, [builder.mul(arguments[1], arguments[1].type(64))])
    start, bits = builder.bitcast(start, _QUAD.as_pointer()), _splat(builder, arguments[2])
    for quad in range(64 // _QUAD.count):
        own = bits.type([1 << _QUAD.count * quad + lane for lane in range(_QUAD.count)])
        marks = builder.icmp_unsigned("==", builder.and_(bits, own), own)
        yield builder.gep(start, [cgutils.int32_t(quad)]), marks


@intrinsic
def sum_marked(typing_context: Any, values: Any, word: Any, bits: Any) -> Any:
    """The sum of those of a word's 64 float64 values whose bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [
            builder.select(marks, builder.load(address, align=8), _QUAD(None))
            for address, marks in _marked_quads(context, builder, signature, arguments)
        ]
        total = _sum_as_tree(builder, terms)
        lanes = (builder.extract_element(total, cgutils.int32_t(at)) for at in range(_QUAD.count))
        return _sum_as_tree(builder, list(lanes))

    return types.float64(values, types.int64, types.uint64), generate


@intrinsic
def add_to_marked(typing_context: Any, values: Any, word: Any, bits: Any, amount: Any) -> Any:
    """Add an amount to those same values."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        amounts = _splat(builder, arguments[3])
        for address, marks in _marked_quads(context, builder, signature, arguments):
            added = builder.select(marks, amounts, _QUAD(None))
            builder.store(builder.fadd(builder.load(address, align=8), added), address, align=8)
        return context.get_dummy_value()

    return types.void(values, types.int64, types.uint64, types.float64), generate
