"""Short float32 vectors as a numba type, so that kernels keep their sums in registers.

LLVM maps a vector to whatever the processor has (AVX, SSE, NEON). Arithmetic operators work on
vectors and on a vector with a number, and a product followed by a sum is fused. Pointers and
offsets count float32 elements, and nothing checks their bounds.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils, codegen

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic(prefer_literal=True)

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
POINTER = types.CPointer(types.float32)

# For kernels with so many sums in flight that vectors wider than the registers would spill.
LANES = 16 if "+avx512f" in (config.CPU_FEATURES or codegen.get_host_cpu_features()) else 8


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"float32x{lanes}")


class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


extending.register_model(Vector)(_Model)


def _all(kind: Any, value: float, lanes: int) -> Any:
    return ir.Constant(ir.VectorType(kind, lanes), [value] * lanes)


def _shuffle(builder: Any, a: Any, b: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(order)), list(order)))


def _repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INT(0)), empty, [0] * lanes)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generator for `emit(builder, *vectors)`, with numbers repeated across the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type.lanes
        vectors = [
            arg
            if isinstance(kind, Vector)
            else _repeat(builder, context.cast(builder, arg, kind, types.float32), lanes)
            for arg, kind in zip(args, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return generate


def _define(function: Any, emit: Callable[..., Any]) -> None:
    def result(a: Any, b: Any) -> Any:
        return a if isinstance(a, Vector) else b if isinstance(b, Vector) else None

    extending.type_callable(function)(lambda context: result)
    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        extending.lower_builtin(function, *pair)(_lanewise(emit))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), _arithmetic(f"f{_name}"))
    _define(getattr(operator, f"i{_name}"), _arithmetic(f"f{_name}"))
_define(operator.truediv, _arithmetic("fdiv"))


@intrinsic
def pointer(_: Any, source: Any) -> Any:
    """A pointer to a contiguous float32 array, or to an address. It keeps nothing alive."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(source, types.Array):
            return context.make_array(source)(context, builder, args[0]).data
        return builder.inttoptr(args[0], context.get_value_type(POINTER))

    return POINTER(source), generate


@intrinsic
def pointers(_: Any, address: Any) -> Any:
    """A pointer to the pointers that lie at an address."""
    kind = types.CPointer(POINTER)
    return kind(address), lambda c, builder, s, a: builder.inttoptr(a[0], c.get_value_type(kind))


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the routine at an address. The tuple's types must be exactly those that it takes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = cgutils.unpack_tuple(builder, args[1])
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return types.void(address, arguments), generate


@intrinsic
def ahead(_: Any, start: Any, offset: Any) -> Any:
    """The pointer `start + offset`."""
    return POINTER(start, types.intp), lambda c, builder, s, args: builder.gep(args[0], [args[1]])


def _at(builder: Any, args: Any, lanes: int) -> Any:
    place = builder.gep(args[0], [args[1]])
    return builder.bitcast(place, ir.VectorType(_FLOAT, lanes).as_pointer())


def _first(builder: Any, count: Any, lanes: int) -> Any:
    order = ir.Constant(ir.VectorType(_INT, lanes), list(range(lanes)))
    return builder.icmp_signed("<", order, _repeat(builder, count, lanes))


@intrinsic
def load(_: Any, start: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_at(builder, args, lanes.literal_value), align=4)

    return Vector(lanes.literal_value)(start, types.intp, lanes), generate


@intrinsic
def load_some(_: Any, start: Any, offset: Any, count: Any, rest: Any) -> Any:
    """Load at most `count` elements; the other lanes come from the vector `rest`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        n = rest.lanes
        name, mask = f"llvm.masked.load.v{n}f32.p0", _first(builder, args[2], n)
        return _call(builder, name, args[3].type, _at(builder, args, n), _INT(4), mask, args[3])

    return rest(start, types.intp, types.int32, rest), generate


@intrinsic
def store(_: Any, start: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _at(builder, args, vector.lanes), align=4)

    return types.void(start, types.intp, vector), generate


@intrinsic
def store_some(_: Any, start: Any, offset: Any, count: Any, vector: Any) -> Any:
    """Store at most `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        n = vector.lanes
        name, mask = f"llvm.masked.store.v{n}f32.p0", _first(builder, args[2], n)
        with builder.if_else(builder.icmp_signed("<", args[2], _INT(n))) as (some, every):
            with some:
                _call(builder, name, ir.VoidType(), args[3], _at(builder, args, n), _INT(4), mask)
            with every:  # without AVX-512, a masked store is many times slower
                builder.store(args[3], _at(builder, args, n), align=4)

    return types.void(start, types.intp, types.int32, vector), generate


@intrinsic
def prefetch(_: Any, start: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = builder.gep(args[0], [args[1]])
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, _INT(0), _INT(3), _INT(1))

    return types.void(start, types.intp), generate


@intrinsic
def full(_: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value` in every lane."""
    return Vector(lanes.literal_value)(value, lanes), _lanewise(lambda builder, a, b: a)


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    signature = types.float32(vector, types.intp)
    return signature, lambda c, builder, s, args: builder.extract_element(*args)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, n = args[0], vector.lanes
        while n := n // 2:
            low, high = (_shuffle(builder, value, value, range(i, i + n)) for i in (0, n))
            value = builder.fadd(low, high)
        return builder.extract_element(value, _INT(0))

    return types.float32(vector), generate


@intrinsic
def slide_up(_: Any, a: Any, b: Any, by: Any, run: Any) -> Any:
    """Within each `run` of lanes: the first `by` of `a`, then the start of `b`."""
    step, length = by.literal_value, run.literal_value
    order = [i if i % length < step else a.lanes + i - step for i in range(a.lanes)]
    return a(a, b, by, run), lambda c, builder, s, v: _shuffle(builder, v[0], v[1], order)


@intrinsic
def slide_down(_: Any, a: Any, b: Any, by: Any, run: Any) -> Any:
    """Within each `run` of lanes: the end of `a`, then the last `by` of `b`."""
    step, length = by.literal_value, run.literal_value
    order = [i + step if i % length < length - step else a.lanes + i for i in range(a.lanes)]
    return a(a, b, by, run), lambda c, builder, s, v: _shuffle(builder, v[0], v[1], order)


@intrinsic
def evens(_: Any, a: Any, b: Any) -> Any:
    """`a[0], a[2], ..., b[0], b[2], ...`."""
    order = range(0, 2 * a.lanes, 2)
    return a(a, b), _lanewise(lambda builder, a, b: _shuffle(builder, a, b, order))


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane. `a` is a vector."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return a(a, b, then, otherwise), _lanewise(emit)


def _pick(comparison: str) -> Callable[..., Any]:
    return _lanewise(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)
    )


@intrinsic
def least(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), _pick("<")


@intrinsic
def greatest(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), _pick(">")


def _builtin(name: str) -> Callable[..., Any]:
    return _lanewise(
        lambda builder, a: _call(builder, f"llvm.{name}.v{a.type.count}f32", a.type, a)
    )


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return a(a), _builtin("sqrt")


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return a(a), _builtin("fabs")


@intrinsic
def scale_by_low_bits(_: Any, a: Any, b: Any) -> Any:
    """`a * 2**n`, where the integer n sits in the lowest mantissa bits of `b`."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        ints = ir.VectorType(_INT, a.type.count)
        shifted = builder.shl(builder.bitcast(b, ints), _all(_INT, 23, ints.count))
        return builder.bitcast(builder.add(builder.bitcast(a, ints), shifted), a.type)

    return a(a, b), _lanewise(emit)


@intrinsic
def split(_: Any, a: Any) -> Any:
    """`(m, n)` with `a = m * 2**n` and m within a factor sqrt 2 of 1, for positive `a`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, width = args[0].type, _all(_INT, 23, a.lanes)
        bits = builder.bitcast(args[0], width.type)
        n = builder.ashr(builder.sub(bits, _all(_INT, 0x3F3504F3, a.lanes)), width)  # sqrt(1/2)
        m = builder.bitcast(builder.sub(bits, builder.shl(n, width)), kind)
        return context.make_tuple(builder, signature.return_type, [m, builder.sitofp(n, kind)])

    return types.UniTuple(a, 2)(a), generate
