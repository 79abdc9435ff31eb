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

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16

#: How many float32 and float64 numbers one register holds.
SINGLES = _REGISTER_BYTES // 4
DOUBLES = _REGISTER_BYTES // 8

_INT32 = ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Make zeros that start on a cache line, since a load across two lines costs double."""
    size = np.dtype(dtype).itemsize
    for side in shape:
        size *= side
    spare = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % 64)


class Lanes(types.Type):
    """The numba type of `count` floats, or of a mask of `count` booleans."""

    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _first_lanes(*kinds: types.Type) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _spread(context: Any, builder: Any, value: Any, kind: types.Type, lanes: Lanes) -> Any:
    """Pass lanes through, and copy a scalar to every lane."""
    if kind == lanes:
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    blank = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(blank, scalar, _INT32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INT32, lanes.count)(None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a numba code generator of ``emit(builder, *vectors)``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _first_lanes(*signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *each, lanes) for each in operands))

    return generate


def _suffix(vector_type: Any) -> str:
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


def _call(builder: Any, name: str, result: Any, operands: Sequence[Any]) -> Any:
    """Emit a call of one of LLVM's portable functions."""
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, operands)


def _math(name: str) -> Callable[..., Any]:
    return _lanewise(
        lambda builder, x, *rest: _call(builder, f"{name}.{_suffix(x.type)}", x.type, (x, *rest))
    )


def _define(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    """Teach numba a Python function of two operands, one of which may be a scalar."""

    def result(left: types.Type, right: types.Type) -> Lanes | None:
        lanes = _first_lanes(left, right)
        return Lanes(types.boolean, lanes.count) if lanes and gives_mask else lanes

    type_callable(function)(lambda context: result)
    for operands in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *operands)(_lanewise(emit))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _choice(symbol: str) -> Callable[..., Any]:
    """Emit `min` or `max`. As in Python, a NaN on either side gives the first operand."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, b, a), b, a)


for _name, _emit in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _emit))
    _define(getattr(operator, f"i{_name}"), getattr(ir.IRBuilder, _emit))
for _name, _symbol in ("lt", "<"), ("le", "<="), ("eq", "=="), ("ge", ">="), ("gt", ">"):
    _define(getattr(operator, _name), _comparison(_symbol), gives_mask=True)
_define(min, _choice("<"))
_define(max, _choice(">"))
type_callable(abs)(lambda context: lambda lanes: _first_lanes(lanes))
lower_builtin(abs, Lanes)(_math("fabs"))


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, count: Any) -> Any:
    """Make `count` lanes that all hold `value`, and have its type."""
    lanes = Lanes(value, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, lanes)

    return lanes(value, count), generate


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute ``a * b + c``, in one instruction where the CPU has one."""
    return _first_lanes(a, b, c)(a, b, c), _math("fmuladd")


@intrinsic
def sqrt(typing: Any, lanes: Any) -> Any:
    """Take the square root of each lane."""
    return lanes(lanes), _math("sqrt")


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Take `chosen` in the lanes where `mask` holds, and `other` in the rest."""
    lanes = _first_lanes(chosen, other)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a = _spread(context, builder, values[1], chosen, lanes)
        b = _spread(context, builder, values[2], other, lanes)
        return builder.select(values[0], a, b)

    return lanes(mask, chosen, other), generate


@intrinsic
def convert(typing: Any, lanes: Any, dtype: Any) -> Any:
    """Convert lanes to ``np.float32`` or ``np.float64``."""
    result = Lanes(dtype.instance_type, lanes.count)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cast = builder.fpext if result.dtype > lanes.dtype else builder.fptrunc
        return cast(values[0], context.get_value_type(result))

    return result(lanes, dtype), generate


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """Pack a mask of up to 64 lanes into an integer, the first lane in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def lowest_bit(typing: Any, packed: Any) -> Any:
    """Find the first lane that holds in a mask packed by `bits`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return packed(packed), generate


def _pick(builder: Any, first: Any, second: Any, places: Sequence[int]) -> Any:
    """Make a vector of the numbers at `places` in two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(places))(list(places)))


@intrinsic
def interleave(typing: Any, first: Any, second: Any) -> Any:
    """Make twice as many lanes, by taking from `first` and `second` in turn."""
    places = [place for lane in range(first.count) for place in (lane, lane + first.count)]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _pick(builder, *values, places)

    return Lanes(first.dtype, len(places))(first, second), generate


def _across(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Make a code generator that combines the two halves of a vector until one number is left."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (count := vector.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            vector = combine(builder, *(_pick(builder, vector, vector, half) for half in halves))
        return builder.extract_element(vector, _INT32(0))

    return generate


@intrinsic
def sum_across(typing: Any, lanes: Any) -> Any:
    """Add up the lanes, whose count is a power of two."""
    return lanes.dtype(lanes), _across(ir.IRBuilder.fadd)


@intrinsic
def min_across(typing: Any, lanes: Any) -> Any:
    """Find the least of the lanes, whose count is a power of two."""
    return lanes.dtype(lanes), _across(_choice("<"))


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    """Point at ``array[index]``, the call's first two arguments. Left-out indices are zero."""
    array_kind, index_kind = signature.args[:2]
    if isinstance(index_kind, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True))
    else:
        given = [(values[1], index_kind)]
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    index += [cgutils.intp_t(0)] * (array_kind.ndim - len(index))
    array = context.make_array(array_kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, array_kind, array, index)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Read `count` numbers of a contiguous array from `index` on. Bounds are not checked."""
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, lanes), align=1)

    return lanes(array, index, count), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes to a contiguous array of their type from `index` on. Bounds are not checked."""
    if array.dtype != lanes.dtype or not array.mutable:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, lanes), align=1)

    return types.void(array, index, lanes), generate


@intrinsic(prefer_literal=True)
def load_first(typing: Any, array: Any, index: Any, count: Any, wanted: Any) -> Any:
    """Like `load`, but touch no more than `wanted` numbers, and give zero in the other lanes."""
    lanes, places = Lanes(array.dtype, count.literal_value), Lanes(types.int32, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _address(context, builder, signature, values, lanes)
        kind, limit = context.get_value_type(lanes), values[3]
        result = cgutils.alloca_once(builder, kind)
        # Only AVX has masked loads; elsewhere they are slow, so whole loads go around them.
        with builder.if_else(builder.icmp_signed("<", limit, limit.type(lanes.count))) as branches:
            with branches[0]:
                numbers = context.get_value_type(places)(list(range(lanes.count)))
                limits = _spread(context, builder, limit, types.intp, places)
                operands = pointer, _INT32(1), builder.icmp_signed("<", numbers, limits), kind(None)
                name = f"masked.load.{_suffix(kind)}.p0"
                builder.store(_call(builder, name, kind, operands), result)
            with branches[1]:
                builder.store(builder.load(pointer, align=1), result)
        return builder.load(result)

    return lanes(array, index, count, types.intp), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing ``array[index]`` into the cache. An index out of bounds does no harm."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _address(context, builder, signature, values, Lanes(array.dtype, 1))
        to_read, to_keep_close, as_data = _INT32(0), _INT32(3), _INT32(1)
        _call(builder, "prefetch.p0", ir.VoidType(), (pointer, to_read, to_keep_close, as_data))

    return types.void(array, index), generate
