"""Check the transforms that an ITK file lists, and restate them in RAS."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates

from napari_interp._core.arrays import Array
from napari_interp._core.sizes import format_shape
from napari_interp._io.contents import LPS_SIGNS, between_lps_and_ras
from napari_interp._io.formats.itk_images import ras_frame
from napari_interp._io.transforms.fields import field_from
from napari_interp._io.transforms.hdf5_script import affine_parameters
from napari_interp._io.transforms.itk_files import CUT_SHORT, ItkEntry, entries_of
from napari_interp._spatial.geometry import Geometry, checked_affine, map_points, matrix_from
from napari_interp._spatial.transforms import Affine, Transform, chained, checked_points

_LINEAR_KINDS = {
    "IdentityTransform": sitk.sitkIdentity,
    "TranslationTransform": sitk.sitkTranslation,
    "ScaleTransform": sitk.sitkScale,
    "ScaleLogarithmicTransform": sitk.sitkScaleLogarithmic,
    "Euler3DTransform": sitk.sitkEuler,
    "CenteredEuler3DTransform": sitk.sitkEuler,
    "Similarity3DTransform": sitk.sitkSimilarity,
    "QuaternionRigidTransform": sitk.sitkQuaternionRigid,
    "VersorTransform": sitk.sitkVersor,
    "VersorRigid3DTransform": sitk.sitkVersorRigid,
    "ScaleVersor3DTransform": sitk.sitkScaleVersor,
    "ScaleSkewVersor3DTransform": sitk.sitkScaleSkewVersor,
    "ComposeScaleSkewVersor3DTransform": sitk.sitkComposeScaleSkewVersor,
    "AffineTransform": sitk.sitkAffine,
    "CenteredAffineTransform": sitk.sitkAffine,
    "FixedCenterOfRotationAffineTransform": sitk.sitkAffine,
    "ScalableAffineTransform": sitk.sitkAffine,
    "MatrixOffsetTransformBase": sitk.sitkAffine,
    "Rigid3DTransform": sitk.sitkAffine,
}
"""For each of ITK's linear classes, the kind in SimpleITK that takes the same parameters."""
_BSPLINE_KINDS = ("BSplineTransform", "BSplineDeformableTransform")
_FIELD_KINDS = (
    "DisplacementFieldTransform",
    "GaussianSmoothingOnUpdateDisplacementFieldTransform",
    "BSplineSmoothingOnUpdateDisplacementFieldTransform",
)


@dataclass(frozen=True, eq=False)
class BSpline:
    """A B-spline transform, whose coefficients (3, D, H, W) give displacements in RAS mm.

    As in ITK, it is the identity outside its domain. `geometry` places the coefficients.
    """

    coefficients: Array
    geometry: Geometry
    order: int
    bulk: Transform | None = None
    """A linear transform to whose result the displacements are added, as in ITK 3."""
    has_edge: bool = True

    @property
    def continued(self) -> "BSpline":
        """The same spline, going on beyond its domain with the coefficients of its edge."""
        return replace(self, has_edge=False)

    def __call__(self, points: ArrayLike) -> Array:
        given = checked_points(points)
        index = map_points(self.geometry.world_to_index, given.reshape(-1, 3)).T
        margin = (self.order - 1) / 2 - 1e-9
        last = np.array(self.geometry.shape)[:, None] - 1
        inside = ((index >= margin) & (index <= last - margin)).all(axis=0)
        if not self.has_edge:
            inside = np.isfinite(index).all(axis=0)
        shift = np.zeros_like(index)
        for row, component in zip(shift, self.coefficients):
            row[inside] = map_coordinates(
                component, index[:, inside], order=self.order, mode="nearest", prefilter=False
            )
        return (self.bulk(given) if self.bulk else given) + shift.T.reshape(given.shape)


def _check_count(kind: str, key: str, numbers: Array, *allowed: int) -> None:
    if len(numbers) not in allowed:
        raise ValueError(
            f"its {kind} has {len(numbers)} {key} and needs {allowed[-1]}, so it is damaged or cut short; "
            "export it again"
        )


def _linear(kind: str, parameters: Array, fixed: Array) -> Affine:
    transform = sitk.Transform(3, _LINEAR_KINDS[kind])
    count, centre_count = transform.GetNumberOfParameters(), transform.GetNumberOfFixedParameters()
    if kind.startswith("Centered"):
        # These keep their centre among the parameters, before the translation.
        _check_count(kind, "parameters", parameters, count + 3)
        fixed = np.append(parameters[-6:-3], fixed[3:])
        parameters = np.append(parameters[:-6], parameters[-3:])
    # Where a kind takes no numbers, some writers give it a zero or three.
    if centre_count:
        _check_count(kind, "fixed parameters", fixed, centre_count, 3)
        transform.SetFixedParameters([*fixed, 0.0][:centre_count])
    if count:
        _check_count(kind, "parameters", parameters, count)
        transform.SetParameters(parameters.tolist())
    numbers = affine_parameters(transform)
    return Affine(between_lps_and_ras(matrix_from(numbers[:9].reshape(3, 3), numbers[9:])))


def _grid(kind: str, parameters: Array, fixed: Array, shortest: int) -> Geometry:
    """Return the grid whose size, origin, spacing and direction the fixed parameters list."""
    if kind == "BSplineDeformableTransform" and len(fixed) == 9:
        fixed = np.append(fixed, np.eye(3))
    _check_count(kind, "fixed parameters", fixed, 18)
    shape = tuple(round(length) for length in fixed[2::-1])
    if min(shape) < shortest or max(shape) > len(parameters):
        raise ValueError(f"its {kind} cannot lie on a grid of {format_shape(shape[::-1])}; export it again")
    _check_count(kind, "parameters", parameters, 3 * math.prod(shape))
    origin, spacing, direction = fixed[3:6], fixed[6:9], fixed[9:].reshape(3, 3)
    return Geometry(shape, checked_affine(ras_frame((direction * spacing).T, origin)))


def _kind_and_order(entry: ItkEntry) -> tuple[str, int]:
    """Return the class in an entry's name, and the order that it has if it is a B-spline."""
    named = re.fullmatch(r"(\w{1,80})_(?:float|double)_(\d)_\d(?:_([0-3]))?", entry.name)
    if not named:
        raise ValueError(f"{entry.name[:80]!r} names no ITK transform, so it is damaged; export it again")
    if named[2] != "3":
        raise ValueError(f"it is a {named[2]}-D transform; give a 3-D one")
    return named[1], int(named[3] or 3)


def restated(entry: ItkEntry) -> Transform:
    """Check one of ITK's transforms, and return it as a transform of RAS positions."""
    kind, order = _kind_and_order(entry)
    parameters, fixed = entry.parameters, entry.fixed
    if kind not in (*_LINEAR_KINDS, *_BSPLINE_KINDS, *_FIELD_KINDS):
        raise ValueError(
            f"it holds a {kind}, which is not read; convert it to a displacement field, for example in "
            "3D Slicer's Transforms module or with antsApplyTransforms"
        )
    if parameters is None or fixed is None:
        raise ValueError(CUT_SHORT)
    # In a field, NaN marks a voxel that has nothing to read.
    if not (np.isfinite(fixed).all() and (kind in _FIELD_KINDS or np.isfinite(parameters).all())):
        raise ValueError(f"its {kind} holds NaN or infinity; run the registration again")
    if kind in _LINEAR_KINDS:
        return _linear(kind, parameters, fixed)
    if kind in _FIELD_KINDS:
        grid = _grid(kind, parameters, fixed, 1)
        return field_from(np.moveaxis(parameters.reshape(*grid.shape, 3), -1, 0), grid.affine, "itk")
    grid = _grid(kind, parameters, fixed, order + 1)
    coefficients = parameters.reshape(3, -1) * LPS_SIGNS[:, None]
    return BSpline(coefficients.reshape(3, *grid.shape), grid, order)


def read(path: Path) -> Transform:
    entries = entries_of(path)
    kinds = [_kind_and_order(entry)[0] for entry in entries]
    if kinds in ([], ["CompositeTransform"]):
        raise ValueError(CUT_SHORT)
    if kinds[0] == "CompositeTransform" and kinds.count("CompositeTransform") == 1:
        # ITK sends a point through the last one first.
        return chained([restated(entry) for entry in reversed(entries[1:])])
    # 3D Slicer and BRAINSFit save a B-spline of ITK 3 with its bulk transform after it.
    has_bulk = len(kinds) == 2 and kinds[0] == "BSplineDeformableTransform" and kinds[1] in _LINEAR_KINDS
    if len(kinds) > 1 and not has_bulk:
        raise ValueError(
            f"it lists {len(kinds)} separate transforms, as for a time series; save the one you need"
        )
    first = restated(entries[0])
    return replace(first, bulk=restated(entries[1])) if has_bulk and isinstance(first, BSpline) else first
