"""SIMD vectors of small integers, and their conversions to the float vectors of `compute.lanes`.

A `ByteLanes` value supports + and −, modulo 256. As in `compute.lanes`, loads and stores index a
contiguous array as if it were flat, without bounds checks.
"""

import operator
from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, models, overload, register_model

from glancelab.compute.lanes import LANE_COUNT, Lanes

# LLVM passes a vector whose width is not a power of two between blocks one lane at a time, so a
# `ByteLanes` value is an array of registers.
_REGISTER = ir.VectorType(ir.IntType(8), 32)
_BYTES = ir.ArrayType(_REGISTER, 3)
BYTE_LANE_COUNT = _REGISTER.count * _BYTES.count
_FLOATS = ir.VectorType(ir.FloatType(), LANE_COUNT)
_FLOAT_BITS = ir.VectorType(ir.IntType(32), LANE_COUNT)
_SHORTS = ir.VectorType(ir.IntType(16), LANE_COUNT)
_MANTISSA_MASK = 2**23 - 1

type _Intrinsic = tuple[Signature, Callable[..., ir.Value]]


class ByteLanes(types.Type):
    """The Numba type of a vector of `BYTE_LANE_COUNT` bytes."""

    def __init__(self) -> None:
        super().__init__(f"ByteLanes({BYTE_LANE_COUNT})")


@register_model(ByteLanes)
class _ByteLanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, lanes: ByteLanes) -> None:
        super().__init__(manager, lanes, _BYTES)


class ShortLanes(types.Type):
    """The Numba type of a vector of `LANE_COUNT` int16 values."""

    def __init__(self) -> None:
        super().__init__(f"ShortLanes({LANE_COUNT})")


@register_model(ShortLanes)
class _ShortLanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, lanes: ShortLanes) -> None:
        super().__init__(manager, lanes, _SHORTS)


def _make_intrinsic(signature: Signature, emitter: Callable[..., ir.Value]) -> _Intrinsic:
    """Return the intrinsic that calls `emitter(builder, *arguments)`."""
    return signature, lambda context, builder, _, values: emitter(builder, *values)


def _make_registerwise(signature: Signature, emitter: Callable[..., ir.Value]) -> _Intrinsic:
    """Return the intrinsic that applies `emitter` to each register of its arguments."""

    def emit_registers(builder: ir.IRBuilder, *vectors: ir.Value) -> ir.Value:
        operands = zip(*(cgutils.unpack_tuple(builder, vector) for vector in vectors), strict=True)
        return cgutils.pack_array(builder, [emitter(builder, *operand) for operand in operands])

    return _make_intrinsic(signature, emit_registers)


def _emit_broadcast(builder: ir.IRBuilder, value: ir.Value, vector_type: ir.VectorType) -> ir.Value:
    first = builder.insert_element(vector_type(ir.Undefined), value, ir.IntType(32)(0))
    mask = ir.VectorType(ir.IntType(32), vector_type.count)(None)
    return builder.shuffle_vector(first, first, mask)


def _emit_register_pointers(builder: ir.IRBuilder, first: ir.Value) -> list[ir.Value]:
    return [builder.gep(first, [ir.IntType(32)(index)]) for index in range(_BYTES.count)]


def _make_memory_intrinsic(
    signature: Signature, dtype: types.Integer, lane_count: int, emitter: Callable[..., ir.Value]
) -> _Intrinsic:
    """As `_make_intrinsic`, with a vector pointer in place of the arguments (array, index)."""
    array_type, index_type, *_ = signature.args
    if (array_type.dtype, array_type.layout) != (dtype, "C"):
        raise TypeError(f"Expected a contiguous {dtype} array, not {array_type}")
    pointer_type = ir.VectorType(ir.IntType(dtype.bitwidth), lane_count).as_pointer()

    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
    ) -> ir.Value:
        data = context.make_array(array_type)(context, builder, values[0]).data
        pointer = builder.gep(data, [context.cast(builder, values[1], index_type, types.intp)])
        return emitter(builder, builder.bitcast(pointer, pointer_type), *values[2:])

    return signature, generate_code


@intrinsic
def broadcast_byte(typing_context: Context, value: types.Integer) -> _Intrinsic:
    """Return a vector with `value` modulo 256 in every lane."""

    def emit_broadcast(builder: ir.IRBuilder, byte: ir.Value) -> ir.Value:
        register = _emit_broadcast(builder, byte, _REGISTER)
        return cgutils.pack_array(builder, [register] * _BYTES.count)

    return _make_intrinsic(ByteLanes()(types.uint8), emit_broadcast)


@intrinsic
def load_bytes(typing_context: Context, array: types.Array, index: types.Integer) -> _Intrinsic:
    """Return the vector that starts at the flat `index` of a uint8 `array`."""

    def emit_load(builder: ir.IRBuilder, first: ir.Value) -> ir.Value:
        pointers = _emit_register_pointers(builder, first)
        return cgutils.pack_array(builder, [builder.load(pointer, align=1) for pointer in pointers])

    signature = ByteLanes()(array, index)
    return _make_memory_intrinsic(signature, types.uint8, _REGISTER.count, emit_load)


@intrinsic
def store_bytes(
    typing_context: Context, array: types.Array, index: types.Integer, lanes: ByteLanes
) -> _Intrinsic:
    """Write `lanes` to a uint8 `array`, starting at the flat `index`."""

    def emit_store(builder: ir.IRBuilder, first: ir.Value, vector: ir.Value) -> None:
        for register_index, pointer in enumerate(_emit_register_pointers(builder, first)):
            builder.store(builder.extract_value(vector, register_index), pointer, align=1)

    signature = types.void(array, index, lanes)
    return _make_memory_intrinsic(signature, types.uint8, _REGISTER.count, emit_store)


@intrinsic
def accumulate_signed_bytes(
    typing_context: Context, array: types.Array, index: types.Integer, lanes: ByteLanes
) -> _Intrinsic:
    """Add `lanes`, as signed values, to an int16 `array`, starting at the flat `index`."""

    def emit_sum(builder: ir.IRBuilder, first: ir.Value, vector: ir.Value) -> None:
        for register_index, pointer in enumerate(_emit_register_pointers(builder, first)):
            previous = builder.load(pointer, align=2)
            change = builder.sext(builder.extract_value(vector, register_index), previous.type)
            builder.store(builder.add(previous, change), pointer, align=2)

    signature = types.void(array, index, lanes)
    return _make_memory_intrinsic(signature, types.int16, _REGISTER.count, emit_sum)


@intrinsic
def shift_to_high_nibbles(typing_context: Context, lanes: ByteLanes) -> _Intrinsic:
    """Return 16 times each lane, modulo 256."""
    return _make_registerwise(lanes(lanes), lambda builder, a: builder.shl(a, _REGISTER(4)))


@intrinsic
def get_high_nibbles(typing_context: Context, lanes: ByteLanes) -> _Intrinsic:
    """Return the four high bits of each lane, as values from 0 to 15."""
    return _make_registerwise(lanes(lanes), lambda builder, a: builder.lshr(a, _REGISTER(4)))


@intrinsic
def broadcast_short(typing_context: Context, value: types.Integer) -> _Intrinsic:
    """Return a vector with `value` as an int16 in every lane."""
    return _make_intrinsic(
        ShortLanes()(types.int16), lambda builder, short: _emit_broadcast(builder, short, _SHORTS)
    )


@intrinsic
def load_shorts(typing_context: Context, array: types.Array, index: types.Integer) -> _Intrinsic:
    """Return `LANE_COUNT` values of an int16 `array`, starting at the flat `index`."""
    return _make_memory_intrinsic(
        ShortLanes()(array, index),
        types.int16,
        LANE_COUNT,
        lambda builder, pointer: builder.load(pointer, align=2),
    )


@intrinsic
def multiply_shorts(typing_context: Context, a: ShortLanes, b: ShortLanes) -> _Intrinsic:
    """Return `a` times `b`, modulo 2¹⁶."""
    return _make_intrinsic(a(a, b), ir.IRBuilder.mul)


@intrinsic
def add_absolute_difference(
    typing_context: Context, a: ShortLanes, b: ShortLanes, total: ShortLanes
) -> _Intrinsic:
    """Return `total` + |`a` − `b`|, with the difference and the sum modulo 2¹⁶."""

    def emit_sum(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
        difference = builder.sub(a, b)
        is_negative = builder.icmp_signed("<", difference, _SHORTS(0))
        negated = builder.sub(_SHORTS(0), difference)
        return builder.add(total, builder.select(is_negative, negated, difference))

    return _make_intrinsic(total(a, b, total), emit_sum)


@intrinsic
def convert_to_floats(typing_context: Context, lanes: ShortLanes) -> _Intrinsic:
    """Return the int16 `lanes` as floats."""
    return _make_intrinsic(
        Lanes(LANE_COUNT)(lanes), lambda builder, vector: builder.sitofp(vector, _FLOATS)
    )


@intrinsic
def get_bit_patterns(typing_context: Context, lanes: Lanes) -> _Intrinsic:
    """Return the bits of each of `LANE_COUNT` floats, read as an integer and rounded to a float."""
    return _make_intrinsic(
        lanes(lanes),
        lambda builder, vector: builder.sitofp(builder.bitcast(vector, _FLOAT_BITS), _FLOATS),
    )


@intrinsic
def get_mantissa_bits(typing_context: Context, lanes: Lanes) -> _Intrinsic:
    """Return the 23 mantissa bits of each of `LANE_COUNT` floats, as values from 0 to 2²³ − 1."""

    def emit_mantissas(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
        bits = builder.bitcast(vector, _FLOAT_BITS)
        return builder.sitofp(builder.and_(bits, _FLOAT_BITS(_MANTISSA_MASK)), _FLOATS)

    return _make_intrinsic(lanes(lanes), emit_mantissas)


def _register_byte_operator(python_operator: Callable[..., object], instruction: str) -> None:
    @intrinsic
    def apply_instruction(typing_context: Context, a: ByteLanes, b: ByteLanes) -> _Intrinsic:
        return _make_registerwise(a(a, b), getattr(ir.IRBuilder, instruction))

    @overload(python_operator)
    def overload_operator(a: types.Type, b: types.Type) -> Callable[..., object] | None:
        def apply_operator(a: types.Type, b: types.Type) -> object:
            return apply_instruction(a, b)

        return apply_operator if isinstance(a, ByteLanes) and isinstance(b, ByteLanes) else None


_register_byte_operator(operator.add, "add")
_register_byte_operator(operator.sub, "sub")
