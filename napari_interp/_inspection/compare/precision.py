"""What storing a normalised grid in a half type costs."""

from functools import partial

import numpy as np

from napari_interp._inspection.compare.modes import moved
from napari_interp._inspection.compare.panels import Comparison, Panel, difference, distance, of_plan
from napari_interp._inspection.conventions import normalised, sampled
from napari_interp._kernels.arrays import Array, DType, Shape, dtype_named
from napari_interp._kernels.coordinates import grid_to_index
from napari_interp._kernels.positions import MappedPositions
from napari_interp._spatial.plan import Plan


def _rounded(dtype: DType, input_shape: Shape, align_corners: bool, index: Array) -> Array:
    grid = normalised(index, input_shape, align_corners).astype(dtype).astype(np.float64)
    scale, offset = grid_to_index(input_shape, align_corners)
    return np.ascontiguousarray(np.moveaxis(grid[..., ::-1] * scale + offset, -1, 0))


def precision(plan: Plan) -> Comparison:
    account, shape = sampled(plan), plan.source.shape[-3:]
    exact = "exact grid"
    panels: list[Panel] = []
    for dtype in map(dtype_named, ("float16", "bfloat16")):
        coarse = MappedPositions(account.positions, (partial(_rounded, dtype, shape, account.align_corners),))
        panels += [
            of_plan(f"{dtype} grid", moved(plan, coarse, account.align_corners)),
            difference(f"{dtype} - exact", f"{dtype} grid", exact),
            distance(f"{dtype} error, voxels", coarse, account.positions, np.eye(3)),
        ]
    panels.insert(3, of_plan(exact, plan))
    return Comparison(plan, tuple(panels), 4)
