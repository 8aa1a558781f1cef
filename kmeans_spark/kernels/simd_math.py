"""Logarithms and powers of float64 vectors, to about 1e-15: libm takes a lane at a time."""

from __future__ import annotations

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from .jit import inlined
from .simd import STEP, larger, multiply_add, root, splat, vector_op, where_less

_LN2 = 0.6931471805599453
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # n * high is exact
_ATANH = tuple(2 / (2 * i + 1) for i in range(12))
_EXP = tuple(1 / math.factorial(i + 1) for i in range(12))
_BITS = ir.VectorType(ir.IntType(64), STEP)


@vector_op()
def separation(builder: Any, a: Any, b: Any) -> Any:
    """|a - b|."""
    bits = builder.bitcast(builder.fsub(a, b), _BITS)
    return builder.bitcast(builder.and_(bits, _BITS([2**63 - 1] * STEP)), a.type)


@vector_op()
def _rescaled(builder: Any, a: Any, b: Any) -> Any:
    """b times the power of two that brings it within a factor of about 1.5 of a."""
    a_bits, b_bits = builder.bitcast(a, _BITS), builder.bitcast(b, _BITS)
    gap = builder.add(builder.sub(a_bits, b_bits), _BITS([2**51] * STEP))
    binades = builder.and_(gap, _BITS([-(2**52)] * STEP))
    return builder.bitcast(builder.add(b_bits, binades), a.type)


@vector_op()
def _binades(builder: Any, a: Any, b: Any) -> Any:
    """log2(a / b), where that is a whole number."""
    gap = builder.sub(builder.bitcast(a, _BITS), builder.bitcast(b, _BITS))
    whole = builder.ashr(gap, _BITS([52] * STEP))
    return builder.sitofp(builder.trunc(whole, ir.VectorType(ir.IntType(32), STEP)), a.type)


@vector_op()
def _doubled(builder: Any, a: Any, b: Any) -> Any:
    """a * 2^n, where b holds n in its lowest bits."""
    exponent = builder.shl(builder.bitcast(b, _BITS), _BITS([52] * STEP))
    return builder.bitcast(builder.add(builder.bitcast(a, _BITS), exponent), a.type)


@vector_op(lambda vector: vector.dtype)
def greatest(builder: Any, vector: Any) -> Any:
    """The largest lane."""
    kind = ir.FunctionType(ir.DoubleType(), [vector.type])
    name = f"llvm.vector.reduce.fmax.v{STEP}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


@inlined
def _polynomial(x: Any, terms: Any) -> Any:
    """Twelve terms by Estrin's scheme, whose steps wait less for each other than Horner's."""
    square = x * x
    fourth = square * square
    low, middle = _cubic(x, square, terms, 0), _cubic(x, square, terms, 4)
    return multiply_add(multiply_add(_cubic(x, square, terms, 8), fourth, middle), fourth, low)


@inlined
def _cubic(x: Any, square: Any, terms: Any, at: int) -> Any:
    low = multiply_add(x, splat(terms[at + 1], STEP), splat(terms[at], STEP))
    high = multiply_add(x, splat(terms[at + 3], STEP), splat(terms[at + 2], STEP))
    return multiply_add(high, square, low)


@inlined
def log_ratio(a: Any, b: Any) -> Any:
    """log(a / b) of positive, normal numbers, to full precision even when they are close."""
    near = _rescaled(a, b)
    s = (a - near) / (a + near)  # log(a / near) = 2 atanh(s), and |s| <= 0.2
    return multiply_add(_binades(near, b), splat(_LN2, STEP), _polynomial(s * s, _ATANH) * s)


@inlined
def _exp(y: Any) -> Any:
    """Saturates near the ends of float64's range."""
    top, one = splat(709.0, STEP), splat(1.0, STEP)
    y = larger(where_less(y, top, y, top), splat(-700.0, STEP))
    magic = splat(1.5 * 2.0**52, STEP)  # Adding it rounds to a whole number.
    rounded = multiply_add(y, splat(1 / _LN2, STEP), magic)
    n = rounded - magic
    rest = multiply_add(n, splat(-_LN2_LOW, STEP), multiply_add(n, splat(-_LN2_HIGH, STEP), y))
    return _doubled(multiply_add(_polynomial(rest, _EXP), rest, one), rounded)


@inlined
def power(base: Any, p: float) -> Any:
    """base^p, for a base that is not negative and a positive p."""
    halves = int(2 * p)
    if p <= 8 and halves == 2 * p:
        result = root(base) if halves & 1 else base
        for _ in range((halves - 1) >> 1):
            result = result * base
        return result
    result = _exp(splat(p, STEP) * log_ratio(base, splat(1.0, STEP)))
    return where_less(base, splat(1e-300, STEP), splat(0.0, STEP), result)
