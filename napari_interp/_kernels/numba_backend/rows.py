"""The weighted sum of rows: the inner loop of resizing, separable filters and direct convolution."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.numba_backend.compiling import inlined


def _widen(builder: Any, values: Any, kind: Any, vector: Any) -> Any:
    if isinstance(kind, types.Integer):
        return builder.sitofp(values, vector) if kind.signed else builder.uitofp(values, vector)
    return values


def _lanes_sum(lanes: int) -> Any:
    """`out[at + j] = sum(weight[k] * source[base + index[k] * step + j] for k in first..last)`, j < lanes.

    Written as LLVM vectors because the sums must stay in registers across the taps, which the
    loop vectoriser does not manage. Every width rounds alike, so results do not depend on the box.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def pointer(argument: int, offset: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            return builder.gep(array.data, [offset])

        _, at, _, base, step, _, _, first, last = args
        out_kind, source_kind = signature.args[0].dtype, signature.args[2].dtype
        vector, stored = (
            ir.VectorType(context.get_data_type(kind), lanes) for kind in (out_kind, source_kind)
        )
        name = f"llvm.fmuladd.v{lanes}f{out_kind.bitwidth}"
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), name
        )
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
        total = cgutils.alloca_once_value(builder, ir.Constant(vector, None))
        with cgutils.for_range(builder, last, start=first) as loop:
            row = builder.add(base, builder.mul(builder.load(pointer(5, loop.index)), step))
            values = builder.load(builder.bitcast(pointer(2, row), stored.as_pointer()), align=1)
            weight = builder.insert_element(
                vector(None), builder.load(pointer(6, loop.index)), ir.IntType(32)(0)
            )
            terms = [
                builder.shuffle_vector(weight, weight, everywhere),
                _widen(builder, values, source_kind, vector),
            ]
            builder.store(builder.call(multiply_add, [*terms, builder.load(total)]), total)
        builder.store(builder.load(total), builder.bitcast(pointer(0, at), vector.as_pointer()), align=1)

    def typed(
        _: Any,
        out: Any,
        at: Any,
        source: Any,
        base: Any,
        step: Any,
        index: Any,
        weight: Any,
        first: Any,
        last: Any,
    ) -> Any:
        whole = types.intp
        return types.void(out, whole, source, whole, whole, index, weight, whole, whole), generate

    return intrinsic(typed)


_sum_64, _sum_16, _sum_1 = map(_lanes_sum, (64, 16, 1))


@inlined
def sum_rows(
    out: Array,
    at: int,
    source: Array,
    base: int,
    step: int,
    index: Array,
    weight: Array,
    first: int,
    last: int,
    width: int,
) -> None:
    """Blend rows of `width` values. A last, partial block is done by overlapping the one before it."""
    x = 0
    while width - x >= 64 or (width >= 64 and width - x > 16):
        x = min(x, width - 64)
        _sum_64(out, at + x, source, base + x, step, index, weight, first, last)
        x += 64
    while x < width and width >= 16:
        x = min(x, width - 16)
        _sum_16(out, at + x, source, base + x, step, index, weight, first, last)
        x += 16
    while x < width:
        _sum_1(out, at + x, source, base + x, step, index, weight, first, last)
        x += 1


def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` in the type of `c`, rounded as the sums above are."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[2].type
        function = builder.module.declare_intrinsic("llvm.fmuladd", [kind], ir.FunctionType(kind, [kind] * 3))
        return builder.call(function, args)

    return c(c, c, c), generate


multiply_add = intrinsic(_multiply_add)
