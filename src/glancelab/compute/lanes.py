"""Short float32 SIMD vectors for kernels that must hold their accumulators in registers.

Numba vectorises only an innermost loop over memory. A `Lanes` value is an LLVM vector, which is
compiled to the widest registers of the CPU. It supports + − × ÷ and `abs`, and each lane's
arithmetic runs in the order written. Loads and stores index a contiguous array as if it were flat,
without bounds checks: pad the array's end by the width of a vector.

Each intrinsic below receives the Numba types of its arguments, and returns its signature with a
function that emits its LLVM code. Kernels call it without `typing_context`.
"""

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, models, overload, register_model

LANE_COUNT = 16
# Without AVX-512, a kernel with many accumulators needs fewer lanes to avoid register spills.
HAS_AVX512 = bool(get_host_cpu_features().get("avx512f"))

type _Intrinsic = tuple[Signature, Callable[..., ir.Value]]
type _Emitter = Callable[..., ir.Value]


class Lanes(types.Type):
    """The Numba type of a vector of `width` float32 values."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.width))


def _broadcast_scalar(
    context: BaseContext,
    builder: ir.IRBuilder,
    value: ir.Value,
    value_type: types.Type,
    lanes: Lanes,
) -> ir.Value:
    """Emit a vector with `value` in every lane. A vector is returned unchanged."""
    if isinstance(value_type, Lanes):
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes.width)(None))


def _emit_pointer(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    """Emit a vector pointer to `array[index]`, for the arguments (array, index, vector)."""
    array_type, index_type, lanes = signature.args
    if (array_type.dtype, array_type.layout) != (types.float32, "C"):
        raise TypeError(f"Lanes need a contiguous float32 array, not {array_type}")
    data = context.make_array(array_type)(context, builder, values[0]).data
    pointer = builder.gep(data, [context.cast(builder, values[1], index_type, types.intp)])
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def zero_lanes(typing_context: Context, width: types.IntegerLiteral) -> _Intrinsic:
    """Return a vector of zeros. `width` must be a compile-time constant."""
    lanes = Lanes(width.literal_value)
    return lanes(width), lambda context, *_: context.get_value_type(lanes)(None)


@intrinsic
def load_lanes(
    typing_context: Context, array: types.Array, index: types.Integer, like: Lanes
) -> _Intrinsic:
    """Return the vector that starts at the flat `index` of `array`, with the width of `like`."""

    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]
    ) -> ir.Value:
        return builder.load(_emit_pointer(context, builder, signature, values), align=4)

    return like(array, index, like), generate_code


@intrinsic
def store_lanes(
    typing_context: Context, array: types.Array, index: types.Integer, lanes: Lanes
) -> _Intrinsic:
    """Write `lanes` to `array`, starting at the flat `index`."""

    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]
    ) -> None:
        builder.store(values[2], _emit_pointer(context, builder, signature, values), align=4)

    return types.void(array, index, lanes), generate_code


def _make_lanewise(emitter: _Emitter, *operand_types: types.Type) -> _Intrinsic:
    """Return the intrinsic of an operation whose operands are vectors or scalars."""
    lanes = next(operand for operand in operand_types if isinstance(operand, Lanes))

    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]
    ) -> ir.Value:
        vectors = [
            _broadcast_scalar(context, builder, value, value_type, lanes)
            for value, value_type in zip(values, signature.args, strict=True)
        ]
        return emitter(builder, *vectors)

    return lanes(*operand_types), generate_code


def _make_llvm_emitter(name: str) -> _Emitter:
    def emit_call(builder: ir.IRBuilder, *vectors: ir.Value) -> ir.Value:
        vector_type = vectors[0].type
        function_type = ir.FunctionType(vector_type, [vector_type] * len(vectors))
        symbol = f"llvm.{name}.v{vector_type.count}f32"
        function = cgutils.get_or_insert_function(builder.module, function_type, symbol)
        return builder.call(function, vectors)

    return emit_call


def _emit_select(
    builder: ir.IRBuilder, a: ir.Value, b: ir.Value, if_true: ir.Value, if_false: ir.Value
) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), if_true, if_false)


@intrinsic
def multiply_add(typing_context: Context, a: Lanes, b: Lanes, total: Lanes) -> _Intrinsic:
    """Return `a * b + total`, fused where the CPU supports it."""
    return _make_lanewise(_make_llvm_emitter("fmuladd"), a, b, total)


@intrinsic
def select_if_less(
    typing_context: Context, a: Lanes, b: Lanes, if_true: Lanes, if_false: Lanes
) -> _Intrinsic:
    """Return `if_true` in the lanes where `a < b`, and `if_false` in the others."""
    return _make_lanewise(_emit_select, a, b, if_true, if_false)


@intrinsic
def max_lanes(typing_context: Context, a: Lanes, b: Lanes) -> _Intrinsic:
    """Return the maximum of `a` and `b` in each lane."""
    return _make_lanewise(lambda builder, a, b: _emit_select(builder, b, a, a, b), a, b)


@intrinsic
def min_lanes(typing_context: Context, a: Lanes, b: Lanes) -> _Intrinsic:
    """Return the minimum of `a` and `b` in each lane."""
    return _make_lanewise(lambda builder, a, b: _emit_select(builder, a, b, a, b), a, b)


@intrinsic
def sqrt_lanes(typing_context: Context, a: Lanes) -> _Intrinsic:
    """Return the square root of each lane."""
    return _make_lanewise(_make_llvm_emitter("sqrt"), a)


@intrinsic
def is_any_less(typing_context: Context, a: Lanes, b: Lanes) -> _Intrinsic:
    """Return whether `a < b` in some lane."""

    def emit_test(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        mask = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(a.type.count))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(a, b), _make_lanewise(emit_test, a, b)[1]


@intrinsic
def _abs_lanes(typing_context: Context, a: Lanes) -> _Intrinsic:
    return _make_lanewise(_make_llvm_emitter("fabs"), a)


@overload(abs)
def _overload_abs(a: types.Type) -> Callable[..., object] | None:
    def apply_abs(a: types.Type) -> object:
        return _abs_lanes(a)

    return apply_abs if isinstance(a, Lanes) else None


def _register_operator(python_operator: Callable[..., object], instruction: str) -> None:
    @intrinsic
    def apply_instruction(typing_context: Context, a: Lanes, b: Lanes) -> _Intrinsic:
        return _make_lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b), a, b)

    @overload(python_operator)
    def overload_operator(a: types.Type, b: types.Type) -> Callable[..., object] | None:
        def apply_operator(a: types.Type, b: types.Type) -> object:
            return apply_instruction(a, b)

        return apply_operator if isinstance(a, Lanes) or isinstance(b, Lanes) else None


_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
_register_operator(operator.truediv, "fdiv")
