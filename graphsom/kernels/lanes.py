"""Lanes: a few numbers that a kernel computes on as one, in the CPU's vector registers.

A value of lanes is a plain LLVM vector, which LLVM turns into AVX-512, AVX2, SSE or NEON
instructions. Inside a kernel, lanes take ``+ - * /``, ``abs``, ``min`` and ``max``; comparing
them gives a mask for `where`. A scalar operand stands for the same number in every lane::

    total = splat(0.0, DOUBLES)
    for k in range(len(row)):
        gap = load(columns, (k, first_node), DOUBLES) - row[k]
        total = fma(gap, gap, total)

The number of lanes is a constant. Lanes that span several registers keep several independent
chains of arithmetic in flight, which is how a loop reaches the CPU's full rate.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from graphsom.kernels.lane_type import (
    INT32,
    Lanes,
    across,
    address,
    call,
    choice,
    first_lanes,
    llvm_math,
    operation,
    pick,
    spread,
    suffix,
)

_, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16

#: How many float32 and float64 numbers one register holds.
SINGLES = _REGISTER_BYTES // 4
DOUBLES = _REGISTER_BYTES // 8


@operation
def splat(typing: Any, value: Any, count: Any) -> Any:
    """Make `count` lanes that all hold `value`, and have its type."""
    lanes = Lanes(value, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return spread(context, builder, values[0], value, lanes)

    return lanes(value, count), generate


@operation
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute ``a * b + c``, in one instruction where the CPU has one."""
    return first_lanes(a, b, c)(a, b, c), llvm_math("fmuladd")


@operation
def sqrt(typing: Any, lanes: Any) -> Any:
    """Take the square root of each lane."""
    return lanes(lanes), llvm_math("sqrt")


@operation
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Take `chosen` in the lanes where `mask` holds, and `other` in the rest."""
    lanes = first_lanes(chosen, other)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a = spread(context, builder, values[1], chosen, lanes)
        b = spread(context, builder, values[2], other, lanes)
        return builder.select(values[0], a, b)

    return lanes(mask, chosen, other), generate


@operation
def convert(typing: Any, lanes: Any, dtype: Any) -> Any:
    """Convert lanes to ``np.float32`` or ``np.float64``."""
    result = Lanes(dtype.instance_type, lanes.count)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cast = builder.fpext if result.dtype > lanes.dtype else builder.fptrunc
        return cast(values[0], context.get_value_type(result))

    return result(lanes, dtype), generate


@operation
def bits(typing: Any, mask: Any) -> Any:
    """Pack a mask of up to 64 lanes into an integer, the first lane in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), generate


@operation
def lowest_bit(typing: Any, packed: Any) -> Any:
    """Find the first lane that holds in a mask packed by `bits`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return packed(packed), generate


@operation
def interleave(typing: Any, first: Any, second: Any) -> Any:
    """Make twice as many lanes, by taking from `first` and `second` in turn."""
    places = [place for lane in range(first.count) for place in (lane, lane + first.count)]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return pick(builder, values[0], values[1], places)

    return Lanes(first.dtype, len(places))(first, second), generate


@operation
def sum_across(typing: Any, lanes: Any) -> Any:
    """Add up the lanes, whose count is a power of two."""
    return lanes.dtype(lanes), across(ir.IRBuilder.fadd)


@operation
def min_across(typing: Any, lanes: Any) -> Any:
    """Find the least of the lanes, whose count is a power of two."""
    return lanes.dtype(lanes), across(choice("<"))


@operation
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Read `count` numbers of a contiguous array from `index` on. Bounds are not checked."""
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, signature, values, lanes), align=1)

    return lanes(array, index, count), generate


@operation
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes to a contiguous array of their type from `index` on. Bounds are not checked."""
    if array.dtype != lanes.dtype or not array.mutable:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, signature, values, lanes), align=1)

    return types.void(array, index, lanes), generate


@operation
def load_first(typing: Any, array: Any, index: Any, count: Any, wanted: Any) -> Any:
    """Like `load`, but touch no more than `wanted` numbers, and give zero in the other lanes."""
    lanes, places = Lanes(array.dtype, count.literal_value), Lanes(types.int32, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = address(context, builder, signature, values, lanes)
        kind, limit = context.get_value_type(lanes), values[3]
        result = cgutils.alloca_once(builder, kind)
        # Only AVX has masked loads; elsewhere they are slow, so whole loads go around them.
        runs_short = builder.icmp_signed("<", limit, limit.type(lanes.count))
        with builder.if_else(runs_short) as (short, whole):
            with short:
                numbers = context.get_value_type(places)(list(range(lanes.count)))
                limits = spread(context, builder, limit, types.intp, places)
                operands = pointer, INT32(1), builder.icmp_signed("<", numbers, limits), kind(None)
                name = f"masked.load.{suffix(kind)}.p0"
                builder.store(call(builder, name, kind, operands), result)
            with whole:
                builder.store(builder.load(pointer, align=1), result)
        return builder.load(result)

    return lanes(array, index, count, types.intp), generate


@operation
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing ``array[index]`` into the cache. An index out of bounds does no harm."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = address(context, builder, signature, values, Lanes(array.dtype, 1))
        to_read, to_keep_close, as_data = INT32(0), INT32(3), INT32(1)
        call(builder, "prefetch.p0", ir.VoidType(), (pointer, to_read, to_keep_close, as_data))

    return types.void(array, index), generate
