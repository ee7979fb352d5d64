"""A nearest resize: voxels are only copied, so one kernel serves every type of a size."""

import numpy as np

from napari_interp._kernels import numpy_backend
from napari_interp._kernels.arrays import Array, Shape, flat_view
from napari_interp._kernels.numba_backend.compiling import Strided, as_bits, kernel, readable, unsigned


def pick(block: Array, voxels: list[Array], order: Shape, out: Array) -> None:
    if block.dtype != out.dtype:
        block = block.astype(out.dtype)
    if 2 not in order:
        numpy_backend.pick(block, voxels, order, out)
        return
    source = readable(as_bits(block))
    planes, rows, columns = (np.ascontiguousarray(along * step) for along, step in zip(voxels, source[2][1:]))
    _pick(source, planes, rows, columns, flat_view(as_bits(out)), len(out))


@kernel
def _pick(block: Strided, planes: Array, rows: Array, columns: Array, result: Strided, items: int) -> None:
    """A row that repeats the one above it, or the one in the plane before, is copied from there."""
    source, first, steps = block
    out, out_first, out_steps = result
    width = len(columns)
    for item, z, y in np.ndindex(items, len(planes), len(rows)):
        at = out_first + item * out_steps[0] + z * out_steps[1] + y * out_steps[2]
        repeats_row, repeats_plane = y > 0 and rows[y] == rows[y - 1], z > 0 and planes[z] == planes[z - 1]
        if repeats_row or repeats_plane:
            earlier = at - (out_steps[2] if repeats_row else out_steps[1])
            for x in range(width):
                out[unsigned(at + x)] = out[unsigned(earlier + x)]
            continue
        base = first + item * steps[0] + planes[z] + rows[y]
        for x in range(width):
            out[unsigned(at + x)] = source[unsigned(base + columns[x])]
