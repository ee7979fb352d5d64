"""Linear interpolation along W, for eight outputs of four rows at once, as LLVM vectors."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from napari_interp._kernels.numba_backend.vectors import LANES, Emitter

_OUT, _SOURCE, _INDEX, _WEIGHT = 0, 2, 4, 5


def _generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    emit, (_, at, _, base, _, _, x) = Emitter(context, builder, signature, args), args
    tap = builder.add(x, x)
    low, high = emit.unzip(emit.load(_INDEX, tap, 2 * LANES))
    neighbours = emit.all(builder.icmp_signed("==", builder.sub(high, low), low.type([1] * LANES)))
    with builder.if_then(neighbours, likely=True):
        weights = emit.unzip(emit.load(_WEIGHT, tap, 2 * LANES))
        voxels = [builder.load(emit.pointer(_INDEX, builder.add(tap, x.type(2 * k)))) for k in range(LANES)]
        for out_row, row in zip(cgutils.unpack_tuple(builder, at), cgutils.unpack_tuple(builder, base)):
            total = ir.Constant(weights[0].type, None)
            pairs = emit.load_pairs(_SOURCE, [builder.add(row, voxel) for voxel in voxels], total.type)
            for weight, values in zip(weights, pairs):
                total = emit.multiply_add(weight, values, total)
            emit.store(total, _OUT, builder.add(out_row, x))
    return neighbours


def _typed(_: Any, out: Any, at: Any, source: Any, base: Any, index: Any, weight: Any, x: Any) -> Any:
    """Writes outputs x to x + 8 of a table of two taps, if each reads a voxel and the next; says if so."""
    rows = types.UniTuple(types.intp, 4)
    return types.boolean(out, rows, source, rows, index, weight, types.intp), _generate


eight_pairs = intrinsic(_typed)
