"""Where the axes and transformations of an OME-Zarr put its voxels, and what its leading axes are."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._io.contents import Contents, Notes
from napari_interp._io.formats.record import with_geometry
from napari_interp._io.units import mm_per, time_axis, unknown_units_note
from napari_interp._spatial.description import Axis, Description
from napari_interp._spatial.geometry import DIRECTIONS, VIEWER_TO_RAS, Geometry, matrix_from, per_axis

_RawAxes = list[dict[str, Any]]
_ASSUMED = {"z": "I", "y": "P", "x": "L"}
"""The patient direction that each axis is taken to grow towards, so that the viewer shows z as slices."""
_ZYX = VIEWER_TO_RAS[:3, :3]
_ANATOMICAL = {
    "left-to-right": "R",
    "right-to-left": "L",
    "posterior-to-anterior": "A",
    "anterior-to-posterior": "P",
    "inferior-to-superior": "S",
    "superior-to-inferior": "I",
}


def _scale_and_offset(multiscale: Any) -> tuple[Array, Array]:
    """Compose the finest level's own transformations with those that all levels share."""
    scale, offset = np.ones(len(multiscale.axes)), np.zeros(len(multiscale.axes))
    shared = multiscale.coordinateTransformations or ()
    for step in (*multiscale.datasets[0].coordinateTransformations, *shared):
        if step.type == "scale":
            scale, offset = scale * step.scale, offset * step.scale
        else:
            offset = offset + step.translation
    return scale, offset


def _orientations(axes: _RawAxes) -> list[str | None]:
    """Return the anatomical orientation of each axis, such as "inferior-to-superior", where it has one."""
    given = (axis.get("orientation") or axis.get("anatomicalOrientation") for axis in axes)
    return [one and str(one.get("value") if isinstance(one, dict) else one) for one in given]


def _directions(axes: _RawAxes) -> tuple[Array, Notes]:
    """Return a unit column in RAS for each axis: by its orientation, else its name, else its place."""
    names, orientations = [axis["name"].lower() for axis in axes], _orientations(axes)
    assumed = [_ASSUMED[name] for name in (names if sorted(names) == ["x", "y", "z"] else "zyx")]
    stated = [_ANATOMICAL.get(orientation or "") for orientation in orientations]
    columns = np.array([DIRECTIONS[letter] if letter else (0, 0, 0) for letter in stated], float).T
    for axis in (axis for axis, letter in enumerate(stated) if letter is None):
        choices = (np.array(DIRECTIONS[letter]) for letter in (assumed[axis], *assumed))
        columns[:, axis] = next(choice for choice in choices if not (choice @ columns).any())
    if not np.linalg.det(columns):
        raise ValueError(f"its axes' orientations {orientations} repeat a direction; mend its metadata")
    if unknown := [one for one in orientations if one and one not in _ANATOMICAL]:
        return columns, (f"its orientation {', '.join(unknown)} is no patient direction, and is not applied",)
    return columns, ()


def _leading_axes(axes: list[Any], scale: Array, offset: Array) -> tuple[Description, Notes]:
    described: list[Axis] = []
    notes: Notes = ()
    for axis, step, start in zip(axes, scale.tolist(), offset.tolist()):
        if axis.type == "time":
            time, doubts = time_axis(step, axis.unit, start)
            described.append(time)
            notes += doubts
        else:
            described.append(Axis("channel" if axis.type == "channel" else "other"))
    return Description(axes=tuple(described)), notes


def placed(data: Any, multiscale: Any, raw_axes: _RawAxes) -> Contents:
    """Place the voxels by the standard fields. yaozarrs drops the orientations, which `raw_axes` has."""
    if [axis.type for axis in multiscale.axes[-3:]] != ["space"] * 3:
        names = ", ".join(axis.name for axis in multiscale.axes)
        raise ValueError(f"its axes are {names}, and a volume needs three spatial ones")
    if len(multiscale.axes) != data.ndim:
        raise ValueError(f"it names {len(multiscale.axes)} axes, but its array has {data.ndim}")
    scale, offset = _scale_and_offset(multiscale)
    unit_names = [axis.unit for axis in multiscale.axes[-3:]]
    units = [mm_per(name) for name in unit_names]
    to_mm = np.array([unit or 1.0 for unit in units])
    directions, direction_notes = _directions(raw_axes[-3:])
    description, time_notes = _leading_axes(multiscale.axes[:-3], scale, offset)
    return Contents(
        data,
        matrix_from(directions) @ per_axis(np.where(scale[-3:] < 0, -1, 1), offset[-3:] * to_mm),
        steps=np.abs(scale[-3:] * to_mm).tolist(),
        assumed_axes=tuple(axis for axis, unit in enumerate(units) if unit is None),
        notes=(*unknown_units_note(unit_names), *direction_notes, *time_notes),
        description=description,
    )


def states_orientation(raw_axes: _RawAxes) -> bool:
    return any(_orientations(raw_axes[-3:]))


def translation_of(geometry: Geometry) -> Array:
    """Return the origin as a distance along each of the grid's axes, which is all that OME-Zarr holds."""
    return geometry.affine[:3, 3] @ geometry.directions


def with_recorded_frame(contents: Contents, record: Any, raw_axes: _RawAxes) -> Contents:
    """Turn the voxels as our record says, and move them by what has been added to the translation since.

    We write z, y and x with no orientation. Where another program has changed that, the record is outdated.
    """
    recorded = with_geometry(contents, record)
    if recorded.frame is contents.frame:
        return recorded
    if states_orientation(raw_axes) or not np.array_equal(contents.frame[:3, :3], _ZYX):
        return replace(contents, kind=recorded.kind)
    geometry = Geometry(contents.data.shape[-3:], recorded.affine)
    added = contents.frame[:3, 3] @ _ZYX - translation_of(geometry)
    added[np.abs(added) < 1e-9 * geometry.spacing] = 0
    return replace(recorded, frame=per_axis(1.0, geometry.directions @ added) @ recorded.frame)
