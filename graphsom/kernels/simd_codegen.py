"""The numba type of SIMD values, and what the operations in `simd` use to generate LLVM code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

INT32 = ir.IntType(32)


class Simd(types.Type):
    """The numba type of `count` floats, or of a mask of `count` booleans."""

    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Simd({dtype}, {count})")


@register_model(Simd)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: Simd) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def simd_of(dtype: types.Type, count: types.Type) -> Simd | None:
    """The type with `count` lanes. None makes numba ask again, with the constant's value."""
    return Simd(dtype, count.literal_value) if isinstance(count, types.IntegerLiteral) else None


def first_simd(*kinds: types.Type) -> Simd | None:
    """The first SIMD type among those of some operands, or None if all are scalars."""
    return next((kind for kind in kinds if isinstance(kind, Simd)), None)


@dataclass(frozen=True)
class Call:
    """One use of an operation in a kernel, for which numba wants LLVM instructions."""

    context: BaseContext
    builder: ir.IRBuilder
    signature: Signature
    values: Sequence[ir.Value]

    @property
    def result_type(self) -> ir.Type:
        """The LLVM type of the result."""
        return self.context.get_value_type(self.signature.return_type)

    def vector(self, position: int, kind: Simd | None = None) -> ir.Value:
        """An argument as a vector, by default of the result's type. A scalar fills every lane."""
        value, given = self.values[position], self.signature.args[position]
        if isinstance(given, Simd):
            return value
        kind = kind or self.signature.return_type
        blank = self.context.get_value_type(kind)(ir.Undefined)
        scalar = self.context.cast(self.builder, value, given, kind.dtype)
        first = self.builder.insert_element(blank, scalar, INT32(0))
        return self.shuffle(first, blank, [0] * kind.count)

    def operands(self) -> list[ir.Value]:
        """All the arguments, as vectors of one type."""
        kind = first_simd(*self.signature.args)
        return [self.vector(position, kind) for position in range(len(self.values))]

    def address(self, element: ir.Type) -> ir.Value:
        """A pointer to ``array[index]``, the first two arguments. Left-out indices are zero."""
        context, builder, (array, index, *_) = self.context, self.builder, self.values
        array_kind, index_kind, *_ = self.signature.args
        several = isinstance(index_kind, types.BaseTuple)
        numbers = cgutils.unpack_tuple(builder, index) if several else [index]
        given = zip(numbers, index_kind if several else [index_kind], strict=True)
        index = [context.cast(builder, number, kind, types.intp) for number, kind in given]
        index += [cgutils.intp_t(0)] * (array_kind.ndim - len(index))
        array = context.make_array(array_kind)(context, builder, array)
        pointer = cgutils.get_item_pointer(context, builder, array_kind, array, index)
        return builder.bitcast(pointer, element.as_pointer())

    def llvm(self, name: str, *operands: ir.Value) -> ir.Value:
        """Call a portable LLVM function that returns a vector. Its type goes at ``{}``."""
        result = self.result_type
        name = "llvm." + name.format(f"v{result.count}{result.element.intrinsic_name}")
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, operands)

    def shuffle(self, first: ir.Value, second: ir.Value, lanes: Sequence[int]) -> ir.Value:
        """A vector of the given `lanes` of two vectors laid end to end."""
        mask = ir.VectorType(INT32, len(lanes))([*lanes])
        return self.builder.shuffle_vector(first, second, mask)

    def reduce(self, combine: Callable[..., ir.Value]) -> ir.Value:
        """Combine the two halves of the argument, again and again, until one number is left."""
        vector = self.values[0]
        while (count := vector.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            vector = combine(self.builder, *(self.shuffle(vector, vector, half) for half in halves))
        return self.builder.extract_element(vector, INT32(0))


Generator = Callable[[Call], ir.Value]


def operation(result: Callable[..., types.Type | None]) -> Callable[[Generator], Callable]:
    """Turn a code generator into a function that kernels can call.

    ``result`` has the parameters of that function. From their numba types it gives the result's.
    """

    def define(generate: Generator) -> Callable:
        type_callable(generate)(lambda context: result)
        lower_builtin(generate, types.VarArg(types.Any))(lambda *use: generate(Call(*use)))
        return generate

    return define


def overload(function: Callable, emit: Callable[..., ir.Value], gives_mask: bool = False) -> None:
    """Extend a Python function of two operands to SIMD values, as ``emit(builder, a, b)``."""

    def result(left: types.Type, right: types.Type) -> Simd | None:
        kind = first_simd(left, right)
        return Simd(types.boolean, kind.count) if kind and gives_mask else kind

    type_callable(function)(lambda context: result)
    for kinds in (Simd, Simd), (Simd, types.Number), (types.Number, Simd):
        lower_builtin(function, *kinds)(lambda *use: emit(use[1], *Call(*use).operands()))
