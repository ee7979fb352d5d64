"""Name the fault of an output that no candidate matches, though nobody said what it should have been."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.code.ours import grid_options
from napari_interp._diagnose.code.steps import interpolate_options
from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.faults.calls import Call, bound, make_call
from napari_interp._diagnose.faults.causes import of_region
from napari_interp._diagnose.faults.examination import examine
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._diagnose.faults.regions import find_region
from napari_interp._diagnose.faults.simulation import Voxels
from napari_interp._diagnose.judging.evidence import Discrepancy, Evidence
from napari_interp._diagnose.prediction.values import Guess, footprint, locate
from napari_interp._diagnose.scene import Form, Site
from napari_interp.functional import grid_sample, interpolate


def by_region(evidence: Evidence, guess: Guess, discrepancy: Discrepancy) -> Findings:
    """Say where a guess is wrong. That proves a cause only if the guess is right on much of the rest."""
    scene, formed = evidence.scene, footprint(evidence.scene, guess)

    def faces_passed(voxels: Voxels) -> Array:
        passed = np.zeros((3, 2, voxels.shape[1]), bool)
        for batch in np.unique(voxels[0]):
            own = voxels[0] == batch
            site = Site(batch, slice(None), tuple(voxels[2:, None, None, own]))
            for axis, (index, length) in enumerate(zip(locate(scene, guess, site), scene.lengths)):
                if length > 1:
                    margin, at = formed.reaches[axis] - 1, index.ravel()
                    passed[axis, :, own] = np.column_stack([at < margin, at >= length - 1 - margin])
        return passed.reshape(6, -1)

    wrong = int(np.count_nonzero(discrepancy.wrong))
    region = find_region(evidence.output, discrepancy.residual, discrepancy.wrong, faces_passed)
    # A copy of the next voxel looks like stale memory, and may only mean that the guess is a little off.
    if wrong > 0.7 * discrepancy.wrong.size or (formed.picks and region.value is None):
        region = replace(region, causes=())
    return of_region(
        Findings(
            False, "", region=region, wrong=wrong, voxels=discrepancy.wrong.size, channels=scene.shape[1]
        )
    )


def plain_call(form: Form, convention: Convention, source: Array, grid: Array | None) -> Call | None:
    """Give the call of `interpolate` or `grid_sample` that follows a convention, if there is one."""
    options: dict[str, Any] | None
    if grid is None:
        options = None if convention.factors else next(interpolate_options(form, convention), None)
        arguments = options and bound(interpolate, (source, form.counts), options)
        return make_call(interpolate, arguments, form.counts) if arguments else None
    is_plain = not (
        convention.zyx or convention.identity or convention.coordinates == "voxels" or form.axes == 1
    )
    options = grid_options(convention) if is_plain else None
    return (
        make_call(grid_sample, bound(grid_sample, (source, grid), options), form.counts) if options else None
    )


def by_simulation(located: Findings, output: Array, call: Call | None, tick: Callable[..., None]) -> Findings:
    """Add the causes that reproduce the output as a mistake in a call."""
    findings = None if call is None else examine(output, call, tick)
    if findings is None or not findings.instead:
        return located
    return replace(
        located,
        expected=findings.expected,
        causes=findings.causes,
        instead=findings.instead,
        evidence=findings.evidence,
    )
