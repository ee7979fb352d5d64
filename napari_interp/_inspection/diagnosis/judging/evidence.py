"""A tool's output, the precisions that it may have, and the judging of a convention against it."""

from dataclasses import dataclass

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention, IntegerRule, Precision
from napari_interp._inspection.diagnosis.judging.tolerance import Tolerance
from napari_interp._inspection.diagnosis.prediction.values import Indices, predict_all
from napari_interp._inspection.diagnosis.scene import Scene, Site, make_scene
from napari_interp._kernels.arrays import Array, DType, dtype_named, is_float
from napari_interp._kernels.threads import Progress
from napari_interp.functional._tensors import as_5d

_INTEGER_RULES: tuple[IntegerRule, ...] = ("half_away", "half_even", "truncated")
_FEWEST_VALUES = 16
"""Fewer distinct values than this fit a narrow type by chance, and rounding to it would excuse anything."""


@dataclass(frozen=True, eq=False)
class Discrepancy:
    """How a tool's output differs from one convention's prediction, on every voxel.

    `residual` is the output minus the prediction, and is infinite or NaN where only one of them is finite.
    `wrong` marks the voxels that are out of tolerance. Both are shaped like the output.
    """

    residual: Array
    wrong: Array
    max_error: float
    matches: bool


@dataclass(frozen=True, eq=False)
class Evidence:
    """A scene and the tool's output for it, with all that is needed to judge a convention.

    `levels` lists the precisions that the output may have, from the tightest level to the loosest. The
    precisions within one level are equally tight.
    """

    scene: Scene
    output: Array
    levels: list[list[Precision]]
    tolerance: Tolerance

    def judge(
        self, convention: Convention, precision: Precision, site: Site, expected: Array, indices: Indices
    ) -> tuple[Array, Array]:
        """Give the residual at a site, and mark the voxels that are out of tolerance."""
        actual = site.of(self.output).astype(expected.dtype, copy=False)
        allowed = self.tolerance.at(convention, precision, site, indices)
        if precision.rounds:
            residual = actual - precision.finish(expected).astype(expected.dtype)
            wrong = residual != 0
            # A value is right if anything within the tolerance would have been rounded to it.
            near, slack, value = expected[wrong], allowed[wrong], actual[wrong]
            low, high = (precision.finish(end).astype(actual.dtype) for end in (near - slack, near + slack))
            wrong[wrong] = ~((low <= value) & (value <= high))
        else:
            residual = actual - expected
            wrong = ~(np.abs(residual) <= allowed)
        if wrong.any() and not np.isfinite(residual).all():
            same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
            excused = ~np.isfinite(residual) & (same | self.tolerance.undefined(convention, site, indices))
            residual[excused], wrong[excused] = 0, False
        if self.scene.grid is not None and wrong.any():
            lost = np.broadcast_to(self.scene.undefined(site), wrong.shape)
            residual[lost], wrong[lost] = 0, False
        return residual, wrong

    def compare(self, convention: Convention, precision: Precision, progress: Progress | None) -> Discrepancy:
        """Judge a convention on every voxel of the output."""
        residual, wrong = np.empty(self.output.shape, np.float32), np.empty(self.output.shape, bool)
        errors: list[float] = []

        def visit(site: Site, expected: Array, indices: Indices) -> None:
            difference, is_wrong = self.judge(convention, precision, site, expected, indices)
            site.of(residual)[...], site.of(wrong)[...] = difference, is_wrong
            errors.append(largest_error(difference))

        predict_all(self.scene, convention, visit, progress)
        return Discrepancy(residual, wrong, max(errors), not wrong.any())


def largest_error(residual: Array) -> float:
    """Give the largest absolute value, counting NaN as infinite. Adding 0.0 turns -0.0 into 0.0."""
    return float(np.nan_to_num(max(residual.max(), -residual.min()), nan=np.inf, posinf=np.inf)) + 0.0


def gather_evidence(source: Array, output: Array, grid: Array | None) -> Evidence:
    """Work out what the checked arrays say before any convention is tried."""
    for name, array in (("input", source), ("output", output), ("grid", grid)):
        if array is not None and not np.isfinite(array.flat[0]) and not np.isfinite(array).any():
            raise ValueError(f"{name} holds only NaN or infinity, so there is nothing to compare")
    levels = _precision_levels(source, output)
    dtype = np.result_type(*(level[0].working for level in levels))
    scene = make_scene(source, output.shape[2:], grid, levels[0][0].divisor, dtype)
    return Evidence(scene, as_5d(output), levels, Tolerance(scene))


def _thinned(output: Array, most: int) -> Array:
    """Take at most this many of the values, evenly spaced."""
    return output.flat[:: output.size // most + 1]


def _holds(output: Array, dtype: DType) -> bool:
    """Whether `dtype` can hold every value exactly. A few are tried first, which usually settles it."""
    for values in (_thinned(output, 4096), output):
        converted = values.astype(dtype).astype(values.dtype)
        if not ((converted == values) | np.isnan(values)).all():
            return False
    return True


def _divisor(source: Array, output: Array) -> float:
    """Give the largest value of the input's integer type if the output seems divided by it, or else 1."""
    if source.dtype.kind not in "iu" or not is_float(output.dtype):
        return 1.0
    limit, largest = np.iinfo(source.dtype).max, max(float(source.max()), -float(source.min()))
    shrunk = 0 < np.fmax.reduce(np.abs(output), axis=None) <= 2 * largest / limit
    return float(limit) if shrunk else 1.0


def _precision_levels(source: Array, output: Array) -> list[list[Precision]]:
    """List the precision of the output's own type first, and then the looser ones that its values allow."""
    stored = output.dtype
    if not is_float(stored):
        levels = [[Precision(stored, stored, rule) for rule in _INTEGER_RULES]]
        if stored == np.uint8 and len(np.unique(_thinned(output, 2**16))) >= _FEWEST_VALUES:
            # A tool may round bytes after each axis, and not just once.
            levels.append([Precision(stored, stored, "half_away", coarse=True)])
        return levels
    divisor = _divisor(source, output)
    floats = map(dtype_named, ("float32", "float16", "bfloat16"))
    narrower = [dtype for dtype in floats if dtype.itemsize < stored.itemsize and _holds(output, dtype)]
    integral = _holds(output, np.dtype(np.int32))
    if (narrower or integral) and len(np.unique(_thinned(output, 2**20))) < _FEWEST_VALUES:
        narrower, integral = [], False
    levels = [[Precision(stored, dtype, divisor=divisor)] for dtype in (stored, *narrower)]
    if integral and stored.itemsize > 2:
        levels.append([Precision(stored, np.dtype(np.int32), rule) for rule in _INTEGER_RULES])
    halves = [dtype for dtype in (stored, *narrower) if dtype.itemsize == 2]
    return levels + [[Precision(stored, half, coarse=True, divisor=divisor)] for half in halves]
