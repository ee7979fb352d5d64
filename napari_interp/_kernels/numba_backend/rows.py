"""The weighted sum of rows: the inner loop of resizing, separable filters and direct convolution."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.numba_backend.compiling import inlined
from napari_interp._kernels.numba_backend.vectors import LANES, Emitter

_OUT, _SOURCE, _INDEX, _WEIGHT = 0, 3, 6, 7


def lanes_sum(lanes: int, sums: int = 1) -> Any:
    """An intrinsic that forms `sums` weighted sums of the same rows, keeping them in registers:

    out[at + s * apart + j] = sum of weight[k * sums + s] * source[base + index[k] * step + j]
    over k from first to last, for each j below `lanes` and s below `sums`.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit = Emitter(context, builder, signature, args)
        _, at, apart, _, base, step, _, _, first, last = args
        width, whole = min(lanes, LANES), at.type
        vector = ir.VectorType(context.get_data_type(signature.args[_WEIGHT].dtype), width)
        starts = [whole(start) for start in range(0, lanes, width)]
        totals = [[cgutils.alloca_once_value(builder, vector(None)) for _ in starts] for _ in range(sums)]
        with cgutils.for_range(builder, last, start=first) as tap:
            row = builder.add(base, builder.mul(builder.load(emit.pointer(_INDEX, tap.index)), step))
            parts = [
                emit.as_real(emit.load(_SOURCE, builder.add(row, x), width), _SOURCE, vector) for x in starts
            ]
            for s in range(sums):
                place = builder.add(builder.mul(tap.index, whole(sums)), whole(s))
                weight = emit.everywhere(builder.load(emit.pointer(_WEIGHT, place)), width)
                for part, total in zip(parts, totals[s]):
                    builder.store(emit.multiply_add(weight, part, builder.load(total)), total)
        for s in range(sums):
            for x, total in zip(starts, totals[s]):
                place = builder.add(builder.add(at, x), builder.mul(apart, whole(s)))
                emit.store(builder.load(total), _OUT, place)

    def typed(
        _: Any,
        out: Any,
        at: Any,
        apart: Any,
        source: Any,
        base: Any,
        step: Any,
        index: Any,
        weight: Any,
        first: Any,
        last: Any,
    ) -> Any:
        whole = types.intp
        return types.void(out, whole, whole, source, whole, whole, index, weight, whole, whole), generate

    return intrinsic(typed)


_sum_64, _sum_16, _sum_1 = map(lanes_sum, (64, 16, 1))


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
        _sum_64(out, at + x, 0, source, base + x, step, index, weight, first, last)
        x += 64
    while x < width and width >= 16:
        x = min(x, width - 16)
        _sum_16(out, at + x, 0, source, base + x, step, index, weight, first, last)
        x += 16
    while x < width:
        _sum_1(out, at + x, 0, source, base + x, step, index, weight, first, last)
        x += 1
