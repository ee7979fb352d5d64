"""ITK's transform files (.tfm, .txt, .mat, .h5), read by SimpleITK and restated in RAS."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy.io import loadmat
from scipy.ndimage import map_coordinates

from napari_interp._io.contents import LPS_TO_RAS, XYZ_TO_ZYX
from napari_interp._io.transforms.fields import field_from
from napari_interp._kernels.arrays import Array
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.transforms import Affine, Transform, chained, checked_points

_CUT_SHORT = "it is cut short; copy it again"


@dataclass(frozen=True, eq=False)
class BSpline:
    """A B-spline transform, whose coefficients (3, D, H, W) give displacements in RAS mm.

    As in ITK, it is the identity outside its domain. `geometry` places the coefficients.
    """

    coefficients: Array
    geometry: Geometry
    order: int

    def __call__(self, points: ArrayLike) -> Array:
        given = checked_points(points)
        index = map_points(self.geometry.world_to_index, given.reshape(-1, 3)).T
        margin = (self.order - 1) / 2 - 1e-9
        last = np.array(self.geometry.shape)[:, None] - 1
        inside = ((index >= margin) & (index <= last - margin)).all(axis=0)
        shift = np.zeros_like(index)
        for row, component in zip(shift, self.coefficients):
            row[inside] = map_coordinates(
                component, index[:, inside], order=self.order, mode="nearest", prefilter=False
            )
        return given + shift.T.reshape(given.shape)


def _linear(transform: Any) -> Affine:
    # Asking where points go serves every parametrisation, and takes in the centre.
    moved = np.array([transform.TransformPoint(point) for point in np.eye(4)[:, :3].tolist()])
    lps = np.eye(4)
    lps[:3, :3], lps[:3, 3] = (moved[:3] - moved[3]).T, moved[3]
    return Affine(LPS_TO_RAS @ lps @ LPS_TO_RAS)


def _affine_of(image: Any) -> Array:
    lps = np.eye(4)
    lps[:3, :3], lps[:3, 3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()
    return LPS_TO_RAS @ lps[:, XYZ_TO_ZYX]


def _bspline(transform: Any) -> BSpline:
    images = transform.GetCoefficientImages()
    coefficients = np.array(
        [sitk.GetArrayFromImage(i) * sign for i, sign in zip(images, LPS_TO_RAS.diagonal())]
    )
    return BSpline(
        coefficients, Geometry(coefficients.shape[1:], _affine_of(images[0])), transform.GetOrder()
    )


def _flattened(transform: Any) -> list[Transform]:
    """Return an ITK transform as a list of ours, in the order in which a point goes through them."""
    if transform.IsLinear():
        return [_linear(transform)]
    transform = transform.Downcast()
    if isinstance(transform, sitk.CompositeTransform):
        # ITK sends a point through the last one first.
        order = reversed(range(transform.GetNumberOfTransforms()))
        return [step for index in order for step in _flattened(transform.GetNthTransform(index))]
    if isinstance(transform, sitk.DisplacementFieldTransform):
        field = transform.GetDisplacementField()
        return [field_from(np.moveaxis(sitk.GetArrayFromImage(field), -1, 0), _affine_of(field), "itk")]
    if isinstance(transform, sitk.BSplineTransform):
        return [_bspline(transform)]
    raise ValueError(f"it holds a {transform.GetName()}; export it as a displacement field")


def _check_text(text: str) -> None:
    """Refuse several transforms, of which ITK would take the first, or a file that has lost its centre."""
    kinds = re.findall(r"(?m)^Transform: *(\w+)", text)
    if len(kinds) > 1 and not kinds[0].startswith("Composite"):
        raise ValueError(
            f"it lists {len(kinds)} separate transforms, as for a time series; save the one you need"
        )
    simple = [kind for kind in kinds if not kind.startswith("Composite")]
    if not simple or len(re.findall(r"(?m)^FixedParameters:", text)) < len(simple):
        raise ValueError(_CUT_SHORT)


def _check_matlab(path: Path) -> None:
    """Refuse a file that is cut short, as ITK would take whatever part of the centre is left."""
    with path.open("rb") as file:
        if "fixed" not in loadmat(file):
            raise ValueError(_CUT_SHORT)


def _check_hdf5(path: Path, superblock: bytes) -> None:
    """Refuse a file that is shorter than its superblock says, as HDF5 would print pages about it."""
    at = {0: 40, 1: 44}.get(superblock[8], 28)
    if int.from_bytes(superblock[at : at + 8], "little") > path.stat().st_size:
        raise ValueError(_CUT_SHORT)


def _check_kind(path: Path) -> None:
    """Tell from the first bytes what kind of file this is, and refuse what ITK would misread."""
    with path.open("rb") as file:
        start = file.read(512)
    if b"Insight Transform File" in start:
        _check_text(path.read_text(errors="replace"))
    elif re.fullmatch(rb"[-+.\deEpxa-f\s]+", start):
        raise ValueError(
            "it is a bare matrix, as FSL's FLIRT writes: that runs from input to output, in coordinates "
            "that depend on both images; convert it to ITK, as with c3d_affine_tool -fsl2ras -oitk"
        )
    elif b"(Transform " in start:
        raise ValueError(
            "it is an elastix parameter file; have transformix write a field (-def all) and read that"
        )
    elif start.startswith(b"\x89HDF"):
        _check_hdf5(path, start)
    elif re.search(rb"_(float|double)_\d_\d\0", start):
        _check_matlab(path)
    else:
        raise ValueError("it is not an ITK or ANTs transform; it is another kind of file under this name")


def read(path: Path) -> Transform:
    _check_kind(path)
    transform = sitk.ReadTransform(str(path))
    if transform.GetDimension() != 3:
        raise ValueError(f"it is a {transform.GetDimension()}-D transform; give a 3-D one")
    return chained(_flattened(transform))
