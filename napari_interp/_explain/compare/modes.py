"""What padding, `align_corners` and a half-precision grid do to a warp, a resize or a filter."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from napari_interp._core.arrays import Array, Box, DType, Shape, dtype_named
from napari_interp._explain.compare.panels import Comparison, Panel, difference, distance, of_plan, zeros_of
from napari_interp._explain.conventions import PADDING_WORDS, normalised, positions_of, positions_under
from napari_interp._explain.linear import counting_taps
from napari_interp._kernels.combined import Combined
from napari_interp._kernels.convolution import Convolution, convolution, separable_filter
from napari_interp._kernels.coordinates import grid_to_index
from napari_interp._kernels.edges import SECOND_NAMES, edge_of
from napari_interp._kernels.job import Job
from napari_interp._kernels.median import Median
from napari_interp._kernels.operator import with_fill
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import MappedPositions, Positions
from napari_interp._kernels.weights import FilteredAxis
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume

Variant = Callable[..., Plan]
"""A function that plans the operation, with some of its keywords replaced."""

PADDINGS = ("zeros", "border", "reflection")
FILTER_PADDINGS = ("zeros", "reflect", "circular", "replicate")
_RED_AND_BLUE = "Red is higher, and blue is lower."
_SHARE = "share from padding"
_SINGLE = np.dtype(np.float32)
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
    scale = counts / np.maximum(counts - 1, 1)
    offset = np.where(counts > 1, -0.5, 0)
    stretched = base.geometry.regridded(base.geometry.shape, scale, offset)
    rebuilt = variant(like=Volume(zeros_of(stretched.shape), stretched.affine), align_corners=False)
    return positions_under(rebuilt, True)


def _padded(name: str, mode: str, plan: Plan) -> Panel:
    return of_plan(name, f"{mode}: {PADDING_WORDS[SECOND_NAMES.get(mode, mode)]}", plan)


def _shift(aligned: Positions, other: Positions, plan: Plan) -> Panel:
    steps = plan.source.affine[:3, :3]
    return distance("align_corners shift, mm", "how far samples move", aligned, other, steps)


def _warp_share(aligned: bool, plan: Plan, positions: Positions) -> Panel:
    operator, shape = plan.operator, plan.source.shape[-3:]
    assert isinstance(operator, Points)
    share = Points(positions, shape, _SINGLE, _SINGLE, operator.sampling, operator.backend, fill=1.0)
    job = Job(share, zeros_of(shape), _SINGLE)
    name = f"from padding, {aligned}"
    in_table = f"padding in row {2 if aligned else 1}"
    return Panel(name, _SHARE, "share", lambda box, items, _: job.compute(box), None, in_table)


def warp_modes(variant: Variant, rebuild_grid: bool = False) -> Comparison:
    base = variant(padding_mode="zeros", align_corners=False)
    positions = {False: positions_of(base), True: _aligned_positions(variant, base, rebuild_grid)}
    name = "{}, align_corners={}".format
    panels: list[Panel] = []
    for aligned, where in positions.items():
        panels += [
            _padded(name(mode, aligned), mode, _moved(base, where, aligned, edge_of(mode, aligned)))
            for mode in PADDINGS
        ]
        panels.append(_warp_share(aligned, base, where))
    for mode in PADDINGS:
        pair = (name(mode, True), name(mode, False))
        in_table = f"align_corners, with {mode}"
        panels.append(difference(f"{mode}: True - False", f"with {mode}", *pair, in_table))
    panels.append(_shift(positions[True], positions[False], base))
    between = tuple(
        (f"{mode} - zeros", f"{mode} in place of zeros", name(mode, False), name("zeros", False))
        for mode in PADDINGS[1:]
    )
    sentences = (
        "The scan is warped with align_corners=False. Three paddings fill in what lies outside it.",
        "The same warp with align_corners=True takes its samples at slightly different places.",
        f"Row 2 minus row 1 is what align_corners changes. {_RED_AND_BLUE}",
    )
    grid = "rebuilt for each convention" if rebuild_grid else "held fixed"
    return Comparison(base, tuple(panels), 4, sentences, (f"The normalised grid is {grid}.",), between)


def resize_modes(variant: Variant, coordinates: str | None = None) -> Comparison:
    plans = {aligned: variant(align_corners=aligned, coordinates=None) for aligned in (False, True)}
    off, on = "align_corners=False", "align_corners=True"
    panels = [
        of_plan(off, off, plans[False]),
        of_plan(on, on, plans[True]),
        difference("True - False", "True minus False", on, off, "align_corners on minus off"),
        _shift(positions_of(plans[True]), positions_of(plans[False]), plans[False]),
    ]
    sentences = [
        "The resize keeps the end voxels' outer faces in place (left), or their centres (right).",
        f"This is what align_corners changes. {_RED_AND_BLUE}",
    ]
    if coordinates:
        named = f"coordinates={coordinates}"
        apart = difference(f"{coordinates} - False", f"{coordinates} minus False", named, off)
        panels += [of_plan(named, named, variant()), apart]
        sentences.append(f"The resize by the rule {coordinates}, and how it differs from {off}.")
    return Comparison(plans[False], tuple(panels), 2, tuple(sentences), (_ONE_GRID,))


def filter_modes(variant: Variant) -> Comparison:
    plans = {mode: variant(padding_mode=mode) for mode in FILTER_PADDINGS}
    panels = (
        *(_padded(mode, mode, plan) for mode, plan in plans.items()),
        *(
            difference(f"{mode} - replicate", f"{mode} minus replicate", mode, "replicate")
            for mode in FILTER_PADDINGS[:3]
        ),
        _filter_share(plans["zeros"]),
    )
    sentences = (
        "The scan is filtered. Where the kernel reaches outside it, four paddings fill in.",
        f"Paddings differ only near the scan's faces. {_RED_AND_BLUE}",
    )
    return Comparison(plans["zeros"], panels, 4, sentences)


def separable_terms(operator: Any) -> list[list[FilteredAxis]]:
    """The three 1-D kernels of each term of a filter that is not a `Convolution`."""
    parts = operator.parts if isinstance(operator, Combined) else (operator,)
    return [[table.rule for table in part.tables] for part in cast(Any, parts)]


def _filter_share(plan: Plan) -> Panel:
    """The share of the kernel's absolute weight that lies outside. A median's taps all weigh the same."""
    zeros = zeros_of(plan.source.shape[-3:])
    if isinstance(plan.operator, Convolution):
        size = np.abs(plan.operator.weight, dtype=np.float64).sum(axis=(0, 1), keepdims=True)
        operator = convolution(plan.operator.stencil, size, None, 1, _SINGLE, "auto", "auto")
        total = size.sum()
        jobs = [Job(with_fill(operator, 1.0), zeros[None], _SINGLE)]
    elif isinstance(plan.operator, Median):
        total = np.prod(plan.operator.stencil.kernel)
        jobs = [Job(with_fill(counting_taps(plan).operator, 1.0), zeros, _SINGLE)]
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

    return Panel("from padding", _SHARE, "share", compute, None, "kernel weight on padding")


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
            of_plan(f"{dtype} grid", f"{dtype} grid", _moved(plan, coarse, plan.align_corners)),
            difference(f"{dtype} - exact", f"{dtype} minus exact", f"{dtype} grid", exact),
            distance(f"{dtype} error, voxels", f"{dtype} position error", coarse, positions, np.eye(3)),
        ]
    panels.insert(3, of_plan(exact, exact, plan))
    sentences = (
        f"The warp's positions are rounded to float16, which keeps 11 bits. {_RED_AND_BLUE}",
        "The same positions are rounded to bfloat16, which keeps only 8 bits.",
    )
    return Comparison(plan, tuple(panels), 4, sentences, distance_unit="voxels")
