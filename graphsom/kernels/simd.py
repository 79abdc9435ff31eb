"""Portable SIMD for kernels: several numbers, called lanes, that one instruction works on.

A `Simd` value is a plain LLVM vector, which LLVM turns into AVX-512, AVX2, SSE or NEON
instructions. Inside a kernel it takes ``+ - * /``, and ``< <= >= >`` give a mask for `where`.
A scalar operand stands for the same number in every lane::

    total = broadcast(0.0, FLOAT64_LANES)
    for k in range(len(row)):
        gap = load(columns, (k, first_node), FLOAT64_LANES) - row[k]
        total = fma(gap, gap, total)

The number of lanes must be a constant. A value that spans several registers keeps several
independent chains of arithmetic in flight, which is how a loop reaches the CPU's full rate.

The functions here generate code. ``simd.pyi`` shows them as a kernel calls them.
"""

import operator
from collections.abc import Callable
from contextlib import suppress

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils

from graphsom.kernels.simd_codegen import (
    INT32,
    Call,
    Simd,
    first_simd,
    operation,
    overload,
    simd_of,
)


def _register_bytes() -> int:
    """The width of the registers of the CPU that numba compiles for. Only speed depends on it."""
    features = config.CPU_FEATURES
    with suppress(RuntimeError):  # LLVM cannot tell on every platform.
        features = binding.get_host_cpu_features().flatten() if features is None else features
    return 64 if "+avx512f" in str(features) else 32 if "+avx" in str(features) else 16


#: How many numbers one register holds.
FLOAT32_LANES = _register_bytes() // 4
FLOAT64_LANES = FLOAT32_LANES // 2


def _comparison(symbol: str) -> Callable[..., ir.Value]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _lesser(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", b, a), b, a)


for _name, _emit in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    overload(getattr(operator, _name), getattr(ir.IRBuilder, _emit))
    overload(getattr(operator, f"i{_name}"), getattr(ir.IRBuilder, _emit))
for _name, _symbol in ("lt", "<"), ("le", "<="), ("ge", ">="), ("gt", ">"):
    overload(getattr(operator, _name), _comparison(_symbol), gives_mask=True)


@operation(lambda value, count: simd_of(value, count))
def broadcast(call: Call) -> ir.Value:
    """Make `count` lanes that all hold `value`, and have its type."""
    return call.vector(0)


@operation(lambda a, b, c: first_simd(a, b, c))
def fma(call: Call) -> ir.Value:
    """Compute ``a * b + c``, in one instruction where the CPU has one."""
    return call.llvm("fmuladd.{}", *call.operands())


@operation(lambda x: x)
def sqrt(call: Call) -> ir.Value:
    """Take the square root of each lane."""
    return call.llvm("sqrt.{}", *call.values)


@operation(lambda x: x)
def fabs(call: Call) -> ir.Value:
    """Take the absolute value of each lane."""
    return call.llvm("fabs.{}", *call.values)


@operation(lambda a, b: first_simd(a, b))
def minimum(call: Call) -> ir.Value:
    """Take the lesser in each lane. As with Python's `min`, a NaN on either side gives `a`."""
    return _lesser(call.builder, *call.operands())


@operation(lambda a, b: first_simd(a, b))
def maximum(call: Call) -> ir.Value:
    """Take the greater in each lane. As with Python's `max`, a NaN on either side gives `a`."""
    a, b = call.operands()
    return call.builder.select(call.builder.fcmp_ordered(">", b, a), b, a)


@operation(lambda x: Simd(types.boolean, x.count))
def not_nan(call: Call) -> ir.Value:
    """Make a mask of the lanes that hold a number."""
    return call.builder.fcmp_ordered("==", call.values[0], call.values[0])


@operation(lambda mask, chosen, other: first_simd(chosen, other))
def where(call: Call) -> ir.Value:
    """Take `chosen` in the lanes where `mask` holds, and `other` in the rest."""
    return call.builder.select(call.values[0], call.vector(1), call.vector(2))


@operation(lambda x, dtype: Simd(dtype.instance_type, x.count))
def convert(call: Call) -> ir.Value:
    """Convert floats to ``np.float32`` or ``np.float64``."""
    widens = call.signature.return_type.dtype > call.signature.args[0].dtype
    resize = call.builder.fpext if widens else call.builder.fptrunc
    return resize(call.values[0], call.result_type)


@operation(lambda total, a, b: total)
def add_pair_products(call: Call) -> ir.Value:
    """Add ``a₁·b₁ + a₂·b₂`` to `total`, where each 32-bit lane of a and b holds two integers."""
    builder, (total, a, b) = call.builder, call.operands()
    count = 2 * total.type.count
    halves, wide = ir.VectorType(ir.IntType(16), count), ir.VectorType(INT32, count)
    products = builder.mul(*(builder.sext(builder.bitcast(x, halves), wide) for x in (a, b)))
    pairs = (call.shuffle(products, products, range(first, count, 2)) for first in (0, 1))
    return builder.add(total, builder.add(*pairs))


@operation(lambda mask: types.int64)
def bits(call: Call) -> ir.Value:
    """Pack a mask of up to 64 lanes into an integer, the first lane in the lowest bit."""
    packed = call.builder.bitcast(call.values[0], ir.IntType(call.values[0].type.count))
    return call.builder.zext(packed, call.result_type)


@operation(lambda word: word)
def lowest_bit(call: Call) -> ir.Value:
    """Find the lowest bit that is set. Of a mask's `bits`, that is the first lane that holds."""
    return call.builder.cttz(call.values[0], cgutils.false_bit)


@operation(lambda word: word)
def count_bits(call: Call) -> ir.Value:
    """Count the bits that are set in an integer."""
    return call.builder.ctpop(call.values[0])


@operation(lambda x: x.dtype)
def reduce_sum(call: Call) -> ir.Value:
    """Add up the lanes, whose count is a power of two."""
    return call.reduce(ir.IRBuilder.fadd)


@operation(lambda x: x.dtype)
def reduce_min(call: Call) -> ir.Value:
    """Find the least of the lanes, whose count is a power of two."""
    return call.reduce(_lesser)


@operation(lambda array, index, count: simd_of(array.dtype, count))
def load(call: Call) -> ir.Value:
    """Read `count` numbers of a contiguous array from `index` on. Bounds are not checked."""
    return call.builder.load(call.address(call.result_type), align=1)


@operation(lambda array, index, x: types.void if array.mutable and array.dtype == x.dtype else None)
def store(call: Call) -> None:
    """Write to a contiguous array of the same dtype from `index` on. Bounds are not checked."""
    call.builder.store(call.values[2], call.address(call.values[2].type), align=1)


@operation(lambda array, index, count, wanted: simd_of(array.dtype, count))
def load_first(call: Call) -> ir.Value:
    """Like `load`, but touch no more than `wanted` numbers, and give zero in the other lanes."""
    builder, kind, wanted = call.builder, call.result_type, call.values[3]
    pointer, result = call.address(kind), cgutils.alloca_once(builder, kind)
    # Only AVX has masked loads. Elsewhere they are slow, so whole loads avoid them.
    is_short = builder.icmp_signed("<", wanted, wanted.type(kind.count))
    with builder.if_else(is_short) as (short, whole):
        with short:
            limits = call.vector(3, Simd(types.int32, kind.count))
            mask = builder.icmp_signed("<", limits.type([*range(kind.count)]), limits)
            some = call.llvm("masked.load.{}.p0", pointer, INT32(1), mask, kind(None))
            builder.store(some, result)
        with whole:
            builder.store(builder.load(pointer, align=1), result)
    return builder.load(result)
