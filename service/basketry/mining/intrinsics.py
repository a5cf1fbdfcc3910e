"""Processor instructions that numba does not expose, as portable LLVM operations.

`Lanes` is 64 bytes of integers held in vector registers. LLVM splits it to fit the processor.
A load or store always touches all 64 bytes, so arrays carry that much padding.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDE_LANES = 8  # int64 values in one `Lanes`
NARROW_LANES = 16  # int32 values in one `Lanes`

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: types.Integer) -> None:
        self.dtype = dtype
        self.vector = ir.VectorType(ir.IntType(dtype.bitwidth), 512 // dtype.bitwidth)
        super().__init__(f"Lanes({dtype})")


register_model(Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, lanes.vector))


def _call(builder: Any, name: str, *values: Any, result: Any = None) -> Any:
    """Call the LLVM intrinsic `name`, whose result by default has its first argument's type."""
    kind = values[0].type
    suffix = f"v{kind.count}{kind.element}" if isinstance(kind, ir.VectorType) else str(kind)
    signature = ir.FunctionType(result or kind, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """The address of `args[0][args[1]]`, where a `pointee` is about to be read or written."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        last = builder.add(args[1], _I64(getattr(pointee, "count", 1) - 1))
        for index in (args[1], last):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [args[1]]), pointee.as_pointer())


def _spread(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(vector(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, vector.count)(None))


@_instruction
def popcount(_: Any, bits: Any) -> Any:
    """The number of set bits of an integer, or of each lane."""
    return bits(bits), lambda _c, builder, _s, args: _call(builder, "ctpop", args[0])


@_instruction
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit; 64 if there is none."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _call(builder, "cttz", args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


def _extracts_in_hardware(context: Any) -> bool:
    """AMD's first two Zen designs have the instruction too, but take many cycles for each bit."""
    _, processor, features = context.codegen().magic_tuple()
    return "+bmi2" in features and processor not in ("znver1", "znver2")


@_instruction
def has_quick_extract(_: Any) -> Any:
    """Whether `extract` takes one cycle, and not one for each bit of its mask."""
    return types.boolean(), lambda context, *_: ir.IntType(1)(_extracts_in_hardware(context))


@_instruction
def extract(_: Any, bits: Any, mask: Any) -> Any:
    """The bits under the mask, moved together to the low end."""

    def bit_by_bit(bits: int, mask: int) -> int:
        picked, place = 0, 1
        while mask:
            picked |= place * (bits & mask & -mask != 0)
            mask, place = mask & mask - 1, place << 1
        return picked

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _extracts_in_hardware(context):
            return context.compile_internal(builder, bit_by_bit, signature, args)
        kind = ir.FunctionType(_I64, [_I64, _I64])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.bmi.pext.64")
        return builder.call(function, args)

    return types.int64(types.int64, types.int64), emit


@_instruction
def read_shared(_: Any, array: Any, index: Any) -> Any:
    """Read an int64 that other threads write. A plain read would be hoisted out of its loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, _I64)
        return builder.load_atomic(address, "monotonic", 8)

    return types.int64(array, types.int64), emit


def _atomic_update(operation: str) -> Callable[..., Any]:
    @_instruction
    def update(_: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, signature, args, _I64)
            return builder.atomic_rmw(operation, address, args[2], "monotonic")

        return types.int64(array, types.int64, types.int64), emit

    return update


# (array, index, value): change an int64 that other threads write, and return its earlier value
add_shared, raise_shared = _atomic_update("add"), _atomic_update("max")


@_instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching `array[index]` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.none(array, types.int64), emit


@_instruction
def carve(_: Any, cells: Any, start: Any, length: Any, dtype: Any) -> Any:
    """View `length` values of `dtype` from `cells[start]` on, without a slice's clamping."""
    result = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        source = context.make_array(cells)(context, builder, args[0])
        view = context.make_array(result)(context, builder)
        itemsize = _I64(dtype.dtype.bitwidth // 8)
        if context.enable_boundscheck:
            end = builder.add(builder.mul(args[1], source.itemsize), builder.mul(args[2], itemsize))
            limit = builder.add(builder.mul(source.nitems, source.itemsize), _I64(1))
            cgutils.do_boundscheck(context, builder, end, limit)
        data = builder.bitcast(builder.gep(source.data, [args[1]]), view.data.type)
        layout = {"shape": [args[2]], "strides": [itemsize], "itemsize": itemsize}
        context.populate_array(view, data=data, meminfo=None, **layout)
        return view._getvalue()

    return result(cells, types.int64, types.int64, dtype), emit


@_instruction
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes that start at `array[index]`."""
    lanes = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, lanes.vector)
        return builder.load(address, align=1, typ=lanes.vector)

    return lanes(array, types.int64), emit


@_instruction
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes from `array[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, lanes.vector), align=1)
        return context.get_dummy_value()

    return types.none(array, types.int64, Lanes(array.dtype)), emit


@_instruction
def spread(_: Any, value: Any) -> Any:
    """Lanes that all hold `value`."""
    lanes = Lanes(types.unliteral(value))
    return lanes(lanes.dtype), lambda _c, builder, _s, args: _spread(builder, lanes.vector, args[0])


@_instruction
def at_least(_: Any, lanes: Any, bounds: Any) -> Any:
    """An integer whose bit i says whether lane i reaches lane i of `bounds`."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        passed = builder.icmp_signed(">=", *args)
        return builder.zext(builder.bitcast(passed, ir.IntType(lanes.vector.count)), _I64)

    return types.int64(lanes, lanes), emit


@_instruction
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.add", args[0], result=lanes.vector.element)

    return lanes.dtype(lanes), emit


@_instruction
def insert_sorted(_: Any, before: Any, lanes: Any, value: Any) -> Any:
    """Insert `value` into an ascending sequence; `lanes` is a part of it and follows `before`.

    Element i becomes max(old[i - 1], min(old[i], value)), which needs no branch.
    """

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        count = lanes.vector.count
        one_back = ir.VectorType(_I32, count)(list(range(count - 1, 2 * count - 1)))
        previous = builder.shuffle_vector(args[0], args[1], one_back)
        capped = _call(builder, "smin", args[1], _spread(builder, lanes.vector, args[2]))
        return _call(builder, "smax", previous, capped)

    return lanes(lanes, lanes, lanes.dtype), emit


def _define_operator(function: Callable[[Any, Any], Any], name: str) -> None:
    @_instruction
    def apply(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _c, builder, _s, args: getattr(builder, name)(*args)

    def choose(left: Any, right: Any) -> Any:
        def lane_by_lane(left: Any, right: Any) -> Any:
            return apply(left, right)

        return lane_by_lane if isinstance(left, Lanes) and left == right else None

    overload(function, jit_options={"_nrt": False, "forceinline": True})(choose)


_define_operator(operator.add, "add")
_define_operator(operator.and_, "and_")
_define_operator(operator.lshift, "shl")
