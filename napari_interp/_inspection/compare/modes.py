"""What padding, `align_corners` and a half-precision grid do to a warp, a resize or a filter."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from napari_interp._inspection.compare.panels import (
    Comparison,
    Panel,
    difference,
    distance,
    of_plan,
    zeros_of,
)
from napari_interp._inspection.conventions import normalised, positions_of, positions_under
from napari_interp._kernels.arrays import Array, Box, DType, Shape, dtype_named
from napari_interp._kernels.combined import Combined, with_fill
from napari_interp._kernels.convolution import Convolution, convolution, separable_filter
from napari_interp._kernels.coordinates import grid_to_index
from napari_interp._kernels.job import Job
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import MappedPositions, Positions
from napari_interp._kernels.sampling import edge_of
from napari_interp._kernels.weights import FilteredAxis
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume

Variant = Callable[..., Plan]
"""The operation, with some of its keywords replaced."""

PADDINGS = ("zeros", "border", "reflection")
FILTER_PADDINGS = ("zeros", "reflect", "circular", "replicate")
_SINGLE = np.dtype(np.float32)
_SHIFT = "align_corners shift, mm"
_ONE_GRID = (
    "Results with align_corners=True are drawn on the grid of those without, as arrays would be compared."
)


def _moved(plan: Plan, positions: Positions, aligned: bool, edge: str | None = None) -> Plan:
    """The plan's warp, at other positions and under another edge rule."""
    operator = plan.operator
    assert isinstance(operator, Points)
    sampling = replace(operator.sampling, edge=edge or operator.sampling.edge)
    operator = replace(operator, positions=positions, sampling=sampling)
    return replace(plan, operator=operator, align_corners=aligned, transform=None)


def _aligned_positions(variant: Variant, base: Plan, rebuild_grid: bool) -> Positions:
    if not rebuild_grid:
        return positions_under(base, True)
    if base.transform is None:
        raise ValueError("a grid from a file cannot be rebuilt for each convention; turn off rebuild_grid")
    # As affine_grid does with aligned corners, the end outputs start from -1 and 1.
    counts = np.array(base.geometry.shape)
    scale, offset = counts / np.maximum(counts - 1, 1), np.where(counts > 1, -0.5, 0)
    stretched = base.geometry.regridded(base.geometry.shape, scale, offset)
    rebuilt = variant(like=Volume(zeros_of(stretched.shape), stretched.affine), align_corners=False)
    return positions_under(rebuilt, True)


def _warp_share(name: str, plan: Plan, positions: Positions) -> Panel:
    operator, shape = plan.operator, plan.source.shape[-3:]
    assert isinstance(operator, Points)
    share = Points(positions, shape, _SINGLE, _SINGLE, operator.sampling, operator.backend, fill=1.0)
    job = Job(share, zeros_of(shape), _SINGLE)
    return Panel(name, "share", lambda box, items, _: job.compute(box))


def warp_modes(variant: Variant, rebuild_grid: bool) -> Comparison:
    base = variant(padding_mode="zeros", align_corners=False)
    positions = {False: positions_of(base), True: _aligned_positions(variant, base, rebuild_grid)}
    name = "{}, align_corners={}".format
    panels: list[Panel] = []
    for aligned, where in positions.items():
        panels += [
            of_plan(name(mode, aligned), _moved(base, where, aligned, edge_of(mode, aligned)))
            for mode in PADDINGS
        ]
        panels.append(_warp_share(f"from padding, {aligned}", base, where))
    panels += [difference(f"{mode}: True - False", name(mode, True), name(mode, False)) for mode in PADDINGS]
    panels.append(distance(_SHIFT, positions[True], positions[False], base.source.affine[:3, :3]))
    between = tuple((f"{mode} - zeros", name(mode, False), name("zeros", False)) for mode in PADDINGS[1:])
    grid = "rebuilt for each convention" if rebuild_grid else "held fixed"
    return Comparison(base, tuple(panels), 4, (f"The normalised grid is {grid}.",), between)


def resize_modes(variant: Variant) -> Comparison:
    plans = {aligned: variant(align_corners=aligned, coordinates=None) for aligned in (False, True)}
    steps = plans[False].source.affine[:3, :3]
    panels = (
        *(of_plan(f"align_corners={aligned}", plan) for aligned, plan in plans.items()),
        difference("True - False", "align_corners=True", "align_corners=False"),
        distance(_SHIFT, positions_of(plans[True]), positions_of(plans[False]), steps),
    )
    return Comparison(plans[False], panels, 2, (_ONE_GRID,))


def filter_modes(variant: Variant) -> Comparison:
    plans = {mode: variant(padding_mode=mode) for mode in FILTER_PADDINGS}
    panels = (
        *(of_plan(mode, plan) for mode, plan in plans.items()),
        *(difference(f"{mode} - replicate", mode, "replicate") for mode in FILTER_PADDINGS[:3]),
        _filter_share(plans["zeros"]),
    )
    return Comparison(plans["zeros"], panels, 4)


def separable_terms(operator: Any) -> list[list[FilteredAxis]]:
    """The three 1-D kernels of each term of a filter that is not a `Convolution`."""
    parts = operator.parts if isinstance(operator, Combined) else (operator,)
    return [[table.rule for table in part.tables] for part in cast(Any, parts)]


def _filter_share(plan: Plan) -> Panel:
    """The share of the kernel's absolute weight that lies outside."""
    zeros = zeros_of(plan.source.shape[-3:])
    if isinstance(plan.operator, Convolution):
        size = np.abs(plan.operator.weight, dtype=np.float64).sum(axis=(0, 1), keepdims=True)
        operator = convolution(plan.operator.stencil, size, None, 1, _SINGLE, "auto", "auto")
        total, jobs = size.sum(), [Job(with_fill(operator, 1.0), zeros[None], _SINGLE)]
    else:
        total, jobs = 0.0, []
        for term in separable_terms(plan.operator):
            sizes = [np.abs(axis.line) for axis in term]
            part = separable_filter(term[0].stencil, sizes, _SINGLE, method="auto", backend="auto", fill=1.0)
            total += np.prod([line.sum() for line in sizes])
            jobs.append(Job(part, zeros, _SINGLE))

    def compute(box: Box, items: Box, _: Mapping[str, Array]) -> Array:
        parts = [job.compute(box) for job in jobs]
        return (sum(parts[1:], parts[0]) / np.float32(total or 1)).reshape(parts[0].shape[-3:])

    return Panel("from padding", "share", compute)


def _rounded(dtype: DType, input_shape: Shape, align_corners: bool, index: Array) -> Array:
    grid = normalised(index, input_shape, align_corners).astype(dtype).astype(np.float64)
    scale, offset = grid_to_index(input_shape, align_corners)
    return np.ascontiguousarray(np.moveaxis(grid[..., ::-1] * scale + offset, -1, 0))


def warp_precision(plan: Plan) -> Comparison:
    """What storing the warp's normalised grid in a half type costs."""
    positions, shape = positions_of(plan), plan.source.shape[-3:]
    exact = "exact grid"
    panels: list[Panel] = []
    for dtype in map(dtype_named, ("float16", "bfloat16")):
        coarse = MappedPositions(positions, (partial(_rounded, dtype, shape, plan.align_corners),))
        panels += [
            of_plan(f"{dtype} grid", _moved(plan, coarse, plan.align_corners)),
            difference(f"{dtype} - exact", f"{dtype} grid", exact),
            distance(f"{dtype} error, voxels", coarse, positions, np.eye(3)),
        ]
    panels.insert(3, of_plan(exact, plan))
    return Comparison(plan, tuple(panels), 4)
