"""How much each input voxel counts: the sum of its weights in all outputs, or the backward pass of ones.

That depends on no voxel's value, so the source is never read.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress, stage
from napari_interp._explain.compare.modes import FILTER_PADDINGS, PADDINGS, Variant
from napari_interp._explain.compare.panels import Comparison, Panel, zeros_of
from napari_interp._explain.linear import counting_taps, is_nonlinear_filter, stencil_of
from napari_interp._kernels.backward.spreading import spread
from napari_interp._kernels.combined import Combined
from napari_interp._kernels.convolution import Convolution
from napari_interp._kernels.edges import OUTSIDE, remap
from napari_interp._kernels.separable import Picking
from napari_interp._kernels.weights import copying
from napari_interp._spatial.description import Description
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, geometry_of

_SINGLE = np.dtype(np.float32)
_WIDENED_KERNELS = ("linear", "cubic", "spline")
_BLOCK_SIDE = 8
_EDGE_VOXELS = 8
_NOTES = ("Each value is the sum of a voxel's weights in all outputs: the gradient of the result's sum.",)
_TRANSPOSED = "A transposed convolution has the checkerboard of 'zeros' in its output."


@dataclass(frozen=True, eq=False)
class _FactoredCounts:
    """Counts that follow from a few lines along each axis, so that any box of them is instant."""

    core: Array
    """The (input channels, a, b, c) weight of each outer product of three lines."""
    lines: Sequence[Array]
    """For each axis, its (a, length), (b, length) or (c, length) lines."""

    def at(self, voxels: Sequence[slice | Array], channels: slice = slice(None)) -> Array:
        z, y, x = (lines[:, part] for lines, part in zip(self.lines, voxels))
        counts: Array = np.einsum("nabc,az,by,cx->nzyx", self.core[channels], z, y, x, optimize=True)
        return counts

    def compute(self, box: Box, items: Box, _: Mapping[str, Array]) -> Array:
        counts = self.at(box, items[-1]) if len(self.core) > 1 else self.at(box)[0]
        return counts.astype(np.float32, order="C")

    @property
    def unread_share(self) -> float:
        """The share of the voxels that no tap lands on."""
        return 1 - math.prod(float(lines.any(axis=0).mean()) for lines in self.lines)


def _factored(operator: Any) -> _FactoredCounts:
    if isinstance(operator, Convolution):
        stencil, lines = operator.stencil, []
        for axis, length in enumerate(stencil.input_shape):
            offsets = stencil.dilation[axis] * np.arange(stencil.kernel[axis])
            voxels = remap(np.add.outer(offsets, stencil.starts(axis)), length, stencil.edge)
            lines.append(np.array([np.bincount(tap[tap != OUTSIDE], minlength=length) for tap in voxels]))
        return _FactoredCounts(operator.weight.sum(axis=0, dtype=np.float64), lines)
    terms: Any = operator.parts if isinstance(operator, Combined) else (operator,)
    core = np.zeros((len(terms),) * 3)
    np.fill_diagonal(core, 1)
    lines = [
        np.array([np.bincount(table.index.ravel(), table.weight.ravel(), table.length) for table in tables])
        for tables in zip(*(term.tables for term in terms))
    ]
    return _FactoredCounts(core[None], lines)


def _on_input_grid(plan: Plan) -> Plan:
    """A plan that gives the grid and the axes of the source, and holds none of its voxels."""
    source, meaning = plan.source, plan.source.description
    description = Description(meaning.axes, None, meaning.space)
    blank = Volume(zeros_of(source.shape), source.affine, description=description)
    copy = Picking(tuple(map(copying, source.shape[-3:])), _SINGLE)
    return Plan(
        blank, copy, geometry_of(source), _SINGLE, description, alerts=plan.alerts, keeps_intensity=False
    )


def _panel(name: str, plan: Plan, compute: Callable[..., Array], unread: float) -> Panel:
    caption = f"{name}: {_percent(unread)} skipped" if unread else name
    return Panel(name, caption, "count", compute, plan, name.replace(", align_corners=", ", "))


def _factored_row(plans: Mapping[str, Plan]) -> tuple[tuple[Panel, ...], str]:
    """A panel for each plan, and the words for the voxels that they skip."""
    counts = {name: _factored(plan.operator) for name, plan in plans.items()}
    panels = tuple(_panel(name, plans[name], one.compute, one.unread_share) for name, one in counts.items())
    return panels, _skipped([one.unread_share for one in counts.values()])


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _skipped(shares: Sequence[float]) -> str:
    if not max(shares):
        return "no voxel is skipped"
    least, most = _percent(min(shares)), _percent(max(shares))
    return f"{most if least == most else f'up to {most}'} of the voxels count for nothing"


def _key(even: float) -> str:
    return f"White is the even share, {even:.3g}. Dark blue is 0, and red is double or more."


def resize_counts(variant: Variant, options: Mapping[str, Any]) -> Comparison:
    rules: dict[str, dict[str, Any]] = {
        f"align_corners={aligned}": {"align_corners": aligned, "coordinates": None}
        for aligned in (False, True)
    }
    base = variant()
    if (named := options.get("coordinates")) not in (None, "align_corners"):
        rules[f"coordinates={named}"] = {}
    operator: Any = base.operator
    can_antialias = any(
        len(table) < table.length and table.rule.sampling.kernel in _WIDENED_KERNELS
        for table in operator.tables
    )
    plans = {name: variant(**rule, antialias=False) for name, rule in rules.items()}
    even = float(np.prod(base.source.spacing / plans["align_corners=False"].geometry.spacing))
    panels, skipped = _factored_row(plans)
    sentences = [f"In this resize, {skipped}. {_key(even)}"]
    if can_antialias:
        widened = {f"antialiased, {name}": variant(**rule, antialias=True) for name, rule in rules.items()}
        more, skipped = _factored_row(widened)
        panels += more
        sentences.append(f"With antialiasing, {skipped}.")
    grid = _on_input_grid(base)
    return Comparison(grid, panels, len(rules), tuple(sentences), _NOTES, count_limits=(0, 2 * even))


def _under_each_padding(
    variant: Variant, usual: Sequence[str], options: Mapping[str, Any]
) -> dict[str, Plan]:
    modes = dict.fromkeys((*usual, options.get("padding_mode") or usual[0]))
    return {mode: variant(padding_mode=mode) for mode in modes}


def filter_counts(variant: Variant, options: Mapping[str, Any]) -> Comparison:
    """Weights, and then taps wherever the weights could hide where those land."""
    plans = _under_each_padding(variant, FILTER_PADDINGS, options)
    first = plans["zeros"]
    stencil, grid = stencil_of(first.operator), _on_input_grid(first)
    step = math.prod(stencil.stride)
    panels, skipped = _factored_row({f"{mode}, taps": counting_taps(plan) for mode, plan in plans.items()})
    usual = math.prod(stencil.kernel) / step
    sentence = f"How many taps land on each voxel, whatever their weights. White is {usual:.3g}."
    sentence += f" {_TRANSPOSED}" if step > 1 else ""
    taps = Comparison(grid, panels, len(plans), (sentence,), count_limits=(0, 2 * usual))
    if is_nonlinear_filter(first):
        reason = f"This filter's weights depend on the scan, and {skipped}."
        return replace(taps, sentences=(f"{reason} {sentence}",))
    panels, skipped = _factored_row(plans)
    even, reach = _centre_and_reach(first, step)
    key = (
        f"The kernel has negative weights. White is {even:.3g}, red is more and blue less."
        if reach
        else _key(even)
    )
    return Comparison(
        grid,
        panels,
        len(plans),
        (f"In this filter, {skipped}. {key}",),
        _NOTES,
        count_limits=(even - reach, even + reach) if reach else (0, 2 * even or 1),
        below=taps if reach or step > 1 else None,
    )


def _centre_and_reach(plan: Plan, step: int) -> tuple[float, float]:
    """A filter's even share, and how far from that its counts go if it has negative weights, or else 0."""
    kernel: Any = plan.kernel
    counts = _factored(plan.operator)
    parts = [kernel] if isinstance(kernel, np.ndarray) else [line for term in kernel.terms for line in term]
    even = float(kernel.sum()) / step / len(counts.core)
    if all(part.min() >= 0 for part in parts):
        return even, 0.0
    # Counts repeat with the stride, so the ends of each axis show nearly all that there are.
    ends = [np.unique(np.arange(-_EDGE_VOXELS, _EDGE_VOXELS) % length) for length in plan.source.shape[-3:]]
    reach = max(abs(even), float(np.abs(counts.at(ends) - even).max())) or 1.0
    return (even if abs(even) > 1e-6 * reach else 0.0), reach


def warp_counts(variant: Variant, options: Mapping[str, Any]) -> Comparison:
    plans = _under_each_padding(variant, PADDINGS, options)
    grid = _on_input_grid(plans["zeros"])
    remedy = "use a smaller volume; the Probe still gives the count of any one voxel"
    check_memory((len(plans), *grid.geometry.shape), _SINGLE, "a warp's counts", remedy)
    return Comparison(grid, (), len(plans), (), _NOTES, finish=partial(_spread_ones, plans))


def _spread_ones(plans: Mapping[str, Plan], empty: Comparison, progress: Progress | None) -> Comparison:
    """Make the panels of a warp, each by a pass over its whole output."""
    counts = {}
    for place, (mode, plan) in enumerate(plans.items()):
        ones = np.broadcast_to(np.float32(1), plan.geometry.shape)
        made = spread(plan.operator, ones, plan.source.shape[-3:], stage(progress, place, len(plans)))
        counts[mode] = made.astype(np.float32, copy=False)
    unread = {mode: 1 - np.count_nonzero(values) / values.size for mode, values in counts.items()}
    panels = tuple(_panel(mode, plans[mode], partial(_box_of, counts[mode]), unread[mode]) for mode in plans)
    even = _typical_count(counts["zeros"]) or 1.0
    sentence = f"In this warp, {_skipped(list(unread.values()))}. {_key(even)}"
    return replace(empty, panels=panels, sentences=(sentence,), count_limits=(0, 2 * even), is_held=True)


def _box_of(counts: Array, box: Box, items: Box, _: Mapping[str, Array]) -> Array:
    return counts[box]


def _typical_count(counts: Array) -> float:
    """The mean count of a typical block of voxels, in the part of the input that a warp reads."""
    from scipy.ndimage import binary_erosion

    sides = [min(_BLOCK_SIDE, length) for length in counts.shape]
    blocks = np.lib.stride_tricks.sliding_window_view(counts, sides)[:: sides[0], :: sides[1], :: sides[2]]
    means = blocks.mean(axis=(3, 4, 5))
    # Blocks at the rim of that part are read only in part.
    inner = binary_erosion(means > 0, np.ones((3, 3, 3)), border_value=1)
    typical = means[inner] if inner.any() else means[means > 0]
    return float(np.median(typical)) if len(typical) else 0.0
