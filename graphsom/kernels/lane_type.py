"""The numba type behind `lanes`: how it is laid out in LLVM, and what its operators emit."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

INT32 = ir.IntType(32)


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


def first_lanes(*kinds: types.Type) -> Any:
    """Find the lanes among the types of some operands, or None if all are scalars."""
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def spread(context: Any, builder: Any, value: Any, kind: types.Type, lanes: Lanes) -> Any:
    """Pass lanes through, and copy a scalar to every lane."""
    if kind == lanes:
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    blank = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(blank, scalar, INT32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(INT32, lanes.count)(None))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a numba code generator of ``emit(builder, *vectors)``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = first_lanes(*signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(spread(context, builder, *each, lanes) for each in operands))

    return generate


def suffix(vector_type: Any) -> str:
    """Spell a vector type as LLVM does in the names of its functions."""
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


def call(builder: Any, name: str, result: Any, operands: Sequence[Any]) -> Any:
    """Emit a call of one of LLVM's portable functions."""
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, operands)


def llvm_math(name: str) -> Callable[..., Any]:
    """Make a code generator that applies one of LLVM's math functions to each lane."""
    return _lanewise(
        lambda builder, x, *rest: call(builder, f"{name}.{suffix(x.type)}", x.type, (x, *rest))
    )


def pick(builder: Any, first: Any, second: Any, places: Sequence[int]) -> Any:
    """Make a vector of the numbers at `places` in two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(places))(list(places)))


def across(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Make a code generator that combines the two halves of a vector until one number is left."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (count := vector.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            vector = combine(builder, *(pick(builder, vector, vector, half) for half in halves))
        return builder.extract_element(vector, INT32(0))

    return generate


def address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    """Point at ``array[index]``, the call's first two arguments. Left-out indices are zero."""
    array_kind, index_kind = signature.args[:2]
    several = isinstance(index_kind, types.BaseTuple)
    numbers = cgutils.unpack_tuple(builder, values[1]) if several else [values[1]]
    given = zip(numbers, index_kind if several else [index_kind], strict=True)
    index = [context.cast(builder, number, kind, types.intp) for number, kind in given]
    index += [cgutils.intp_t(0)] * (array_kind.ndim - len(index))
    array = context.make_array(array_kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, array_kind, array, index)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


def operation(definition: Callable[..., Any]) -> Any:
    """Make a function for kernels of a definition that takes a context and the arguments' types.

    The definition returns a signature, and a function that generates the code.
    """
    return intrinsic(prefer_literal=True)(definition)


def _define(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    """Teach numba a Python function of two operands, one of which may be a scalar."""

    def result(left: types.Type, right: types.Type) -> Lanes | None:
        lanes = first_lanes(left, right)
        return Lanes(types.boolean, lanes.count) if lanes and gives_mask else lanes

    type_callable(function)(lambda context: result)
    for operands in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *operands)(_lanewise(emit))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def choice(symbol: str) -> Callable[..., Any]:
    """Emit `min` or `max`. As in Python, a NaN on either side gives the first operand."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, b, a), b, a)


for _name, _emit in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _emit))
    _define(getattr(operator, f"i{_name}"), getattr(ir.IRBuilder, _emit))
for _name, _symbol in ("lt", "<"), ("le", "<="), ("eq", "=="), ("ge", ">="), ("gt", ">"):
    _define(getattr(operator, _name), _comparison(_symbol), gives_mask=True)
_define(min, choice("<"))
_define(max, choice(">"))
type_callable(abs)(lambda context: lambda lanes: first_lanes(lanes))
lower_builtin(abs, Lanes)(llvm_math("fabs"))
