"""Explicit LLVM vectors, for the inner loops that the loop vectoriser cannot find."""

import math
import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

INT32 = ir.IntType(32)
LANES = 8


class Emitter:
    """Writes the instructions of one intrinsic. Arrays are named by their place among its arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder, self.kinds, self.args = context, builder, signature.args, args

    def pointer(self, array: int, offset: Any) -> Any:
        data = self.context.make_array(self.kinds[array])(self.context, self.builder, self.args[array]).data
        return self.builder.gep(data, [offset])

    def load(self, array: int, offset: Any, lanes: int) -> Any:
        kind = self.kinds[array].dtype
        element = ir.IntType(16) if isinstance(kind, types.Record) else self.context.get_data_type(kind)
        vector = ir.VectorType(element, lanes)
        return self.builder.load(
            self.builder.bitcast(self.pointer(array, offset), vector.as_pointer()), align=1
        )

    def store(self, values: Any, array: int, offset: Any) -> None:
        """Into integers, values are rounded. They must fit, except that a float may round up to 2^63."""
        kind, lanes = self.kinds[array].dtype, values.type.count
        if isinstance(kind, types.Integer):
            if kind.bitwidth == 64:
                values = self._call("minnum", values, values.type([math.nextafter(2.0**63, 0)] * lanes))
            wide = ir.VectorType(INT32 if kind.bitwidth < 32 else ir.IntType(64), lanes)
            whole = self.builder.fptosi(self._call("rint", values), wide)
            values = self.builder.trunc(whole, ir.VectorType(ir.IntType(kind.bitwidth), lanes))
        target = self.builder.bitcast(self.pointer(array, offset), values.type.as_pointer())
        self.builder.store(values, target, align=1)

    def prefetch(self, array: int, offset: Any) -> None:
        """Only a hint, so any offset is safe."""
        address = self.builder.bitcast(self.pointer(array, offset), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_longest, is_data = INT32(0), INT32(3), INT32(1)
        self.builder.call(function, [address, for_reading, keep_longest, is_data])

    def as_real(self, values: Any, array: int, vector: Any) -> Any:
        """Values loaded from `array`, in the floating-point type of `vector`."""
        kind = self.kinds[array].dtype
        if isinstance(kind, types.Record):
            values = self._from_half(values, is_bfloat="bfloat16" in kind.fields)
        elif not isinstance(kind, types.Float):
            is_signed = isinstance(kind, types.Integer) and kind.signed
            return self.builder.sitofp(values, vector) if is_signed else self.builder.uitofp(values, vector)
        return values if values.type == vector else self.builder.fpext(values, vector)

    def _from_half(self, values: Any, is_bfloat: bool) -> Any:
        """By integer arithmetic, since not every processor has an instruction for it."""
        builder, lanes = self.builder, values.type.count
        words, floats = ir.VectorType(INT32, lanes), ir.VectorType(ir.FloatType(), lanes)
        bits = builder.zext(values, words)

        def each(number: int) -> Any:
            return words([number] * lanes)

        if is_bfloat:
            return builder.bitcast(builder.shl(bits, each(16)), floats)
        size, sign = builder.and_(bits, each(0x7FFF)), builder.shl(builder.and_(bits, each(0x8000)), each(16))
        # The exponent's bias grows from 15 to 127. That of NaN and infinity stays the highest there is.
        bias = builder.select(builder.icmp_signed("<", size, each(0x7C00)), each(112 << 23), each(224 << 23))
        normal = builder.add(builder.shl(size, each(13)), bias)
        tiny = builder.bitcast(builder.fmul(builder.sitofp(size, floats), floats([2.0**-24] * lanes)), words)
        widened = builder.select(builder.icmp_signed("<", size, each(0x400)), tiny, normal)
        return builder.bitcast(builder.or_(widened, sign), floats)

    def pick(self, first: Any, second: Any, lanes: Any) -> Any:
        """Lanes of two vectors, numbered through both."""
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(list(lanes)))

    def unzip(self, values: Any) -> list[Any]:
        """The even lanes, and the odd ones."""
        return [self.pick(values, values, range(side, values.type.count, 2)) for side in (0, 1)]

    def load_pairs(self, array: int, offsets: list[Any], vector: Any) -> list[Any]:
        """The values at the offsets, and those after them. Each two neighbours are one load."""
        parts = [self.load(array, offset, 2) for offset in offsets]
        while len(parts) > 1:
            parts = [self.pick(a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2])]
        kind = self.kinds[array].dtype
        if isinstance(kind, types.Integer) and kind.bitwidth == 16 and sys.byteorder == "little":
            return [self.builder.sitofp(side, vector) for side in self._halves(parts[0], kind.signed)]
        return [self.as_real(side, array, vector) for side in self.unzip(parts[0])]

    def _halves(self, pairs: Any, is_signed: bool) -> list[Any]:
        """As `unzip` for a scan's 16-bit values, by shifts. The loads keep the shuffling unit busy."""
        words = self.builder.bitcast(pairs, ir.VectorType(INT32, pairs.type.count // 2))
        sixteen = words.type([16] * words.type.count)
        down = self.builder.ashr if is_signed else self.builder.lshr
        return [down(self.builder.shl(words, sixteen), sixteen), down(words, sixteen)]

    def everywhere(self, value: Any, lanes: int) -> Any:
        one = self.builder.insert_element(ir.VectorType(value.type, 1)(None), value, INT32(0))
        return self.pick(one, one, [0] * lanes)

    def all(self, mask: Any) -> Any:
        bits = ir.IntType(mask.type.count)
        return self.builder.icmp_signed("==", self.builder.bitcast(mask, bits), bits(-1))

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        """Every width rounds alike, so a result does not depend on its place in a box."""
        return self._call("fmuladd", a, b, c)

    def _call(self, operation: str, *values: Any) -> Any:
        kind = values[0].type
        name = (
            f"v{kind.count}{kind.element.intrinsic_name}"
            if isinstance(kind, ir.VectorType)
            else kind.intrinsic_name
        )
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind] * len(values)), f"llvm.{operation}.{name}"
        )
        return self.builder.call(function, values)


def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` in the type of `c`."""
    return c(c, c, c), lambda *code: Emitter(*code).multiply_add(*code[-1])


multiply_add = intrinsic(_multiply_add)


def _value_at(_: Any, array: Any, offset: Any, like: Any) -> Any:
    """An element of any readable array, in the floating-point type of `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit = Emitter(context, builder, signature, args)
        value = emit.as_real(emit.load(0, args[1], 1), 0, ir.VectorType(args[2].type, 1))
        return builder.extract_element(value, INT32(0))

    return like(array, types.intp, like), generate


value_at = intrinsic(_value_at)


def _store_at(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """As `Emitter.store`, for one value."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit = Emitter(context, builder, signature, args)
        emit.store(emit.everywhere(args[2], 1), 0, args[1])

    return types.void(array, types.intp, value), generate


store_at = intrinsic(_store_at)


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    return types.void(array, types.intp), lambda *code: Emitter(*code).prefetch(0, code[-1][1])


prefetch = intrinsic(_prefetch)


def _label_at(_: Any, array: Any, offset: Any, like: Any) -> Any:
    """As `value_at`, except that integers stay as they are."""
    if isinstance(like, types.Float):
        return _value_at(_, array, offset, like)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = Emitter(context, builder, signature, args).pointer(0, args[1])
        return context.unpack_value(builder, array.dtype, pointer)

    return array.dtype(array, types.intp, like), generate


label_at = intrinsic(_label_at)
