"""Where a NIfTI header puts its voxels."""

from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._io.contents import XYZ_TO_ZYX, Contents, Notes
from napari_interp._spatial.geometry import Geometry, per_axis

RIGHT_ANGLE_DEGREES = 0.005
"""The shear below which axes count as right-angled. It comes from rounding, and ITK accepts it."""
FORM_CODES = range(1, 6)
"""The codes of an sform or a qform that is set."""

_LENGTH_UNIT_BITS = 0b111
_MM_PER_UNIT_CODE = {0: 1.0, 1: 1000.0, 2: 1.0, 3: 0.001}
_QUATERNION = ("quatern_b", "quatern_c", "quatern_d")


def _unit_qform(header: Any) -> Array:
    """Return the qform as it would be with voxels of size 1, so that a bad size cannot spoil it."""
    unit = header.copy()
    unit["pixdim"][:4] = (-1 if header["pixdim"][0] < 0 else 1, 1, 1, 1)
    length = np.linalg.norm([float(header[name]) for name in _QUATERNION])
    if not length < 1.01:
        raise ValueError(
            f"its qform's quaternion has the length {length:.3g}, so it is no rotation; mend the header"
        )
    # Half a turn that was rounded to a few digits can be a little too long. ITK shortens it too.
    for name in _QUATERNION:
        unit[name] = header[name] / max(length, 1)
    return unit.get_qform()


def _disagreement(header: Any, shape: Shape) -> Notes:
    """Return a note if the sform and the qform place a corner more than half a voxel apart."""
    if header["qform_code"] not in FORM_CODES:
        return ()
    try:
        qform = _unit_qform(header) @ per_axis(np.abs(header["pixdim"][1:4]))
    except ValueError:
        return ()
    first, second = (Geometry(shape[::-1], form) for form in (header.get_sform(), qform))
    apart_mm = np.abs(first.corners - second.corners).max()
    if apart_mm > 0.5 * first.spacing.min():
        return (f"its sform and qform differ by up to {apart_mm:.3g} mm; the sform is used, as in nibabel",)
    return ()


def mm_per_unit(header: Any) -> float:
    return _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) & _LENGTH_UNIT_BITS, 1.0)


def placed(data: Array, header: Any) -> Contents:
    """Place the voxels by the sform if it is set, else by the qform, else by the voxel size alone."""
    steps = np.abs(header["pixdim"][1:4]).astype(np.float64)
    steps[header["dim"][0] :] = 1
    pixdim = steps[::-1]
    notes: Notes = ()
    if header["sform_code"] in FORM_CODES:
        frame, steps = header.get_sform(), np.ones(3)
        notes = _disagreement(header, data.shape[-3:])
    elif header["qform_code"] in FORM_CODES:
        frame = _unit_qform(header)
    else:
        centre = np.nan_to_num(steps, posinf=0) * (np.array(data.shape[:-4:-1]) - 1) / 2
        frame = per_axis((-1, 1, 1), centre * (1, -1, -1))
        notes = ("it has no sform or qform, so its orientation is assumed to be LAS; left may be right",)
    if (unit_code := int(header["xyzt_units"]) & _LENGTH_UNIT_BITS) not in _MM_PER_UNIT_CODE:
        notes += (f"its unit of length has the unknown code {unit_code}, so mm is assumed",)
    frame = per_axis(mm_per_unit(header)) @ frame[:, XYZ_TO_ZYX]
    return Contents(data, frame, steps[::-1].tolist(), notes=notes, pixdim=pixdim)
