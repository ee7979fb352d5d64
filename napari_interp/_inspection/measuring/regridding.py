"""Read a mask on another grid, by nearest voxel, in a way that favours no side."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from napari_interp._inspection.measuring.runs import read_box
from napari_interp._kernels.arrays import Array, Box, Shape
from napari_interp._spatial.geometry import Geometry, per_axis
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.resizing import plan_resample_like
from napari_interp._spatial.volume import Volume, geometry_of

TIE = 1e-3
"""A position within this many voxels of a face lies on it. That allows for headers stored as float32."""
_TIE_BREAKER = np.array([1.0, 0.618, 0.271])
"""A direction in the patient that lies in no likely face, so that it tells the two sides of each apart."""

Reader = Callable[[Shape, Box], Array]
"""Is given the indices of the leading axes and a box, and returns its voxels."""


def readers_on(mask: Volume, reference: Volume) -> list[Reader]:
    """Return ways to read the mask on the grid of `reference`. A sum should be taken over all of them.

    There are two where centres of that grid lie on faces between the mask's voxels: one gives each such tie
    to the voxel on one side, and one to the other. Sides are chosen in the patient, not by the stored order.
    """
    target = geometry_of(reference)
    mask = reorient(replace(mask, kind="labels"), target.orientation)
    source = geometry_of(mask)
    if source.same_as(target):
        return [partial(read_box, mask)]
    nudge = TIE * np.sign(source.world_to_index[:3, :3] @ _TIE_BREAKER)
    sides = (1, -1) if _has_ties(source, target) else (1,)
    nudged = [replace(mask, affine=mask.affine @ per_axis(1.0, side * nudge)) for side in sides]
    return [partial(_computed, plan_resample_like(one, reference)) for one in nudged]


def _computed(plan: Plan, item: Shape, box: Box) -> Array:
    items = tuple(slice(at, at + 1) for at in item)
    return plan.job.compute(box, items=items, threads=1)[(0,) * len(item)]


def _has_ties(source: Geometry, target: Geometry) -> bool:
    """Say whether a whole plane of the target's centres lies on a face. Oblique grids tie only by chance."""
    for *steps, offset in (source.world_to_index @ target.affine)[:3]:
        (axes,) = np.nonzero(np.abs(steps) * target.shape > TIE)
        if len(axes) == 1:
            positions = offset + steps[axes[0]] * np.arange(target.shape[axes[0]])
            if (np.abs(positions % 1 - 0.5) < TIE).any():
                return True
    return False
