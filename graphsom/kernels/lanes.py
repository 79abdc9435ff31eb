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
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16

#: How many float32 and float64 numbers one register holds.
SINGLES = _REGISTER_BYTES // 4
DOUBLES = _REGISTER_BYTES // 8
#: How many vector registers the CPU has.
REGISTERS = 32 if "+avx512f" in _FEATURES or _TRIPLE.startswith(("aarch64", "arm64")) else 16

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


def _llvm(name: str) -> Callable[..., Any]:
    """Emit a call of one of LLVM's portable functions on vectors."""

    def emit(builder: Any, *vectors: Any) -> Any:
        kind = vectors[0].type
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return builder.call(function, vectors)

    return emit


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
lower_builtin(abs, Lanes)(_lanewise(_llvm("fabs")))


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
    return _first_lanes(a, b, c)(a, b, c), _lanewise(_llvm("fmuladd"))


@intrinsic
def sqrt(typing: Any, lanes: Any) -> Any:
    """Take the square root of each lane."""
    return lanes(lanes), _lanewise(_llvm("sqrt"))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Take `chosen` in the lanes where `mask` holds, and `other` in the rest."""
    lanes = _first_lanes(chosen, other)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a = _spread(context, builder, values[1], chosen, lanes)
        b = _spread(context, builder, values[2], other, lanes)
        return builder.select(values[0], a, b)

    return lanes(mask, chosen, other), generate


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
