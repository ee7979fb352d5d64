"""Turn and flip a volume's axes. No voxel moves in the patient."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

VIEWER_ORIENTATION = "IPL"
_PATIENT_AXIS = {"R": 0, "L": 0, "A": 1, "P": 1, "S": 2, "I": 2}


def patient_axes(name: str, orientation: str) -> list[int]:
    """The axis of RAS that each letter of an orientation lies along."""
    letters = orientation if isinstance(orientation, str) else ""
    axes = [_PATIENT_AXIS.get(letter, -1) for letter in letters]
    if sorted(axes) != [0, 1, 2]:
        raise ValueError(
            f"{name} is {orientation!r}; give one letter each of R/L, A/P and S/I, such as 'IPL'"
        )
    return axes


def turns(geometry: Geometry, orientation: str) -> list[tuple[int, bool]]:
    """For each new axis, the old axis that it is, and whether it is flipped."""
    wanted = patient_axes("orientation", orientation)
    current = geometry.orientation
    old_axis = {_PATIENT_AXIS[letter]: axis for axis, letter in enumerate(current)}
    return [(old_axis[axis], letter not in current) for axis, letter in zip(wanted, orientation)]


def reoriented(geometry: Geometry, orientation: str) -> Geometry:
    new_to_old = np.zeros((4, 4))
    steps = turns(geometry, orientation)
    new_to_old[3, 3] = 1
    for new, (old, flipped) in enumerate(steps):
        new_to_old[old, new] = -1 if flipped else 1
        new_to_old[old, 3] = geometry.shape[old] - 1 if flipped else 0
    return Geometry(tuple(geometry.shape[old] for old, _ in steps), geometry.affine @ new_to_old)


def reorient(volume: Volume, orientation: str = VIEWER_ORIENTATION) -> Volume:
    """Reorder and flip a volume's axes, so that they grow as nearly as they can in three patient directions.

    Nothing is interpolated, and no voxel moves in the patient.

    Parameters
    ----------
    volume : Volume
        An image or labels. Axes before the last three pass through.
    orientation : str
        A letter for each spatial axis: one each of R/L, A/P and S/I. The default, Inferior, Posterior, Left,
        is the order of a layer in the viewer.

    Returns
    -------
    Volume
        A view, which shares its voxels with `volume`.

    Examples
    --------
    >>> reorient(Volume(np.zeros((4, 5, 6)), np.eye(4))).shape
    (6, 5, 4)
    """
    geometry = geometry_of(volume)
    steps = turns(geometry, orientation)
    if orientation == geometry.orientation:
        return volume
    data: Any = volume.data
    if is_lazy(data):
        import dask.array as da

        data = da.asarray(data)
    leading = data.ndim - 3
    data = data.transpose(*range(leading), *(leading + old for old, _ in steps))
    flips = tuple(slice(None, None, -1 if flipped else None) for _, flipped in steps)
    return replace(volume, data=data[(..., *flips)], affine=reoriented(geometry, orientation).affine)
