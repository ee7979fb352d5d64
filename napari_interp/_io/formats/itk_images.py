"""How ITK lays out an image, which NRRD and MetaImage both follow: LPS, and the fastest axis first."""

from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._io.contents import LPS_TO_RAS, XYZ_TO_ZYX, Contents, Notes
from napari_interp._io.formats.record import with_description
from napari_interp._spatial.description import Axis, Description
from napari_interp._spatial.geometry import matrix_from

DIFFUSION_NOTE = (
    "its diffusion gradients and b-values (DWMRI_*) are not kept, so nothing written from it will have them"
)
MOVING_NOTE = "its directions move each volume of the series in space, and all are placed as the first is"
_MISREAD_AS = {"ras": "shifts in RAS", "positions": "positions in RAS"}


def lps_axes(affine: Array, count: int) -> tuple[Array, Array]:
    """Return a row for each of `count` axes, fastest first, that gives its step in LPS, and the origin."""
    lps = (LPS_TO_RAS @ affine)[:, XYZ_TO_ZYX]
    axes, origin = np.eye(count), np.zeros(count)
    axes[:3, :3], origin[:3] = lps[:3, :3].T, lps[:3, 3]
    return axes + 0.0, origin + 0.0  # Adding zero keeps "-0.0" out of the header.


def ras_frame(axes: Array, origin: Array) -> Array:
    """Return the affine in RAS of three axes and an origin in LPS. This undoes `lps_axes`."""
    return LPS_TO_RAS @ matrix_from(axes.T, origin)[:, XYZ_TO_ZYX]


def fourth_axis(step: float) -> Axis:
    """Say what an axis with only a step is. ITK keeps seconds in the fourth spacing, and 1 means nothing."""
    return Axis("time", step) if 0 < step < np.inf and step != 1 else Axis()


def misread_vectors_note(description: Description) -> Notes:
    """Return a note if ITK, which takes any vectors for shifts in LPS, would move things wrongly by these."""
    meanings = [_MISREAD_AS[axis.vectors] for axis in description.axes if axis.vectors in _MISREAD_AS]
    if not meanings:
        return ()
    return (
        f"its vectors are {meanings[0]}; napari-interp reads that back, but programs built on ITK take them "
        "for shifts in LPS, so do not give them this file as a transform",
    )


def field_convention(leading: Shape, standard: Description, record: Any, by_grid: str | None) -> str | None:
    """Return what the vectors of a file that is read as a transform are, if anything says so.

    Three values to a voxel get the convention that the grid implies, `by_grid`, unless the standard fields or
    the record say what they are.
    """
    if leading != (3,):
        return None
    no_voxels = Contents(np.broadcast_to(0, (3, 1, 1, 1)), np.eye(4), description=standard)
    axis = with_description(no_voxels, record).description.axes[0]
    is_known = axis != standard.axes[0] or axis.kind in ("time", "vector")
    convention = axis.vectors if is_known else by_grid
    return None if convention == "positions" else convention
