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

_, _PROCESSOR, _LISTED = cpu_target.target_context.codegen().magic_tuple()
# LLVM does not list ARM's dot product, but knows it from the name: Graviton's, Axion's, Apple's.
_IMPLIED = ["+dotprod"] if _PROCESSOR.startswith(("neoverse", "ampere", "apple-m")) else []
_FEATURES = _LISTED.split(",") + _IMPLIED
# Rows a tile: six vectors of this length, and one of operands, must fit in the registers.
TILE = 64 if "+avx512f" in _FEATURES else 16
# The best way to `dot_bytes` that this processor has, if any.
_PRODUCTS = ("avx512vnni", "avxvnni", "avx2", "dotprod")
BYTE_PRODUCT = next((name for name in _PRODUCTS if f"+{name}" in _FEATURES), None)
# AVX2's sums of two products would saturate, and ARM takes both bytes as signed.
UNSIGNED_BITS = 7 if BYTE_PRODUCT in ("avx2", "dotprod") else 8
HALF_SUMS = BYTE_PRODUCT == "avx2"  # It is twice as fast if it adds in 16 bits.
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


def _instruction(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


def _call(builder: Any, name: str, result: Any, args: list[Any], suffix: str = "") -> Any:
    name = f"{name}.v{result.count}{result.element.intrinsic_name}{suffix}"
    return _instruction(builder, name, result, *args)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """`count` elements from `offset`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = _lowered(context, builder, array, args[0])
        return builder.load(_pointer(builder, data, args[1], count.literal_value), align=1)

    return Vector(array.dtype, count.literal_value)(array, types.intp, count), emit


@vector_op(lambda array: Vector(array.dtype, STEP))
def load_some(builder: Any, array: Any, offset: Any, available: Any) -> Any:
    """STEP elements. Those past `available` are zero and their memory is not read."""
    pointer, index = _pointer(builder, array, offset, STEP), available.type
    kind = pointer.type.pointee
    slot = cgutils.alloca_once(builder, kind)
    with builder.if_else(builder.icmp_signed(">=", available, index(STEP)), True) as (whole, part):
        with whole:
            builder.store(builder.load(pointer, align=1), slot)
        with part:
            places = ir.Constant(ir.VectorType(index, STEP), list(range(STEP)))
            mask = builder.icmp_signed("<", places, _splat(builder, available, STEP))
            operands = [pointer, _INT(1), mask, kind(None)]
            builder.store(_call(builder, "masked.load", kind, operands, ".p0"), slot)
    return builder.load(slot)


def _converted(builder: Any, vector: Any, element: Any) -> Any:
    kind = ir.VectorType(element, vector.type.count)
    convert = builder.fpext if element == ir.DoubleType() else builder.fptrunc
    return vector if vector.type == kind else convert(vector, kind)


@vector_op(lambda vector: Vector(types.float64, vector.count))
def widened(builder: Any, vector: Any) -> Any:
    return _converted(builder, vector, ir.DoubleType())


@vector_op(lambda array: Vector(array.dtype, STEP))
def like(builder: Any, array: Any, vector: Any) -> Any:
    """STEP float64 lanes, rounded to the type of the array's elements."""
    return _converted(builder, vector, array.type.pointee)


@vector_op(lambda _: types.void)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Start fetching an element's cache line. An offset past the end is harmless."""
    address = builder.bitcast(builder.gep(array, [offset]), cgutils.voidptr_t)
    args = [address, _INT(0), _INT(3), _INT(1)]  # to read, into every cache, as data
    _instruction(builder, "prefetch.p0", ir.VoidType(), *args)


@vector_op(lambda _: types.void)
def store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    """Write the vector at `offset`, rounding float64 lanes into a float32 array."""
    pointer = _pointer(builder, array, offset, vector.type.count)
    builder.store(_converted(builder, vector, array.type.pointee), pointer, align=1)


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, count: Any) -> Any:
    """`count` copies of a number."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _splat(builder, args[0], count.literal_value)

    return Vector(value, count.literal_value)(value, count), emit


@vector_op(lambda array: Vector(array.dtype, TILE))
def repeated(builder: Any, array: Any, offset: Any) -> Any:
    """One element, for every row of a tile."""
    return _splat(builder, builder.load(builder.gep(array, [offset])), TILE)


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
    """In each int32 lane, `sums` plus the dot product of four unsigned and four signed bytes.

    With HALF_SUMS, each half of a lane adds two of the products. The halves wrap around, so only
    their final values need fit 16 bits. `joined` ends the sum.
    """
    kind = sums.type
    if HALF_SUMS:
        pairs = _by_register(builder, _pair_products, unsigned, signed)
        added = builder.add(_split(builder, sums, 16), _split(builder, pairs, 16))
        return builder.bitcast(added, kind)
    if BYTE_PRODUCT:
        return _by_register(builder, _quad_products, sums, unsigned, signed)
    top = kind([24] * kind.count)
    for byte in range(4):
        a, b = (builder.shl(v, kind([8 * byte] * kind.count)) for v in (unsigned, signed))
        sums = builder.add(sums, builder.mul(builder.lshr(a, top), builder.ashr(b, top)))
    return sums


@vector_op()
def joined(builder: Any, sums: Any) -> Any:
    """What `dot_bytes` added up, as int32."""
    return _by_register(builder, _pair_sums, sums) if HALF_SUMS else sums


def _by_register(builder: Any, build: Callable[..., Any], *vectors: Any) -> Any:
    """Apply an instruction, which takes one register at a time, to longer int32 vectors."""
    size = {"avx512vnni": 16, "dotprod": 4}.get(BYTE_PRODUCT or "", 8)
    parts = [
        build(builder, *(_shuffle(builder, v, v, [*range(at, at + size)]) for v in vectors))
        for at in range(0, vectors[0].type.count, size)
    ]
    while len(parts) > 1:
        both = list(range(2 * parts[0].type.count))
        parts = [*parts[2:], _shuffle(builder, parts[0], parts[1], both)]
    return parts[0]


def _split(builder: Any, words: Any, bits: int) -> Any:
    return builder.bitcast(words, ir.VectorType(ir.IntType(bits), words.type.count * 32 // bits))


def _quad_products(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    if BYTE_PRODUCT == "dotprod":
        operands = (_split(builder, words, 8) for words in (unsigned, signed))
        return _instruction(builder, "aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *operands)
    name = f"x86.avx512.vpdpbusd.{32 * sums.type.count}"
    return _instruction(builder, name, sums.type, sums, unsigned, signed)


def _pair_products(builder: Any, unsigned: Any, signed: Any) -> Any:
    halves = ir.VectorType(ir.IntType(16), 16)
    operands = (_split(builder, words, 8) for words in (unsigned, signed))
    pairs = _instruction(builder, "x86.avx2.pmadd.ub.sw", halves, *operands)
    return builder.bitcast(pairs, unsigned.type)


def _pair_sums(builder: Any, words: Any) -> Any:
    halves = _split(builder, words, 16)
    return _instruction(builder, "x86.avx2.pmadd.wd", words.type, halves, halves.type([1] * 16))


@vector_op()
def add_words(builder: Any, a: Any, b: Any) -> Any:
    """The sum of int32 lanes."""
    return builder.add(a, b)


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
    index = offset.type
    starts = (_pointer(builder, square, index(i * STEP), STEP) for i in range(STEP))
    rows = [builder.load(start, align=1) for start in starts]
    for _round in range(2):  # Two perfect shuffles transpose each 4 x 4 quarter.
        rows = [
            _shuffle(builder, rows[half + i], rows[half + i + 2], places)
            for half in (0, 4)
            for i in (0, 1)
            for places in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])
        ]
    rows = [  # Only this exchange of two quarters crosses the halves of a register, which is slow.
        _shuffle(builder, rows[i], rows[i + 4], places)
        for places in ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
        for i in range(4)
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
def load_wide(array: Array, offset: int, available: int) -> Any:
    """`load_some`, as float64."""
    return widened(load_some(array, offset, available))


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
