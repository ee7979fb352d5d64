"""A tool's output, and the judging of a convention against it."""

from dataclasses import dataclass

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.precision import Precision, precisions
from napari_interp._inspection.diagnosis.prediction import Where, predict_all
from napari_interp._inspection.diagnosis.scene import Scene, make_scene
from napari_interp._inspection.diagnosis.sites import Site
from napari_interp._inspection.diagnosis.tolerance import Tolerance
from napari_interp._kernels.arrays import Array, DType, Shape
from napari_interp._kernels.threads import Progress
from napari_interp.functional._tensors import as_5d


@dataclass(frozen=True, eq=False)
class Comparison:
    """Arrays like the output. The residual is infinite or NaN where only one side is finite."""

    residual: Array
    wrong: Array
    max_error: float
    matches: bool


@dataclass(frozen=True, eq=False)
class Evidence:
    scene: Scene
    output: Array
    levels: list[list[Precision]]
    tolerance: Tolerance

    def judge(
        self, convention: Convention, precision: Precision, site: Site, expected: Array, where: Where
    ) -> tuple[Array, Array]:
        """The residual at a site, and which voxels are wrong."""
        found = site.of(self.output).astype(expected.dtype, copy=False)
        allowed = self.tolerance.at(convention, precision, site, where)
        if precision.rounds:
            residual = found - precision.finish(expected).astype(expected.dtype)
            wrong = residual != 0
            near, slack, value = expected[wrong], allowed[wrong], found[wrong]
            low, high = (precision.finish(end).astype(found.dtype) for end in (near - slack, near + slack))
            wrong[wrong] = ~((low <= value) & (value <= high))
        else:
            residual = found - expected
            wrong = ~(np.abs(residual) <= allowed)
        if wrong.any() and (odd := ~np.isfinite(residual)).any():
            same = (found == expected) | (np.isnan(found) & np.isnan(expected))
            excused = odd & (same | self.tolerance.undefined(convention, site, where))
            residual[excused], wrong[excused] = 0, False
        if self.scene.grid is not None and wrong.any():
            lost = np.broadcast_to(self.scene.undefined(site), wrong.shape)
            residual[lost], wrong[lost] = 0, False
        return residual, wrong

    def compare(self, convention: Convention, precision: Precision, progress: Progress | None) -> Comparison:
        """On every voxel."""
        residual, wrong = np.empty(self.output.shape, np.float32), np.empty(self.output.shape, bool)
        errors: list[float] = []

        def visit(site: Site, expected: Array, where: Where) -> None:
            difference, site.of(wrong)[...] = self.judge(convention, precision, site, expected, where)
            site.of(residual)[...] = difference
            errors.append(largest(difference))

        predict_all(self.scene, convention, visit, progress)
        return Comparison(residual, wrong, max(errors), not wrong.any())


def largest(residual: Array) -> float:
    return float(np.nan_to_num(max(residual.max(), -residual.min()), nan=np.inf, posinf=np.inf)) + 0.0


def scaled_scene(
    source: Array, counts: Shape, grid: Array | None, precision: Precision, dtype: DType
) -> Scene:
    if precision.divisor != 1:
        source = np.maximum(source.astype(dtype) / precision.divisor, -1)
    return make_scene(source, counts, grid, dtype)


def gather_evidence(source: Array, output: Array, grid: Array | None) -> Evidence:
    for name, array in (("input", source), ("output", output), ("grid", grid)):
        if array is not None and not np.isfinite(array.flat[0]) and not np.isfinite(array).any():
            raise ValueError(f"{name} holds only NaN or infinity, so there is nothing to compare")
    levels = precisions(source, output)
    dtype = np.result_type(*(level[0].working for level in levels))
    scene = scaled_scene(source, output.shape[2:], grid, levels[0][0], dtype)
    return Evidence(scene, as_5d(output), levels, Tolerance(scene))
