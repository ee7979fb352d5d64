"""The weight matrices of a resize or a separable filter, and the matrix form against the gather form."""

import math

import numpy as np

from napari_interp._core.arrays import Array, box_shape, divide_up
from napari_interp._explain.compare.modes import Variant
from napari_interp._explain.compare.panels import Comparison, difference, of_plan
from napari_interp._kernels.matrix import window_size, windows
from napari_interp._kernels.separable import Separable
from napari_interp._kernels.weights import AxisWeights

_PIXELS = 384
_SKIPPED, _MULTIPLIED, _OUTLINE = (24, 24, 28), (52, 60, 84), (255, 170, 40)
_SENTENCES = (
    "One result is computed in two ways, which should differ only by rounding.",
    "Each axis has a matrix of weights, in white. Only the outlined windows are multiplied.",
)


def _blocks(table: AxisWeights, axis: int) -> list[tuple[slice, slice]]:
    return [(rows, table.needs(rows)) for rows in windows(slice(0, len(table)), window_size(table, axis))]


def skipped_share(table: AxisWeights, axis: int) -> float:
    """The part of the dense product that no window multiplies."""
    kept = sum(math.prod(box_shape(block)) for block in _blocks(table, axis))
    return 1 - kept / (len(table) * table.length)


def picture(table: AxisWeights, axis: int) -> Array:
    """Draw a weight matrix in white, with outputs down, inputs across, and each window outlined."""
    height, width = min(len(table), _PIXELS), min(table.length, _PIXELS)
    sizes = np.zeros((height, width))
    row_of = np.arange(len(table)) * height // len(table)
    np.maximum.at(sizes, (row_of[:, None], table.index * width // table.length), np.abs(table.weight))
    pixels = np.arange(_PIXELS)
    sizes = sizes[np.ix_(pixels * height // _PIXELS, pixels * width // _PIXELS)] / (sizes.max() or 1)
    canvas = np.full((_PIXELS, _PIXELS, 3), _SKIPPED, np.float64)
    for rows, inputs in _blocks(table, axis):
        y, x = (
            slice(divide_up(run.start * _PIXELS, n), divide_up(run.stop * _PIXELS, n))
            for run, n in ((rows, len(table)), (inputs, table.length))
        )
        canvas[y, x] = _OUTLINE
        canvas[y, x][1:-1, 1:-1] = _MULTIPLIED
    return (canvas + (255 - canvas) * np.sqrt(sizes)[..., None]).astype(np.uint8)


def matrix_form(variant: Variant) -> Comparison:
    matrix = variant(method="matrix")
    if not isinstance(operator := matrix.operator, Separable):
        raise ValueError(
            "view 'matrix' needs one matrix for each axis: a linear, cubic, spline or area resize, "
            "a mean, a Sobel filter, or a Gaussian on right-angled axes, with no bias"
        )
    panels = (
        of_plan("gather", "by gathering neighbours", variant(method="gather")),
        of_plan("matrix", "by matrix products", matrix),
        difference("matrix - gather", "matrix minus gather", "matrix", "gather"),
    )
    pictures, notes = {}, []
    for axis, table in enumerate(operator.tables):
        skipped = 1.0 if table.is_identity else skipped_share(table, axis)
        pictures[f"axis {axis}: {len(table)} x {table.length}, {skipped:.0%} skipped"] = picture(table, axis)
        notes.append(f"Axis {axis} skips {skipped:.1%} of the dense product.")
    return Comparison(matrix, panels, 3, _SENTENCES, tuple(notes), pictures=pictures)
