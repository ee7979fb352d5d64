"""A tool's output, the precisions that it may have, and the judging of a guess against it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, dtype_named, is_float
from napari_interp._core.threads import Progress
from napari_interp._core.values import spread_sample
from napari_interp._diagnose.convention import ABRUPT_EDGES, INTEGER_RULES, Footprint, Precision
from napari_interp._diagnose.judging.tolerance import Tolerance
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.prediction.values import Indices, Predictor, each_slab, footprint, predictor
from napari_interp._diagnose.tool_setup import Setup, Site, make_setup
from napari_interp.functional._tensors import as_5d

FEWEST_VALUES = 16
"""Fewer distinct values than this fit a narrow type by chance, and rounding to it would excuse anything."""
_FITTED_DOUBT = 0.02
"""A fitted position may be this many voxels off."""


@dataclass(frozen=True, eq=False)
class Discrepancy:
    """How a tool's output differs from one prediction, on every voxel.

    `residual` is the output minus the prediction, and is infinite or NaN where only one of them is finite.
    `wrong` marks the voxels that are out of tolerance. Both are shaped like the output.
    """

    residual: Array
    wrong: Array
    max_error: float
    matches: bool

    def error_sizes(self) -> Array:
        """Give the size of each voxel's error. After a miss, only the voxels out of tolerance count."""
        size = np.abs(self.residual)
        if not math.isfinite(self.max_error):
            np.nan_to_num(size, copy=False, nan=float(np.finfo(np.float32).max))
        return size if self.matches else np.multiply(size, self.wrong, out=size)

    @cached_property
    def worst(self) -> Shape:
        sizes = self.error_sizes()
        place = sizes.argmax() if self.matches or sizes.any() else self.wrong.argmax()
        return tuple(map(int, np.unravel_index(place, sizes.shape)))


@dataclass(frozen=True, eq=False)
class Evidence:
    """A setup and the tool's output for it, with all that is needed to judge a guess.

    `levels` lists the precisions that the output may have, from the tightest level to the loosest. The
    precisions within one level are equally tight.
    """

    setup: Setup
    output: Array
    levels: list[list[Precision]]
    tolerance: Tolerance

    def judge(
        self, footprint: Footprint, precision: Precision, site: Site, expected: Array, indices: Indices
    ) -> tuple[Array, Array]:
        """Give the residual at a site, and mark the voxels that are out of tolerance."""
        actual = site.of(self.output).astype(expected.dtype, copy=False)
        allowed = self.tolerance.at(footprint, precision, site, indices, expected)
        residual, wrong = out_of_tolerance(actual, expected, allowed, precision)
        if wrong.any() and not np.isfinite(residual).all():
            excused = ~np.isfinite(residual) & self.tolerance.undefined(footprint, site, indices)
            residual[excused], wrong[excused] = 0, False
        if footprint.is_fitted and 0 < np.count_nonzero(wrong) <= max(2, wrong.size // 1000):
            excused = wrong & _on_a_jump(footprint, indices, self.setup.lengths)
            residual[excused], wrong[excused] = 0, False
        if self.setup.grid is not None and wrong.any():
            lost = np.broadcast_to(self.setup.undefined(site), wrong.shape)
            residual[lost], wrong[lost] = 0, False
        return residual, wrong

    def compare(self, guess: Pipeline, precision: Precision, progress: Progress | None) -> Discrepancy:
        """Judge a guess on every voxel of the output."""
        return self.compare_with(predictor(self.setup, guess), footprint(guess), precision, progress)

    def compare_with(
        self, predict: Predictor, footprint: Footprint, precision: Precision, progress: Progress | None
    ) -> Discrepancy:
        """Judge any prediction on every voxel of the output."""
        residual, wrong = np.empty(self.output.shape, np.float32), np.empty(self.output.shape, bool)
        errors: list[float] = []

        def work(site: Site) -> None:
            difference, is_wrong = self.judge(footprint, precision, site, *predict(site))
            site.of(residual)[...], site.of(wrong)[...] = difference, is_wrong
            errors.append(largest_error(difference))

        each_slab(self.output.shape, work, progress)
        return Discrepancy(residual, wrong, max(errors), not wrong.any())


def out_of_tolerance(
    actual: Array, expected: Array, allowed: Array | float, precision: Precision
) -> tuple[Array, Array]:
    """Give the residual, and mark the values that are further off than is allowed before their rounding."""
    if precision.rounds:
        rounded = precision.finish(expected).astype(expected.dtype)
        residual, wrong = actual - rounded, actual != rounded
        # A value is right if anything within the tolerance would have been rounded to it.
        near = expected[wrong]
        slack = np.broadcast_to(allowed, wrong.shape)[wrong]
        value = actual[wrong]
        low, high = (precision.finish(end).astype(actual.dtype) for end in (near - slack, near + slack))
        wrong[wrong] = ~((low <= value) & (value <= high))
    else:
        rounded, residual = expected, actual - expected
        wrong = ~(np.abs(residual) <= allowed)
    if not (finite := np.isfinite(residual)).all():
        same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
        residual[same], wrong[~finite] = 0, ~same[~finite]
    return residual, wrong


def _on_a_jump(footprint: Footprint, indices: Indices, lengths: Shape) -> Array:
    """Mark the positions so near a jump in the result that a fitted one may lie on its other side."""
    near = np.array(False)
    for index, length in zip(indices, lengths):
        if footprint.picks:
            near = near | (np.abs(index % 1 - 0.5) < _FITTED_DOUBT)
        if length > 1 and not footprint.edges.isdisjoint(ABRUPT_EDGES):
            face = length / 2 if "itk" in footprint.edges else (length - 1) / 2
            near = near | (np.abs(np.abs(index - (length - 1) / 2) - face) < _FITTED_DOUBT)
    return near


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
    setup = make_setup(source, output.shape[2:], grid, levels[0][0].divisor, dtype)
    return Evidence(setup, as_5d(output), levels, Tolerance(setup, output))


def holds(output: Array, dtype: DType) -> bool:
    """Whether `dtype` can hold every value exactly. A few are tried first, which usually settles it."""
    for values in (spread_sample(output, 4096), output):
        with np.errstate(invalid="ignore", over="ignore"):
            converted = values.astype(dtype).astype(values.dtype)
        if not ((converted == values) | np.isnan(values)).all():
            return False
    return True


def has_many_values(output: Array) -> bool:
    """Whether an output has so many distinct values that they do not all fit a narrow type by chance."""
    return len(np.unique(spread_sample(output, 2**20))) >= FEWEST_VALUES


def _divisor(source: Array, output: Array) -> float:
    """Give the largest value of the input's integer type if the output seems divided by it, or else 1."""
    if source.dtype.kind not in "iu" or not is_float(output.dtype):
        return 1.0
    limit = np.iinfo(source.dtype).max
    largest = max(float(source.max()), -float(source.min()))
    shrunk = 0 < np.fmax.reduce(np.abs(output), axis=None) <= 2 * largest / limit
    return float(limit) if shrunk else 1.0


def _precision_levels(source: Array, output: Array) -> list[list[Precision]]:
    """List the precision of the output's own type first, and then the looser ones that its values allow."""
    stored = output.dtype
    if not is_float(stored):
        levels = [[Precision(stored, stored, rule) for rule in INTEGER_RULES]]
        if stored == np.uint8 and has_many_values(output):
            # A tool may round bytes after each axis, and not just once.
            levels.append([Precision(stored, stored, "half_away", coarse=True)])
        return levels
    divisor = _divisor(source, output)
    floats = map(dtype_named, ("float32", "float16", "bfloat16"))
    narrower = [dtype for dtype in floats if dtype.itemsize < stored.itemsize and holds(output, dtype)]
    integral = holds(output, np.dtype(np.int32))
    if (narrower or integral) and not has_many_values(output):
        narrower, integral = [], False
    levels = [[Precision(stored, dtype, divisor=divisor)] for dtype in (stored, *narrower)]
    if integral and stored.itemsize > 2:
        levels.append([Precision(stored, np.dtype(np.int32), rule) for rule in INTEGER_RULES])
    halves = [dtype for dtype in (stored, *narrower) if dtype.itemsize == 2]
    return levels + [[Precision(stored, half, coarse=True, divisor=divisor)] for half in halves]
