"""Put a prediction back on the scan that a recipe prepared for it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_interp._align.inverse import inverse_alerts, inverse_of
from napari_interp._core.arrays import Array, is_float
from napari_interp._core.sizes import format_shape
from napari_interp._core.threads import Progress
from napari_interp._io.files import Scan, load
from napari_interp._recipes.following import is_on
from napari_interp._recipes.preparing import Preparation
from napari_interp._recipes.replay import Tell, computed
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.overlap import overlap
from napari_interp._spatial.resizing import plan_resample_like
from napari_interp._spatial.transforms import Transform
from napari_interp._spatial.volume import Volume, geometry_of
from napari_interp._spatial.warping import plan_warp

_LEAST_OVERLAP = 0.5
_CLEARLY_BETTER = 2
_REMEDY = "save it with the affine of the prepared scan"


def read_prediction(path: Path, progress: Progress) -> Scan:
    """Read labels, or class scores along a fourth axis."""
    scan = load(path, progress=progress)
    volume = scan.volume
    if volume.kind == "labels" or (len(volume.shape) == 4 and volume.shape[0] > 1):
        return scan
    try:
        return load(path, kind="labels", progress=progress)
    except ValueError:
        if not is_float(volume.data.dtype):
            raise
        raise ValueError(
            "it holds fractions; threshold them, or save a score for each class on a fourth axis"
        ) from None


def placed(prediction: Volume, case: Preparation, tell: Tell) -> Volume:
    """Return a prediction where it belongs among the recipe's results, whatever its file says."""
    if len(prediction.shape) > 3 and set(prediction.shape[:-3]) == {1}:
        prediction = replace(prediction, data=prediction.data.reshape(prediction.shape[-3:]))
    prepared = case.course.scan.volume
    grid, own = geometry_of(prepared), geometry_of(prediction)
    is_bare = _is_bare(own)
    if grid.same_as(own) or (is_on(grid, prediction) and not is_bare):
        return prediction
    if grid.shape in (own.shape, own.shape[::-1]) and (is_bare or own.shape == grid.shape):
        tell("Its file does not have the geometry of the prepared scan, so it was given that.")
        return _on_voxels_of(prepared, prediction, may_turn=is_bare)
    if is_on(case.grid, prediction) and not case.course.was_moved:
        return prediction
    if is_bare or overlap(own, grid) < _LEAST_OVERLAP:
        raise ValueError(
            f"it is {format_shape(own.shape)} and the prepared scan is {format_shape(grid.shape)}, and its "
            f"file does not place it on that; check the recipe, or {_REMEDY}"
        )
    tell("It is not on the grid that the recipe makes, so it was placed by the geometry in its file.")
    return prediction


def _is_bare(grid: Geometry) -> bool:
    """Say whether a grid is what a file gets when nobody gives it a place: untilted, and at the origin."""
    return not grid.affine[:3, 3].any() and np.count_nonzero(grid.affine[:3, :3]) == 3


def _on_voxels_of(prepared: Volume, prediction: Volume, *, may_turn: bool) -> Volume:
    """Take a prediction voxel for voxel. Its axes may be reversed, as nibabel's are."""
    data = np.asarray(prediction.data)
    orders = [data, data.swapaxes(-1, -3)] if may_turn else [data]
    fitting = [one for one in orders if one.shape[-3:] == prepared.shape[-3:]]
    if len(fitting) == 2 and not np.array_equal(orders[0], orders[1]):
        scores = [_explained(prepared, one, prediction.kind == "labels") for one in fitting]
        if max(scores) <= _CLEARLY_BETTER * min(scores):
            raise ValueError(
                f"it has no geometry, and its axes fit the prepared scan in either order; {_REMEDY}"
            )
        fitting = [fitting[int(np.argmax(scores))]]
    return replace(prediction, data=fitting[0], affine=prepared.affine)


def _explained(scan: Volume, data: Array, are_labels: bool) -> float:
    """Return how much of a scan's variance the predicted classes explain. Misplaced ones explain little."""
    values = np.nan_to_num(np.asarray(scan.data[(0,) * (len(scan.shape) - 3)], np.float64)).ravel()
    labels = data.reshape(-1, values.size)
    _, classes = np.unique(labels.max(axis=0) if are_labels else labels.argmax(axis=0), return_inverse=True)
    sums = np.bincount(classes, values - values.mean())
    return float((sums**2 / np.bincount(classes)).sum())


def restored(prediction: Volume, case: Preparation, tell: Tell, progress: Progress) -> Volume:
    """Return a placed prediction as labels on the leading scan's grid, with each warp undone."""
    scan, are_scores = case.lead.volume, prediction.kind == "image"
    inverses = _inverses(case, tell, progress)
    if not inverses:
        return computed(plan_resample_like(prediction, scan, argmax=are_scores), tell, progress)
    if are_scores:
        prediction = computed(plan_resample_like(prediction, prediction, argmax=True), tell, progress)
    return computed(plan_warp(prediction, inverses, like=scan), tell, progress)


def _inverses(case: Preparation, tell: Tell, progress: Progress) -> list[Transform]:
    """Return the transforms from the scan to the prepared scan, in the order in which they apply."""
    inverses = []
    for taken in case.course.taken:
        if not taken.moves:
            continue
        if taken.transform is None:
            raise ValueError(
                "the recipe warps by a normalised grid, which cannot be undone; warp by a transform"
            )
        inverses.append(inverse_of(taken.transform, geometry_of(taken.grid_before.volume), progress))
        for alert in inverse_alerts(inverses[-1]):
            tell(alert)
    return inverses
