"""Why shape-based interpolation gave one voxel its label: how deep the sample lies in each label."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array, outer_product
from napari_interp._kernels.edges import remap
from napari_interp._kernels.explanation import AxisTaps, Explanation
from napari_interp._kernels.shapes import STEP, located, rival_steps
from napari_interp._kernels.taps import Lookup

ReadLabels = Callable[[Sequence[Array]], Array]
"""A function that reads the labels at every combination of three lists of voxels."""


def _labels_at(lookup: Lookup, read: ReadLabels, lines: Sequence[Array]) -> Array:
    edge = lookup.sampling.tap_edge
    return read([remap(line, length, edge) for line, length in zip(lines, lookup.input_shape)])


def distances_mm(lookup: Lookup, read: ReadLabels, label: float, runs: Sequence[Array]) -> Array:
    """Return a label's signed distances at every combination of three runs of indices."""
    shapes = lookup.shapes
    assert shapes
    lines = [np.arange(run[0] - margin, run[-1] + margin + 1) for run, margin in zip(runs, shapes.margins)]
    return shapes.distances(_labels_at(lookup, read, lines) == label) * np.float64(shapes.finest_mm / STEP)


def _four_taps(lookup: Lookup, axis: int, linear: AxisTaps) -> AxisTaps:
    shapes, length = lookup.shapes, lookup.input_shape[axis]
    assert shapes
    at = float(located(np.array(linear.position), length, lookup.sampling, shapes.is_copied[axis]))
    raw = int(np.floor(at)) + np.arange(-1, 3)
    return replace(
        linear,
        padded_position=at,
        raw=raw,
        voxel=remap(raw, length, linear.edge),
        weight=shapes.weights(axis, np.array(at % 1)),
        padding=(raw < 0) | (raw >= length) | linear.padding.all(),
    )


def explain_shapes(
    lookup: Lookup, read: ReadLabels, linear: Sequence[AxisTaps], winner: float
) -> Explanation:
    """List the winner's distances at a position's taps, and the depth of each label that competes there."""
    assert lookup.shapes
    axes = [_four_taps(lookup, axis, along) for axis, along in enumerate(linear)]
    fractions = [np.array(along.padded_position % 1) for along in axes]
    corners = [along.raw[1 : 3 if fraction else 2] for along, fraction in zip(axes, fractions)]
    rivals = np.unique(_labels_at(lookup, read, corners))
    if len(rivals) > 1:
        steps = map(rival_steps, fractions, lookup.shapes.is_copied)
        rivals = np.unique(
            _labels_at(lookup, read, [along.raw[1] + step for along, step in zip(axes, steps)])
        )
    runs, weights = [along.raw for along in axes], outer_product([along.weight for along in axes])
    depths = {
        label: float((distances_mm(lookup, read, label, runs) * weights).sum()) for label in rivals.tolist()
    }
    return Explanation(
        axes, distances_mm(lookup, read, winner, runs)[None], weights[None], 0.0, winner, depths
    )
