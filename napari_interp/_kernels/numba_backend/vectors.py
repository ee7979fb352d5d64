"""Explicit LLVM vectors, for the inner loops that the loop vectoriser cannot find."""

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
        vector = ir.VectorType(self.context.get_data_type(self.kinds[array].dtype), lanes)
        return self.builder.load(
            self.builder.bitcast(self.pointer(array, offset), vector.as_pointer()), align=1
        )

    def store(self, values: Any, array: int, offset: Any) -> None:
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
        if not isinstance(kind, types.Integer):
            return values
        return self.builder.sitofp(values, vector) if kind.signed else self.builder.uitofp(values, vector)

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
        return [self.as_real(side, array, vector) for side in self.unzip(parts[0])]

    def everywhere(self, value: Any, lanes: int) -> Any:
        one = self.builder.insert_element(ir.VectorType(value.type, 1)(None), value, INT32(0))
        return self.pick(one, one, [0] * lanes)

    def all(self, mask: Any) -> Any:
        bits = ir.IntType(mask.type.count)
        return self.builder.icmp_signed("==", self.builder.bitcast(mask, bits), bits(-1))

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        """Every width rounds alike, so a result does not depend on its place in a box."""
        kind = c.type
        name = (
            f"v{kind.count}{kind.element.intrinsic_name}"
            if isinstance(kind, ir.VectorType)
            else kind.intrinsic_name
        )
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind] * 3), f"llvm.fmuladd.{name}"
        )
        return self.builder.call(function, [a, b, c])


def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` in the type of `c`."""
    return c(c, c, c), lambda *code: Emitter(*code).multiply_add(*code[-1])


multiply_add = intrinsic(_multiply_add)


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    return types.void(array, types.intp), lambda *code: Emitter(*code).prefetch(0, code[-1][1])


prefetch = intrinsic(_prefetch)
