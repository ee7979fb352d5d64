"""An alignment as the settings of a step, so that it is applied, copied and saved as any other is."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._align.alignment import Alignment, Fit, Opened, Searched, Swapped
from napari_interp._core.arrays import Array, Shape
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.volumes import layer_geometry
from napari_interp._gui.preview.snapshot import Snapshot, take_snapshots
from napari_interp._gui.qt.waiting import wait_for
from napari_interp._gui.scenes.storage import private_path
from napari_interp._gui.scenes.unsaved import checksums_later
from napari_interp._gui.session import layer_with
from napari_interp._io.transforms.writing import write_field
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.interpolations import DEFAULT_INTERPOLATION
from napari_interp._spatial.transforms import Affine

MASK_OPTIONS = ("fixed_mask", "moving_mask")
_AS_START = {"matrix": "initial_matrix", "transform": "initial"}
"""The settings of a warp that have other names when they say where a registration starts."""


def _as_text(rows: Array) -> str:
    return "\n".join(" ".join(f"{number:.10g}" for number in row) for row in (rows.round(12) + 0.0).tolist())


def _drag(alignment: Alignment, option: str = "matrix") -> dict[str, str]:
    matrix = alignment.by_hand.matrix
    return {} if np.array_equal(matrix, np.eye(4)) else {option: _as_text(matrix[:3])}


def _stated(alignment: Alignment) -> dict[str, Any] | None:
    """Return the settings of a warp by the user's own drags, landmarks or file, if those still give it."""
    origin = alignment.origin
    if origin is None:
        return {"matrix": _as_text(alignment.by_hand.matrix[:3])}
    if isinstance(origin, Fit):
        pairs = _as_text(np.hstack([origin.fixed, origin.moving]))
        return _drag(alignment) | {"landmarks": pairs, "fit": origin.kind}
    # The file may have been saved over, with the drags in it.
    if isinstance(origin, Opened) and origins.stamp_of(origin.path) == origin.stamp:
        return _drag(alignment) | {"transform": [origin.path], **origin.reading}
    return None


@lru_cache(maxsize=2)
def _field_file(alignment: Alignment, shape: Shape, affine: tuple[float, ...]) -> Path:
    grid, path = Geometry(shape, np.reshape(affine, (4, 4))), private_path("alignment.nrrd")
    wait_for("Writing the transform", partial(write_field, alignment.transform, grid, path))
    return path


def _as_it_is(alignment: Alignment, fixed: Any) -> dict[str, Any]:
    """Return the settings of a warp by the bare transform, for one that no call would give again."""
    if isinstance(alignment.transform, Affine):
        return {"matrix": _as_text(alignment.transform.matrix[:3])}
    grid = layer_geometry(fixed)
    return {"transform": [_field_file(alignment, grid.shape, tuple(grid.affine.flat))]}


def _registration(
    viewer: Any, alignment: Alignment, scans: list[Any], mask_options: Sequence[str]
) -> dict[str, Any] | None:
    """Return the settings of the registration that gave an alignment, if repeating it would give the same.

    `scans` are its fixed and its moving layer, and `mask_options` are the step's names for their masks.
    """
    found, report = alignment.origin, alignment.report
    if not isinstance(found, Searched) or report is None:
        return None
    masks = {name: layer_with(mask) for name, mask in zip(mask_options, found.masks) if mask}
    start = {} if found.start is None else _stated(found.start)
    # A registration's step has no place for the two images of a transform from FSL.
    if start is None or "moving" in start or not all(mask in list(viewer.layers) for mask in masks.values()):
        return None
    if tuple(wait_for("Checking the scans", checksums_later([*scans, *masks.values()]))) != found.checksums:
        return None
    settings = {"kind": report.kind, "found": alignment.base, **masks}
    settings |= {_AS_START.get(name, name): value for name, value in start.items()}
    return settings | {"keep_failed": True} if report.verdict == "failed" else settings


def _step_for(viewer: Any, alignment: Alignment, fixed: Any, moving: Any) -> tuple[str, dict[str, Any]]:
    """Return the name of an operation, and its settings."""
    if settings := _registration(viewer, alignment, [fixed, moving], MASK_OPTIONS):
        return "register", settings | _drag(alignment) | {"fixed": fixed}
    if isinstance(alignment.origin, Swapped):
        forward = alignment.origin.forward
        if settings := _registration(viewer, forward, [moving, fixed], MASK_OPTIONS[::-1]):
            drags = _drag(alignment) | _drag(forward, "matrix_before_inverse")
            return "register", settings | drags | {"fixed": fixed, "backwards": True}
        if isinstance(forward.origin, Opened) and not forward.is_dragged and (settings := _stated(forward)):
            return "warp", settings | _drag(alignment) | {"like": fixed, "invert": [1]}
    return "warp", (_stated(alignment) or _as_it_is(alignment, fixed)) | {"like": fixed}


def snapshots_of(
    viewer: Any,
    alignment: Alignment,
    fixed: Any,
    moving: Any,
    mask: Any = None,
    interpolation: str = "auto",
    edges: str = DEFAULT_INTERPOLATION["labels"],
) -> list[Snapshot]:
    """Snapshot the step that lays the moving layer on the fixed one, and that of a mask that goes along."""
    name, settings = _step_for(viewer, alignment, fixed, moving)
    settings["interpolation"] = interpolation
    return take_snapshots(viewer, moving, OPERATIONS[name], settings, mask, edges)
