"""Short vectors for numba, held in registers.

These are LLVM's portable vector types, which it lowers to AVX-512, AVX2 or NEON. They let a kernel
keep a block of a matrix product in registers, which the auto-vectorizer never does. Offsets count
elements of a C-contiguous array, and nothing is bounds-checked.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable

from .jit import Array, inlined

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
# Rows a tile: six vectors of this length, and one of operands, must fit in the registers.
TILE = 64 if "+avx512f" in _FEATURES else 16
# The best way to `dot_bytes` that this processor has, if any.
BYTE_PRODUCT = next((x for x in ("avx512vnni", "avxvnni", "avx2") if f"+{x}" in _FEATURES), None)
UNSIGNED_BITS = 7 if BYTE_PRODUCT == "avx2" else 8  # AVX2's sums of two products would saturate.
# Columns a step when walking along one row. Fixed, so that sums round alike on every machine.
STEP = 8

_INT = ir.IntType(32)
# It drops the first argument, which its own types hide.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned(rows: int, columns: int, dtype: Any = np.float32) -> Array:
    """Zeros that start on a cache line: a vector that straddles two costs two loads."""
    raw = np.zeros(rows * columns * np.dtype(dtype).itemsize + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start - 64].view(dtype).reshape(rows, columns)


def padded(centres: Array) -> Array:
    """(k, d) as aligned float64, with columns of zeros up to a multiple of STEP."""
    wide = aligned(len(centres), round_up(centres.shape[1], STEP), np.float64)
    wide[:, : centres.shape[1]] = centres
    return wide


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def vector_op(result: Callable[[Any], Any] = lambda first: first) -> Callable[..., Any]:
    """Define an operation from a function of an LLVM builder and of its operands' values.

    `result` gives its type from that of the first operand.
    """

    def define(build: Callable[..., Any]) -> Any:
        def typer(_: Any, *operands: Any) -> Any:
            def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
                values = zip(operands, cgutils.unpack_tuple(builder, args[0]), strict=True)
                return build(builder, *(_lowered(context, builder, *each) for each in values))

            return result(operands[0])(types.StarArgTuple.from_types(operands)), emit

        typer.__name__ = build.__name__
        return intrinsic(typer)

    return define


def _lowered(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """An array as a pointer to its data, an integer as an intp, and a vector as it is."""
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    return value if isinstance(kind, Vector) else context.cast(builder, value, kind, types.intp)


def _pointer(builder: Any, data: Any, offset: Any, count: int) -> Any:
    vector = ir.VectorType(data.type.pointee, count)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _shuffle(builder: Any, a: Any, b: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(places)), places))


def _splat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return _shuffle(builder, first, first, [0] * count)


def _call(builder: Any, name: str, result: Any, args: list[Any], suffix: str = "") -> Any:
    name = f"llvm.{name}.v{result.count}{result.element.intrinsic_name}{suffix}"
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """`count` elements from `offset`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = _lowered(context, builder, array, args[0])
        return builder.load(_pointer(builder, data, args[1], count.literal_value), align=1)

    return Vector(array.dtype, count.literal_value)(array, types.intp, count), emit


@vector_op(lambda _: Vector(types.float64, STEP))
def load_wide(builder: Any, array: Any, offset: Any, available: Any) -> Any:
    """STEP elements as float64. Those past `available` are zero and their memory is not read."""
    pointer, index = _pointer(builder, array, offset, STEP), available.type
    kind, wide = pointer.type.pointee, ir.VectorType(ir.DoubleType(), STEP)
    slot = cgutils.alloca_once(builder, kind)
    with builder.if_else(builder.icmp_signed(">=", available, index(STEP)), True) as (whole, part):
        with whole:
            builder.store(builder.load(pointer, align=1), slot)
        with part:
            places = ir.Constant(ir.VectorType(index, STEP), list(range(STEP)))
            mask = builder.icmp_signed("<", places, _splat(builder, available, STEP))
            operands = [pointer, _INT(1), mask, kind(None)]
            builder.store(_call(builder, "masked.load", kind, operands, ".p0"), slot)
    return builder.load(slot) if kind == wide else builder.fpext(builder.load(slot), wide)


@vector_op(lambda _: types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Start fetching an element's cache line. An offset past the end is harmless."""
    address = builder.bitcast(builder.gep(array, [offset]), cgutils.voidptr_t)
    args = [address, _INT(0), _INT(3), _INT(1)]  # to read, into every cache, as data
    kind = ir.FunctionType(ir.VoidType(), [arg.type for arg in args])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), args)


@vector_op(lambda _: types.void)
def store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    """Write the vector at `offset`, rounding float64 lanes into a float32 array."""
    pointer = _pointer(builder, array, offset, vector.type.count)
    if vector.type != pointer.type.pointee:
        vector = builder.fptrunc(vector, pointer.type.pointee)
    builder.store(vector, pointer, align=1)


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, count: Any) -> Any:
    """`count` copies of a number."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _splat(builder, args[0], count.literal_value)

    return Vector(value, count.literal_value)(value, count), emit


@vector_op()
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return _call(builder, "fmuladd", a.type, [a, b, c])


@vector_op()
def where_less(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """Lane by lane, `yes if a < b else no`. All four have one type."""
    return builder.select(builder.fcmp_ordered("<", a, b), yes, no)


@vector_op(lambda _: types.uint64)
def not_above(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which `a > b` is false, as it is for NaN."""
    bits = builder.bitcast(builder.fcmp_unordered("<=", a, b), ir.IntType(a.type.count))
    return builder.zext(bits, ir.IntType(64))


@vector_op()
def root(builder: Any, vector: Any) -> Any:
    return _call(builder, "sqrt", vector.type, [vector])


@vector_op(lambda vector: Vector(types.float32, vector.count))
def to_float(builder: Any, vector: Any) -> Any:
    """int32 lanes as float32."""
    return builder.sitofp(vector, ir.VectorType(ir.FloatType(), vector.type.count))


@vector_op()
def push_byte(builder: Any, packed: Any, vector: Any) -> Any:
    """Shift int32 lanes down a byte, and put the lowest byte of each float32 lane on top."""
    kind = packed.type
    top = builder.shl(builder.bitcast(vector, kind), kind([24] * kind.count))
    return builder.or_(builder.lshr(packed, kind([8] * kind.count)), top)


@vector_op()
def dot_bytes(builder: Any, unsigned: Any, signed: Any, sums: Any) -> Any:
    """In each int32 lane, `sums` plus the dot product of four unsigned and four signed bytes."""
    kind, parts = sums.type, []
    if BYTE_PRODUCT is None:
        top = kind([24] * kind.count)
        for byte in range(4):
            a, b = (builder.shl(v, kind([8 * byte] * kind.count)) for v in (unsigned, signed))
            sums = builder.add(sums, builder.mul(builder.lshr(a, top), builder.ashr(b, top)))
        return sums
    size = 16 if BYTE_PRODUCT == "avx512vnni" else 8
    for at in range(0, kind.count, size):  # The instructions take one register at a time.
        args = [_shuffle(builder, v, v, [*range(at, at + size)]) for v in (sums, unsigned, signed)]
        parts.append(_dot_register(builder, *args))
    while len(parts) > 1:
        joined = list(range(2 * parts[0].type.count))
        parts = [*parts[2:], _shuffle(builder, parts[0], parts[1], joined)]
    return parts[0]


def _dot_register(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    def call(name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    words, count = sums.type, sums.type.count
    if BYTE_PRODUCT != "avx2":
        return call(f"llvm.x86.avx512.vpdpbusd.{32 * count}", words, sums, unsigned, signed)
    a, b = (builder.bitcast(v, ir.VectorType(ir.IntType(8), 4 * count)) for v in (unsigned, signed))
    halves = ir.VectorType(ir.IntType(16), 2 * count)
    pairs = call("llvm.x86.avx2.pmadd.ub.sw", halves, a, b)
    return builder.add(sums, call("llvm.x86.avx2.pmadd.wd", words, pairs, halves([1] * 2 * count)))


@vector_op(lambda vector: vector.dtype)
def total(builder: Any, vector: Any) -> Any:
    """The sum of the lanes, by halving."""
    while (half := vector.type.count // 2) > 0:
        low = _shuffle(builder, vector, vector, list(range(half)))
        vector = builder.fadd(low, _shuffle(builder, vector, vector, list(range(half, 2 * half))))
    return builder.extract_element(vector, _INT(0))


@vector_op(lambda _: types.void)
def transpose(builder: Any, square: Any, tile: Any, offset: Any) -> None:
    """Write the columns of a STEP x STEP square as rows of the tile, from `offset`."""
    index, zipped = offset.type, [lane for i in range(STEP) for lane in (i, STEP + i)]
    starts = (_pointer(builder, square, index(i * STEP), STEP) for i in range(STEP))
    rows = [builder.load(start, align=1) for start in starts]
    for _round in range(STEP.bit_length() - 1):  # Three perfect shuffles transpose 8 x 8.
        rows = [
            _shuffle(builder, rows[i], rows[i + STEP // 2], places)
            for i in range(STEP // 2)
            for places in (zipped[:STEP], zipped[STEP:])
        ]
    for i, row in enumerate(rows):
        at = builder.add(offset, index(i * TILE))
        builder.store(row, _pointer(builder, tile, at, STEP), align=1)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def typer(a: Any, b: Any) -> Any:
        return a if isinstance(a, Vector) and a == b else None

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    type_callable(operation)(lambda _: typer)
    lower_builtin(operation, Vector, Vector)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@inlined
def lanes(value: Any) -> Any:
    """A float32 number for every row of a tile."""
    return splat(np.float32(value), TILE)


@inlined
def smaller(a: Any, b: Any) -> Any:
    return where_less(a, b, a, b)


@inlined
def larger(a: Any, b: Any) -> Any:
    return where_less(b, a, a, b)
