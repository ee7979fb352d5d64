"""Name the fault of an output that no candidate matches, though nobody said what it should have been."""

from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.code.others import grid_options
from napari_interp._diagnose.code.steps import interpolate_options
from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.faults.calls import Call, make_call
from napari_interp._diagnose.faults.causes import of_region
from napari_interp._diagnose.faults.examination import examine
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._diagnose.faults.functions import bound
from napari_interp._diagnose.faults.regions import find_region
from napari_interp._diagnose.faults.simulation import Voxels
from napari_interp._diagnose.given import Given
from napari_interp._diagnose.judging.evidence import Discrepancy, Evidence
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.prediction.values import footprint, locate
from napari_interp._diagnose.progress import Tick
from napari_interp._diagnose.search.variants import plain
from napari_interp._diagnose.tool_setup import Setup, Site, shapes_of
from napari_interp.functional import grid_sample, interpolate


def by_region(evidence: Evidence, guess: Pipeline, discrepancy: Discrepancy) -> Findings:
    """Say where a guess is wrong. That proves a cause only if the guess is right on much of the rest."""
    setup, formed = evidence.setup, footprint(guess)

    def faces_passed(voxels: Voxels) -> Array:
        passed = np.zeros((3, 2, voxels.shape[1]), bool)
        for batch in np.unique(voxels[0]):
            own = voxels[0] == batch
            site = Site(batch, slice(None), tuple(voxels[2:, None, None, own]))
            for axis, (index, length) in enumerate(zip(locate(setup, guess, site), setup.lengths)):
                if length > 1:
                    margin, at = formed.reaches[axis] - 1, index.ravel()
                    passed[axis, :, own] = np.column_stack([at < margin, at >= length - 1 - margin])
        return passed.reshape(6, -1)

    wrong = int(np.count_nonzero(discrepancy.wrong))
    region = find_region(evidence.output, discrepancy.residual, discrepancy.wrong, faces_passed)
    # A copy of the next voxel looks like stale memory, and may only mean that the guess is a little off.
    if wrong > 0.7 * discrepancy.wrong.size or (formed.picks and region.value is None):
        region = replace(region, causes=())
    voxels, channels = discrepancy.wrong.size, setup.shape[1]
    return of_region(Findings(False, "", region=region, wrong=wrong, voxels=voxels, channels=channels))


def is_local(fault: Findings, guess: Pipeline) -> bool:
    """Whether so few voxels are wrong, and in such a place, that no further step explains them."""
    if fault.causes[0] in ("unwritten", "seam"):
        return fault.wrong < fault.voxels / 50
    # Clipping a spline's overshoot may change just one voxel.
    return fault.wrong == 1 and fault.voxels > 1000 and guess.convention.kernel != "spline"


def likeliest_intent(setup: Setup, nearest: Pipeline, fault: Findings) -> Pipeline:
    """Give the nearest plain guess if it is right on most voxels, and otherwise PyTorch's default."""
    rule, edge = nearest.convention.coordinates, nearest.convention.edge
    if fault.wrong < fault.voxels / 2:
        return nearest
    if setup.grid is None:
        return plain(setup, Convention("linear", rule if rule == "align_corners" else "half_pixel"))
    is_pytorchs = edge in ("border", "mirror", "symmetric")
    return plain(setup, Convention("linear", rule, edge if is_pytorchs else "zeros"))


def _call_for(given: Given, guess: Pipeline) -> Call | None:
    """Give the call of `interpolate` or `grid_sample` that does what a plain guess does, if there is one."""
    shapes, convention = shapes_of(given), guess.convention
    if given.grid is None:
        options = next(interpolate_options(shapes, convention, guess.fill), None)
        if options and not guess.factors:
            arguments = bound(interpolate, (given.source, shapes.counts), options)
            return make_call(interpolate, arguments, shapes.counts)
        return None
    is_other_grid = convention.zyx or convention.identity or convention.coordinates == "voxels"
    if (options := grid_options(guess)) and not is_other_grid and shapes.axes > 1:
        return make_call(grid_sample, bound(grid_sample, (given.source, given.grid), options), shapes.counts)
    return None


def by_simulation(located: Findings, given: Given, intent: Pipeline, tick: Tick) -> Findings:
    """Add the causes that reproduce the output as a mistake in the plain call that was meant."""
    call = _call_for(given, intent)
    findings = None if call is None else examine(given.output, call, tick)
    if findings is None or not findings.instead:
        return located
    return replace(
        located,
        expected=findings.expected,
        causes=findings.causes,
        instead=findings.instead,
        evidence=findings.evidence,
    )
