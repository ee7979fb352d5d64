"""What padding and `align_corners` do to a warp, a resize or a filter."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from napari_interp._inspection.compare.panels import (
    Comparison,
    Panel,
    difference,
    distance,
    nothing,
    of_plan,
)
from napari_interp._inspection.conventions import positions_under, sampled
from napari_interp._kernels.arrays import Array, Box
from napari_interp._kernels.convolution import convolution, separable_filter
from napari_interp._kernels.job import Job
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import Positions
from napari_interp._kernels.sampling import edge_of
from napari_interp._spatial.account import Filtered, Sampled
from napari_interp._spatial.filter_kernels import Terms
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


def moved(plan: Plan, positions: Positions, aligned: bool, edge: str | None = None) -> Plan:
    """The plan's warp, at other positions and under another edge rule."""
    operator = plan.operator
    assert isinstance(operator, Points)
    sampling = replace(operator.sampling, edge=edge or operator.sampling.edge)
    account = Sampled(positions, (sampling,) * 3, align_corners=aligned, built_for=aligned)
    return replace(plan, operator=replace(operator, positions=positions, sampling=sampling), account=account)


def _aligned_positions(variant: Variant, base: Plan, rebuild_grid: bool) -> Positions:
    shape = base.source.shape[-3:]
    if not rebuild_grid:
        return positions_under(sampled(base), shape, True)
    if sampled(base).transform is None:
        raise ValueError("a grid from a file cannot be rebuilt for each convention; turn off rebuild_grid")
    # As affine_grid does with aligned corners, the end outputs start from -1 and 1.
    counts = np.array(base.geometry.shape)
    stretched = base.geometry.regridded(
        base.geometry.shape, counts / np.maximum(counts - 1, 1), -0.5 * (counts > 1)
    )
    rebuilt = variant(like=Volume(nothing(stretched.shape), stretched.affine), align_corners=False)
    return positions_under(sampled(rebuilt), shape, True)


def _warp_share(name: str, plan: Plan, positions: Positions) -> Panel:
    operator, shape = plan.operator, plan.source.shape[-3:]
    assert isinstance(operator, Points)
    share = Points(positions, shape, _SINGLE, _SINGLE, operator.sampling, operator.backend, fill=1.0)
    job = Job(share, nothing(shape), _SINGLE)
    return Panel(name, "share", lambda box, items, _: job.compute(box))


def warp_modes(variant: Variant, rebuild_grid: bool) -> Comparison:
    base = variant(padding_mode="zeros", align_corners=False)
    positions = {False: sampled(base).positions, True: _aligned_positions(variant, base, rebuild_grid)}
    name = "{}, align_corners={}".format
    panels: list[Panel] = []
    for aligned, where in positions.items():
        panels += [
            of_plan(name(mode, aligned), moved(base, where, aligned, edge_of(mode, aligned)))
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
    panels = (
        *(of_plan(f"align_corners={aligned}", plan) for aligned, plan in plans.items()),
        difference("True - False", "align_corners=True", "align_corners=False"),
        distance(
            _SHIFT,
            sampled(plans[True]).positions,
            sampled(plans[False]).positions,
            plans[False].source.affine[:3, :3],
        ),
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


def _filter_share(plan: Plan) -> Panel:
    """The share of the kernel's absolute weight that lies outside."""
    account = plan.account
    assert isinstance(account, Filtered)
    stencil, kernel = account.stencil, account.kernel
    zeros = nothing(stencil.input_shape)
    if isinstance(kernel, Terms):
        build = partial(separable_filter, stencil, source=_SINGLE, method="auto", backend="auto", fill=1.0)
        sizes = [[np.abs(line) for line in lines] for lines in kernel.terms]
        total = sum(np.prod([line.sum() for line in lines]) for lines in sizes)
        jobs = [Job(build(lines), zeros, _SINGLE) for lines in sizes]
    else:
        size = np.abs(kernel, dtype=np.float64).sum(axis=(0, 1), keepdims=True)
        operator = convolution(stencil, size, None, 1, _SINGLE, method="auto", backend="auto", fill=1.0)
        total, jobs = size.sum(), [Job(operator, zeros[None], _SINGLE)]

    def compute(box: Box, items: Box, _: Mapping[str, Array]) -> Array:
        parts = [job.compute(box) for job in jobs]
        return (sum(parts[1:], parts[0]) / np.float32(total or 1)).reshape(parts[0].shape[-3:])

    return Panel("from padding", "share", compute)
