"""The 64 taps of one cubic sample, as sixteen LLVM vectors of four."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from napari_interp._kernels.numba_backend.vectors import INT32, Emitter

_SOURCE, _WEIGHTS = 0, 4


def _generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    emit = Emitter(context, builder, signature, args)
    _, corner, plane_step, row_step, _, point, width = args
    whole, vector = corner.type, ir.VectorType(context.get_data_type(signature.return_type), 4)

    def weight(axis: int, tap: int) -> Any:
        return builder.load(
            emit.pointer(_WEIGHTS, builder.add(point, builder.mul(width, whole(4 * axis + tap))))
        )

    along_z, total = [emit.everywhere(weight(0, tap), 4) for tap in range(4)], vector(None)
    for y in range(4):
        column, row = vector(None), builder.add(corner, builder.mul(row_step, whole(y)))
        for z in range(4):
            taps = emit.load(_SOURCE, builder.add(row, builder.mul(plane_step, whole(z))), 4)
            column = emit.multiply_add(along_z[z], emit.as_real(taps, _SOURCE, vector), column)
        total = emit.multiply_add(emit.everywhere(weight(1, y), 4), column, total)
    value = ir.Constant(vector.element, 0)
    for x in range(4):
        value = emit.multiply_add(weight(2, x), builder.extract_element(total, INT32(x)), value)
    return value


def _typed(
    _: Any, source: Any, corner: Any, plane_step: Any, row_step: Any, weights: Any, point: Any, width: Any
) -> Any:
    """The sum from the first tap, `corner`, on. `weights` is (3 axes, 4 taps, `width` points)."""
    whole = types.intp
    return weights.dtype(source, whole, whole, whole, weights, whole, whole), _generate


sixty_four = intrinsic(_typed)
